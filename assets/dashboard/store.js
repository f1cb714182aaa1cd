// What the page knows, and how it keeps up with the journal.

import { Refusal, explain, get } from "./api.js";

const LINES_KEPT = 200;
const PAUSE_MS = 1000;

export const store = {
  /** @type {"live" | "lost" | "locked"} */
  link: "live",
  /** @type {Board | null} */
  board: null,
  /** Why there is no board, or only an old one. */
  problem: "",
  /** @type {Told[]} */
  news: [],
  /** Each task's latest step. @type {Map<string | null, Told>} */
  steps: new Map(),
  /** Counts the boards that have come. */
  revision: 0,
  /** Counts the entries that have come, and the seconds of a run. */
  beat: 0,
  /** What the user has picked or typed, by name. @type {Map<string, string>} */
  choices: new Map(),
  /** The tasks that an action is under way for. @type {Set<string>} */
  busy: new Set(),
};

export const changes = new EventTarget();

/** @param {"change" | "beat"} kind A beat concerns only views that show steps or clocks. */
export const changed = (kind = "change") => changes.dispatchEvent(new Event(kind));

/** @param {string} name @param {string} value */
export function choose(name, value) {
  store.choices.set(name, value);
  changed();
}

/** @type {Map<string, {data?: any, error?: string, version?: number, isLoading?: boolean}>} */
const resources = new Map();
const wanted = new Set();

/**
 * What is known of `path` now. It is fetched again when `version` changes, one request at a time.
 * @param {string} path
 * @param {number} version
 * @param {(path: string) => Promise<unknown>} load
 * @returns {{data?: any, error?: string, isLoading?: boolean}}
 */
export function resource(path, version = 0, load = get) {
  const known = resources.get(path) ?? {};
  resources.set(path, known);
  wanted.add(path);
  if (known.version !== version && !known.isLoading) {
    Object.assign(known, { version, isLoading: true });
    load(path)
      .then((data) => Object.assign(known, { data, error: undefined }))
      .catch((error) => (known.error = explain(error)))
      .finally(() => {
        known.isLoading = false;
        changed();
      });
  }
  return known;
}

/** Drops the resources that nothing has asked for since the last call. */
export function forgetUnused() {
  for (const [path, { data }] of resources) {
    if (wanted.has(path)) continue;
    resources.delete(path);
    if (typeof data === "string") URL.revokeObjectURL(data);
  }
  wanted.clear();
}

let cursor = { after: 0, stamp: "" };
let [isStale, isRefreshing] = [false, false];

/** A tab in the background has slow timers, so coming back to it ends the pause. */
const pause = () =>
  new Promise((resolve) => {
    document.onvisibilitychange = resolve;
    setTimeout(resolve, PAUSE_MS);
  });

/** Follows the journal for as long as the page is open. */
export async function follow() {
  for (;;) {
    try {
      const asked = cursor;
      /** @type {Pulse} */
      const pulse = await get(`pulse?after=${asked.after}&stamp=${asked.stamp}&wait=${!document.hidden}`);
      if (asked === cursor) take(pulse);
      // A browser has six connections to a server, which tabs in the background must not hold.
      if (document.hidden) await pause();
    } catch (error) {
      if (error instanceof Refusal && error.status !== 401) store.problem = error.message;
      else store.link = error instanceof Refusal ? "locked" : "lost";
      cursor.stamp = "";
      changed();
      await pause();
    }
  }
}

/** @param {Pulse} pulse */
function take({ after, stamp, is_stale, news, steps }) {
  if (after < cursor.after) return startOver();
  if (store.link !== "live") {
    store.link = "live";
    resources.clear();
    changed();
  }
  cursor = { after, stamp };
  store.news = [...store.news, ...news].slice(-LINES_KEPT);
  for (const step of steps) store.steps.set(step.task, step);
  store.beat++;
  changed("beat");
  if (is_stale) refresh();
}

function startOver() {
  cursor = { after: 0, stamp: "" };
  store.news = [];
  store.steps.clear();
}

/** Events go on arriving while a large board is on its way. */
async function refresh() {
  isStale = true;
  if (isRefreshing) return;
  isRefreshing = true;
  while (isStale) {
    isStale = false;
    try {
      /** @type {Board} */
      const board = await get("board");
      if (store.problem || (store.board && store.board.task_file !== board.task_file)) startOver();
      Object.assign(store, { board, problem: "", revision: store.revision + 1 });
    } catch (error) {
      if (error instanceof Refusal) store.problem = error.message;
      else cursor.stamp = "";
    }
    changed();
  }
  isRefreshing = false;
}
