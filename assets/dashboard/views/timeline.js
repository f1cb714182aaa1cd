// What each worker did when, in this run and earlier ones.

import { h } from "../dom.js";
import { date, dollars, elapsed } from "../format.js";
import {
  axis,
  badge,
  button,
  card,
  empty,
  isLive,
  legend,
  limited,
  loaded,
  runPicker,
  table,
  taskHref,
  withRun,
} from "../parts.js";
import { choose, resource, store } from "../store.js";

export const STAGES = { agent: "Agent", checks: "Checks", review: "Review", limit: "Waiting on a limit" };

/** @type {Record<string, [string, string]>} */
const ENDINGS = {
  done: ["done", "Finished"],
  blocked: ["blocked", "Blocked"],
  failed: ["blocked", "Failed"],
  stopped: ["awaiting_approval", "Stopped"],
  interrupted: ["awaiting_approval", "Interrupted"],
};

/** A tone and a word. @param {Board} board @param {Run} run @returns {[string, string]} */
export const ending = (board, run) =>
  run.outcome ? ENDINGS[run.outcome] : isLive(board, run) ? ["running", "Working"] : ["blocked", "Killed"];

/** A span that is a smaller part of the run than this is joined to the one before it. */
const FINEST = 1 / 300;

/** @param {Board} board @param {Run} run @param {Span[]} spans */
function chart(board, run, spans) {
  if (!spans.length)
    return empty("timeline", "No agent has worked in this run", "A lane fills as soon as one starts.");
  const end = isLive(board, run) ? Date.now() : run.ended;
  const length = Math.max(end - run.started, 1);
  /** @type {(Span & {to: number, others: number})[][]} */
  const workers = Array.from({ length: run.workers }, () => []);
  for (const span of spans) {
    const [lane, to] = [(workers[span.lane] ??= []), Math.min(span.to ?? end, end)];
    const last = lane.findLast((other) => other.stage === span.stage);
    if (last && to - last.from < length * FINEST)
      Object.assign(last, { to: Math.max(to, last.to), others: last.others + 1 });
    else lane.push({ ...span, to, others: 0 });
  }
  const bar = (/** @type {Span & {to: number, others: number}} */ { task, stage, from, to, others }) => {
    const title = `${task}${others ? ` and ${others} more` : ""}: ${STAGES[stage]}, ${elapsed(to - from)}`;
    const style = `left: ${((from - run.started) / length) * 100}%; width: ${((to - from) / length) * 100}%`;
    return h(
      `a.span.${stage}`,
      { href: taskHref(task), title, "aria-label": title, style },
      stage === "agent" && h("span", task),
    );
  };
  return h(
    "div.lanes",
    workers.map((lane, number) => [h("span.worker", `Worker ${number + 1}`), h("div.lane", lane.map(bar))]),
    axis(length),
  );
}

/** The latest run, for the first screen. @param {Board} board */
export function lanes(board) {
  const run = board.runs.at(-1);
  if (!run) return null;
  const known = resource(`run?number=${run.number}`, store.revision);
  return card(
    "Workers",
    legend(Object.entries(STAGES)),
    loaded(known, ({ spans }) => chart(board, run, spans)),
  );
}

/** @param {Board} board */
export const timeline = (board) =>
  withRun(board, ({ spans }, current) => {
    const cells = (/** @type {Run} */ run) => [
      button(date(run.started), () => choose("run", String(run.number)), {
        class: "quiet",
        "aria-pressed": String(run === current),
      }),
      badge(...ending(board, run)),
      h("span.id", run.branch),
      run.landed,
      run.blocked,
      elapsed((isLive(board, run) ? Date.now() : run.ended) - run.started),
      dollars(run.usage.cost_usd),
    ];
    const [runs, more] = limited("runs", board.runs.toReversed(), 20);
    return [
      card(
        "Timeline",
        [legend(Object.entries(STAGES)), runPicker(board, current)],
        h("div.tall", chart(board, current, spans)),
      ),
      card(
        "Runs",
        null,
        table(["Started", "Outcome", "Branch", "Landed", "Blocked", "Time", "Cost"], runs.map(cells), "runs"),
        more,
      ),
    ];
  });
