// Is it working, what needs me, what has it cost, and how long is left?

import { decisions } from "../actions.js";
import { h } from "../dom.js";
import { clock, compact, count, dollars, elapsed, tokens, words } from "../format.js";
import {
  STATUSES,
  badge,
  card,
  empty,
  legend,
  limited,
  line,
  prose,
  stat,
  taskHref,
  taskLink,
} from "../parts.js";
import { needs } from "../shell.js";
import { store } from "../store.js";
import { STAGES, ending, lanes } from "./timeline.js";

/** What a task in hand is at, while no agent has a step to show. @type {Record<string, string>} */
const QUIET = {
  agent: "The agent is at work",
  checks: "In the merge queue, being checked",
  review: "The reviewer is reading it",
  queue: "Waiting for its turn",
};

/** @param {Board} board */
export const overview = (board) => [
  h("div.stats", working(board), needsYou(board), spent(board), left(board)),
  progress(board),
  h("div.columns", h("div.stack", attention(board), now(board), lanes(board)), activity()),
];

/** @param {Board} board */
function working(board) {
  const run = board.runs.at(-1);
  const state = (/** @type {string} */ tone, /** @type {string} */ label) => h(`span.state.${tone}`, label);
  if (!board.is_running) {
    if (!run) return stat("Status", state("pending", "Not started"), prose("`ralph run` starts the work"));
    return stat(
      "Status",
      state(...ending(board, run)),
      `${elapsed(Date.now() - run.ended)} ago, after ${elapsed(run.ended - run.started)}`,
    );
  }
  if (!run || run.outcome) return stat("Status", state("running", "Starting"), "Setting up");
  const limit = board.limits.find((span) => Number(span.to) > Date.now());
  if (limit)
    return stat(
      "Status",
      state("awaiting_approval", "Waiting"),
      `On a limit, for another ${elapsed(Number(limit.to) - Date.now())}`,
    );
  return stat(
    "Status",
    state("running", "Working"),
    `${elapsed(Date.now() - run.started)} · ${count(run.workers, "worker")}`,
  );
}

/** @param {Board} board */
function needsYou(board) {
  const [urgent, others] = [needs(board), board.attention.length - needs(board)];
  const remark = others
    ? `${others} ${urgent ? "more " : ""}worth a look`
    : urgent
      ? "Held up until you decide"
      : "No decision is waiting";
  return stat("Needs you", urgent ? h("span.alarm", count(urgent, "decision")) : "Nothing", remark);
}

/** @param {Board} board */
function spent({ usage, unpriced_tasks }) {
  const unknown = unpriced_tasks > 0 && `${count(unpriced_tasks, "task")} unpriced`;
  const remark = [tokens(usage) > 0 && `${compact(tokens(usage))} tokens`, unknown]
    .filter(Boolean)
    .join(" · ");
  return stat(
    "Cost",
    usage.cost_usd === null && unknown ? "Unknown" : dollars(usage.cost_usd ?? 0),
    remark || "No tokens reported",
  );
}

/** @param {Board} board */
function left({ outlook, is_running, time, tasks }) {
  const remaining = count(outlook.tasks_left, "task");
  if (!outlook.tasks_left) {
    const open = tasks.filter((task) => task.status !== "done" && task.status !== "skipped").length;
    return stat(
      "Time left",
      "None",
      open ? `${count(open, "task")} cannot go on alone` : "Every task is done",
    );
  }
  if (outlook.seconds_left === null)
    return stat("Time left", remaining, "An estimate follows the first landing");
  const end = (is_running ? time : Date.now()) + outlook.seconds_left * 1000;
  const minutes = Math.round((end - Date.now()) / 60_000);
  const estimate =
    minutes < 1 ? "Under 1m" : `About ${minutes < 60 ? `${minutes}m` : elapsed(minutes * 60_000)}`;
  return stat(
    "Time left",
    estimate,
    is_running && minutes > 0 ? `${remaining}, until ${clock(end).slice(0, 5)}` : `${remaining} to go`,
  );
}

/** @param {Board} board */
function progress({ tasks }) {
  const all = STATUSES.map((status) => ({
    status,
    number: tasks.filter((task) => task.status === status).length,
  }));
  const present = all.filter(({ number }) => number > 0);
  return card(
    `${all[0].number.toLocaleString("en")} of ${count(tasks.length, "task")} done`,
    legend(present.map(({ status, number }) => [status, `${number} ${words(status).toLowerCase()}`])),
    h(
      "div.shares",
      { "aria-hidden": "true" },
      present.map(({ status, number }) => h(`span.${status}`, { style: `flex-grow: ${number}` })),
    ),
  );
}

/** @param {Board} board */
function attention(board) {
  const [concerns, more] = limited("attention", board.attention, 5);
  const item = (/** @type {Concern} */ { task, subject, is_blocking, text, commands }) =>
    h(
      `li.concern.${is_blocking ? "blocked" : "awaiting_approval"}`,
      { "data-key": task },
      h(
        "div",
        task ? h("a", { href: taskHref(task) }, subject) : h("strong", subject),
        h("p.prose", prose(text)),
      ),
      h(
        "div.buttons",
        task
          ? decisions(
              task,
              commands.map((command) => command.split(" ")[1]),
            )
          : commands.map((command) => h("code", command)),
      ),
    );
  return (
    concerns.length > 0 &&
    card(needs(board) ? "Needs you" : "Worth a look", null, h("ul.rows", concerns.map(item)), more)
  );
}

/** @param {Board} board */
function now(board) {
  const running = board.tasks.filter((task) => task.status === "running" || task.held);
  if (!running.length) {
    const next = board.tasks.filter((task) => task.status === "pending");
    if (!next.length) {
      const isDone = !needs(board) && board.branch;
      return (
        isDone &&
        card(
          "Now",
          null,
          empty("done", "Everything is done", "`ralph merge` brings the run's branch into yours."),
        )
      );
    }
    const rows = next.slice(0, 6).map((task) => h("li", taskLink(task), badge("pending")));
    return card("Still to do", h("a", { href: "#/tasks" }, "All tasks"), h("ul.rows", rows));
  }
  const item = (/** @type {Row} */ task) => {
    if (task.held) return h("li.flight", taskLink(task), badge("awaiting_approval", "Waits for you"));
    const { doing } = task;
    const step = store.steps.get(task.id);
    const isCurrent = doing && step && Date.parse(step.time) >= doing.from;
    return h(
      "li.flight",
      h("div", taskLink(task), h("p.step", isCurrent ? step.text : QUIET[doing?.stage ?? "queue"])),
      doing ? badge(doing.stage, STAGES[doing.stage]) : badge("pending", "Queued"),
      h("time", doing && elapsed(Date.now() - doing.from)),
    );
  };
  return card("Now", `${running.length} in hand`, h("ul.rows", running.map(item)));
}

function activity() {
  const subject = (/** @type {Told} */ { task }) => task && h("a.id", { href: taskHref(task) }, task);
  const lines = store.news.toReversed().map((told) => line(told, subject(told)));
  const blank = empty(
    "timeline",
    "Nothing has happened yet",
    "Each event of a run shows here the moment it happens.",
  );
  return h(
    "div.activity",
    card(
      "Activity",
      null,
      lines.length ? h("ol.lines", { tabindex: 0, "aria-label": "Activity" }, lines) : blank,
    ),
  );
}
