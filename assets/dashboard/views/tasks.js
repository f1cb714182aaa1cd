// Every task, to search and filter.

import { h } from "../dom.js";
import { dollars, words } from "../format.js";
import { STATUSES, badge, empty, limited, segments, table, taskLink } from "../parts.js";
import { choose, store } from "../store.js";

/** @param {Board} board */
export function tasks(board) {
  const [search, status] = [store.choices.get("search") ?? "", store.choices.get("status") ?? ""];
  const found = board.tasks.filter((task) =>
    `${task.id} ${task.title}`.toLowerCase().includes(search.trim().toLowerCase()),
  );
  const having = (/** @type {string} */ wanted) => found.filter((task) => !wanted || task.status === wanted);
  const filters = ["", ...STATUSES].filter((each) => !each || each === status || having(each).length);
  const [shown, more] = limited("tasks", having(status));
  const oninput = (/** @type {{target: HTMLInputElement}} */ { target }) => choose("search", target.value);
  const cells = (/** @type {Row} */ task) => [
    badge(task.status),
    taskLink(task),
    task.attempts || "–",
    dollars(task.cost_usd),
  ];
  return h(
    "section.card",
    h(
      "header",
      segments(
        "status",
        filters.map((each) => [each, [words(each || "all"), h("small", having(each).length)]]),
        status,
      ),
      h("input", {
        id: "search",
        type: "search",
        placeholder: "Search ( / )",
        "aria-label": "Search tasks",
        value: search,
        oninput,
      }),
    ),
    shown.length
      ? table(["Status", "Task", "Attempts", "Cost"], shown.map(cells), "tasks")
      : empty("tasks", "No task matches", "Try other words, or another status."),
    more,
  );
}
