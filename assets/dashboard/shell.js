// The frame around every view.

import { addTask, perform, stop, turnOff } from "./actions.js";
import { h } from "./dom.js";
import { button, empty, icon, prose } from "./parts.js";
import { store } from "./store.js";

/** @typedef {{name: string, label: string}} Link */

export function switchTheme() {
  const root = document.documentElement;
  const isDark = root.dataset.theme
    ? root.dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
  localStorage.setItem("theme", root.dataset.theme);
}

/** @param {Board} board */
export const needs = (board) => board.attention.filter((concern) => concern.is_blocking).length;

/** The whole page, while there is no board to show. */
export function gate() {
  const { link, problem } = store;
  let content = h("div.loading", { role: "status" }, "Reading the journal…");
  if (link === "locked") {
    content = empty(
      "lock",
      "This page needs its link",
      "Open the link that `ralph dashboard` printed. Each start makes a new one.",
    );
  } else if (link === "lost") {
    content = empty(
      "alert",
      "Ralph does not answer",
      "Start `ralph dashboard` again. This page keeps trying.",
    );
  } else if (problem) {
    content = empty("tasks", "No tasks to show yet", `${problem}\nhelp: this page picks them up by itself`);
  }
  return h(
    "div",
    { id: "app" },
    h(
      "main.gate",
      h("img", { src: "icon.svg", alt: "Ralph", width: 40, height: 40 }),
      h("div.card", content),
    ),
  );
}

/** @param {Board} board @param {Link[]} links @param {string} current @param {Child} content */
export function shell(board, links, current, content) {
  const item = (/** @type {Link} */ { name, label }, /** @type {number} */ place) =>
    h(
      "a",
      { href: `#/${name}`, "aria-current": name === current && "page", "aria-keyshortcuts": place + 1 },
      icon(name),
      h("span", label),
      name === "overview" && needs(board) > 0
        ? h("b.count", needs(board))
        : h("kbd", { "aria-hidden": "true" }, place + 1),
    );
  return h(
    "div.shell",
    { id: "app" },
    button("Skip to the content", () => document.querySelector("main")?.focus(), { class: "skip" }),
    h(
      "nav",
      { "aria-label": "Views" },
      h("div.brand", h("img", { src: "icon.svg", alt: "", width: 26, height: 26 }), "Ralph"),
      links.map(item),
      h(
        `p.connection.${store.link === "live" ? "done" : "blocked"}`,
        store.link === "live" ? "Connected" : "Not connected",
      ),
    ),
    h(
      "div.page",
      top(board),
      h("div.banners", { role: "alert" }, banners(board)),
      h("main", { tabindex: -1, "data-key": location.hash }, content),
    ),
  );
}

/** @param {Board} board */
function top(board) {
  const tool = (
    /** @type {string} */ picture,
    /** @type {string} */ label,
    /** @type {() => void} */ action,
    kind = "",
  ) =>
    button([icon(picture), h("span", label)], action, {
      "aria-label": label,
      title: label,
      class: kind,
      "data-key": label,
    });
  return h(
    "header.top",
    h("div.project", h("h1", board.project), h("p", board.task_file, board.branch && [" → ", board.branch])),
    tool("theme", "Switch theme", switchTheme, "quiet bare"),
    board.why_off
      ? tool("power", "Turn on", () => perform({ type: "on" }))
      : tool("power", "Turn off", turnOff),
    tool("add", "Add task", () => addTask(board), "primary"),
    board.is_running && tool("stop", "Stop", stop),
  );
}

/** @param {Board} board */
function banners(board) {
  const banner = (/** @type {string} */ tone, /** @type {string} */ title, /** @type {string} */ text) =>
    h(`div.banner.${tone}`, icon("alert"), h("p.prose", h("strong", title), " ", prose(text)));
  return [
    store.link === "lost" &&
      banner(
        "blocked",
        "Connection lost.",
        "This is how things last stood. The page catches up when `ralph dashboard` answers.",
      ),
    store.problem && banner("blocked", "This view is out of date.", store.problem),
    board.why_off && banner("awaiting_approval", "Off:", board.why_off),
  ];
}
