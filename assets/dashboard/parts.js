// The pieces that views are made of.

import { h } from "./dom.js";
import { clock, date, elapsed, words } from "./format.js";
import { choose, resource, store } from "./store.js";

/** @type {Status[]} */
export const STATUSES = ["done", "running", "awaiting_approval", "blocked", "pending", "skipped"];

/** Outlines on a grid of 24. @type {Record<string, string>} */
const ICONS = {
  overview: "M4 4h7v9H4zM15 4h5v5h-5zM15 13h5v7h-5zM4 17h7v3H4z",
  tasks: "M10 6h10M10 12h10M10 18h10M3.5 6l1.3 1.3L7 5M3.5 12l1.3 1.3L7 11M4 18h2",
  graph: "M3 9.5h5v5H3zM16 4h5v5h-5zM16 15h5v5h-5zM8 12h4m4-5.5h-4v11h4",
  timeline: "M4 6h9M9 12h11M6 18h9",
  cost: "M4 4v16h16M8 15l4-5 3 3 5-6",
  security: "M12 3l7 3v5c0 5-3 8-7 10-4-2-7-5-7-10V6zM9 12l2 2 4-4",
  audit: "M6 3h9l4 4v14H6zM9.5 11h6M9.5 15h6",
  done: "M5 12.5l4.5 4.5L19 7.5",
  blocked: "M7 7l10 10M17 7L7 17",
  pending: "M7 12h10",
  alert: "M12 4l9 16H3zM12 10v4M12 17v.1",
  lock: "M6 11h12v9H6zM8.5 11V8a3.5 3.5 0 0 1 7 0v3",
  add: "M12 5v14M5 12h14",
  stop: "M7 7h10v10H7z",
  power: "M12 4v8M7.5 7a7 7 0 1 0 9 0",
  theme: "M20 14.5A8 8 0 1 1 9.5 4 6.5 6.5 0 0 0 20 14.5z",
};

/** @param {string} name */
export const icon = (name) =>
  h("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, h("path", { d: ICONS[name] }));

/** @param {string} tone A status, which gives the colour. @param {string} label */
export const badge = (tone, label = words(tone)) => h(`span.badge.${tone}`, label);

/** @param {string} id */
export const taskHref = (id) => `#/task/${encodeURIComponent(id)}`;

/** A task's id and title. A long id was made from the title, and is left out. @param {{id: string, title: string}} task */
export const taskLink = ({ id, title }) =>
  h(
    "a.task-link",
    { href: taskHref(id), title },
    (id.length <= 14 || !title) && h("span.id", id),
    " ",
    title,
  );

/** @param {string} title @param {Child} aside @param {...Child} body */
export const card = (title, aside, ...body) =>
  h("section.card", { "data-key": title }, h("header", h("h2", title), h("div.aside", aside)), body);

/** Ralph's own sentences, with their `commands` as code and their advice on a line of its own. @param {string} text */
export const prose = (text) =>
  text
    .split("\nhelp: ")
    .map((part, line) => (line ? `\n${part.charAt(0).toUpperCase()}${part.slice(1)}` : part))
    .map((part) => part.split(/`([^`\n]+)`/).map((piece, place) => (place % 2 ? h("code", piece) : piece)));

/** @param {string} picture @param {string} title @param {string} advice */
export const empty = (picture, title, advice) =>
  h(`div.empty.is-${picture}`, icon(picture), h("strong", title), h("p.prose", prose(advice)));

/** @param {Child} label @param {() => void} onclick @param {Record<string, unknown>} [more] */
export const button = (label, onclick, more) => h("button", { type: "button", onclick, ...more }, label);

/** @param {string} label @param {Child} value @param {Child} remark */
export const stat = (label, value, remark) =>
  h("div.card.stat", h("h2", label), h("strong", value), h("p", remark));

/** @param {[string, string][]} entries Each a tone and its meaning. */
export const legend = (entries) =>
  h(
    "ul.legend",
    entries.map(([tone, label]) => h(`li.${tone}`, label)),
  );

/** @param {number} length In milliseconds. */
export const axis = (length) =>
  h(
    "div.axis",
    [0, 1, 2, 3, 4].map((quarter) => h("span", elapsed((length * quarter) / 4))),
  );

/** Buttons of which one is pressed. @param {string} name @param {[string, Child][]} options @param {string} current */
export const segments = (name, options, current) =>
  h(
    "div.segments",
    { role: "group" },
    options.map(([value, label]) =>
      button(label, () => choose(name, value), { "aria-pressed": String(value === current) }),
    ),
  );

/** @param {string[]} headings @param {Child[][]} rows @param {string} kind */
export const table = (headings, rows, kind) =>
  h(
    "div.scroll",
    h(
      `table.${kind}`,
      h(
        "thead",
        h(
          "tr",
          headings.map((heading) => h("th", { scope: "col" }, heading)),
        ),
      ),
      h(
        "tbody",
        rows.map((cells) =>
          h(
            "tr",
            cells.map((cell) => h("td", cell)),
          ),
        ),
      ),
    ),
  );

/** The first rows of a long list, and a button for more. @template T @param {string} name @param {T[]} all @returns {[T[], Child]} */
export function limited(name, all, step = 100) {
  const limit = Number(store.choices.get(`limit:${name}`) ?? step);
  const more = button(`Show more (${all.length - limit} left)`, () =>
    choose(`limit:${name}`, String(limit * 3)),
  );
  return [all.slice(0, limit), all.length > limit && h("footer", more)];
}

/** @param {Told} told @param {Child} [subject] */
export const line = (told, subject) =>
  h(
    `li.${told.kind}`,
    h("time", { title: date(told.time) }, clock(told.time)),
    h("span", subject, " ", told.text),
  );

/** `show` of a resource, or that it is on its way or has failed. @param {{data?: any, error?: string}} known @param {(data: any) => Child} show */
export function loaded({ data, error }, show) {
  if (data !== undefined) return show(data);
  return error
    ? empty("alert", "This cannot be shown", error)
    : h("div.loading", { role: "status" }, "Loading…");
}

/** @param {Board} board @param {Run} run */
export const isLive = (board, run) =>
  board.is_running && !run.outcome && run === board.runs.findLast((it) => it.branch === run.branch);

/** The run that the user has picked, or the latest. @param {Board} board @param {(timeline: Timeline, run: Run) => Child} show */
export function withRun(board, show) {
  const run = board.runs.find((it) => String(it.number) === store.choices.get("run")) ?? board.runs.at(-1);
  if (!run)
    return h(
      "section.card",
      empty("timeline", "No run yet", "Start one with `ralph run`, and it appears here as it happens."),
    );
  return loaded(resource(`run?number=${run.number}`, store.revision), (timeline) => show(timeline, run));
}

/** @param {Board} board @param {Run} current */
export function runPicker(board, current) {
  const option = (/** @type {Run} */ run, /** @type {number} */ place) =>
    h("option", { value: run.number, selected: run === current }, `Run ${place + 1} · ${date(run.started)}`);
  const onchange = (/** @type {{target: HTMLSelectElement}} */ { target }) => choose("run", target.value);
  return h(
    "select",
    { "aria-label": "Run", "data-key": board.runs.length, onchange },
    board.runs.map(option).reverse(),
  );
}
