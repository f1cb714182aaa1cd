// What waits for what, from left to right.

import { h } from "../dom.js";
import { clip, count, words } from "../format.js";
import { BOX, DOT, layOut } from "../layout.js";
import { STATUSES, card, legend, taskHref } from "../parts.js";

/** With more tasks than this, each is a dot. */
const MOST_BOXES = 120;
const LINE = 22;

/** A title on one line or two. @param {string} title */
function wrap(title) {
  const cut = title.length > LINE ? title.lastIndexOf(" ", LINE) : -1;
  return cut > 0 ? [title.slice(0, cut), clip(title.slice(cut + 1), LINE)] : [clip(title, LINE)];
}

/** @param {Board} board */
export function graph(board) {
  const { tasks, prerequisites, outlook } = board;
  const size = tasks.length > MOST_BOXES ? DOT : BOX;
  const { places, edges, width, height } = layOut(board, size);
  const steps = new Map(outlook.critical_path.map((node, step) => [node, step]));
  /** A milestone has the step of the task on the path that it waits for. @param {number} node */
  const stepOf = (node) =>
    (node < tasks.length ? [node] : prerequisites[node]).reduce(
      (last, each) => Math.max(last, steps.get(each) ?? -2),
      -2,
    );
  const onPath = prerequisites.map((_, node) => stepOf(node));
  const isCritical = (/** @type {{from: number, to: number}} */ { from, to }) =>
    onPath[from] >= 0 && onPath[to] === onPath[from] + (to < tasks.length ? 1 : 0);
  const curves = (/** @type {boolean} */ wanted) =>
    edges.map((edge) => (isCritical(edge) === wanted ? edge.curve : "")).join("");
  const node = (/** @type {Row} */ task, /** @type {number} */ index) => {
    const { x, y } = places[index];
    return h(
      `svg:a.node.${task.status}${steps.has(index) ? ".critical" : ""}`,
      { href: taskHref(task.id) },
      h(
        "title",
        `${task.id}: ${task.title} (${words(task.status)}${steps.has(index) ? ", on the critical path" : ""})`,
      ),
      h("rect", {
        x,
        y: y - size.height / 2,
        width: size.width,
        height: size.height,
        rx: size === BOX ? 9 : 3,
      }),
      size === BOX && [
        h("text.kind", { x: x + 12, y: y - 15 }, `${clip(task.id, 10)} · ${words(task.status)}`),
        wrap(task.title).map((text, line) => h("text", { x: x + 12, y: y + 4 + line * 17 }, text)),
      ],
    );
  };
  const milestones = places.slice(tasks.length, prerequisites.length);
  const present = STATUSES.filter((status) => tasks.some((task) => task.status === status));
  /** @type {[string, string][]} */
  const meanings = present.map((status) => [status, words(status)]);
  if (steps.size) meanings.push(["path", `Critical path, ${count(steps.size, "task")}`]);
  const picture = h(
    `svg.graph.${size === BOX ? "boxes" : "dots"}`,
    { viewBox: `0 0 ${width} ${height}`, style: `max-width: ${width}px; min-width: ${width * 0.75}px` },
    h("path.edges", { d: curves(false) }),
    h("path.edges.critical", { d: curves(true) }),
    milestones.map(({ x, y }) => h("circle", { cx: x + size.width / 2, cy: y, r: 4 })),
    tasks.map(node),
  );
  return card("Dependencies", legend(meanings), h("div.scroll.canvas", picture));
}
