// Starts the page, and draws the view that the address names.

import { addTask } from "./actions.js";
import { signIn } from "./api.js";
import { morph, plain } from "./dom.js";
import { keepAtEnd } from "./pager.js";
import { gate, needs, shell, switchTheme } from "./shell.js";
import { changed, changes, follow, forgetUnused, store } from "./store.js";
import { audit } from "./views/audit.js";
import { cost } from "./views/cost.js";
import { graph } from "./views/graph.js";
import { overview } from "./views/overview.js";
import { security } from "./views/security.js";
import { task } from "./views/task.js";
import { tasks } from "./views/tasks.js";
import { timeline } from "./views/timeline.js";

/** `beats` marks a view that shows steps or clocks. */
const VIEWS = [
  { name: "overview", label: "Overview", show: overview, beats: true },
  { name: "tasks", label: "Tasks", show: tasks },
  { name: "graph", label: "Graph", show: graph },
  { name: "timeline", label: "Timeline", show: timeline, beats: true },
  { name: "cost", label: "Cost", show: cost },
  { name: "security", label: "Security", show: security },
  { name: "audit", label: "Audit log", show: audit, beats: true },
];

function route() {
  const [, name, id] = /^#\/(\w+)\/?(.*)$/.exec(location.hash) ?? [];
  if (name !== "task") return VIEWS.find((view) => view.name === name) ?? VIEWS[0];
  // Unlike decodeURIComponent, this takes a mistyped address.
  const decoded = new URLSearchParams(`id=${id}`).get("id") ?? "";
  return { name: "tasks", show: () => task(decoded), beats: true };
}

function draw() {
  const { board, link } = store;
  const view = route();
  const page = board && link !== "locked" ? shell(board, VIEWS, view.name, view.show(board)) : gate();
  morph(/** @type {Element} */ (document.getElementById("app")), page);
  forgetUnused();
  keepAtEnd();
}

let isDue = false;

function drawSoon() {
  const { board } = store;
  // A tab in the background draws no frames, but its title is seen.
  if (board) document.title = plain(`${needs(board) ? `(${needs(board)}) ` : ""}${board.project} · Ralph`);
  if (isDue) return;
  isDue = true;
  requestAnimationFrame(() => {
    isDue = false;
    draw();
  });
}

/** @param {KeyboardEvent} event */
function shortcut(event) {
  const isTyping = event.target instanceof Element && event.target.closest("input, textarea, select, dialog");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey || !store.board) return;
  const view = VIEWS[Number(event.key) - 1];
  if (view) location.hash = `#/${view.name}`;
  else if (event.key === "n") addTask(store.board);
  else if (event.key === "t") switchTheme();
  else if (event.key === "/") {
    if (location.hash !== "#/tasks") history.pushState(null, "", "#/tasks");
    draw();
    document.getElementById("search")?.focus();
  } else return;
  event.preventDefault();
}

document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
changes.addEventListener("change", drawSoon);
changes.addEventListener("beat", () => route().beats && drawSoon());
addEventListener("keydown", shortcut);
addEventListener("resize", drawSoon);
addEventListener("hashchange", async () => {
  // A slow scan starts only when it is asked for, and not again on the way back to its view.
  store.choices.delete("scans");
  await signIn();
  draw();
  scrollTo(0, 0);
  if (document.activeElement === document.body)
    document.querySelector("main")?.focus({ preventScroll: true });
});
setInterval(() => {
  if (!store.board?.is_running || store.link !== "live") return;
  store.beat++;
  changed("beat");
}, 1000);

await signIn();
draw();
follow();
