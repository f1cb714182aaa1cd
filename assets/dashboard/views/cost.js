// Cost and tokens of a run, over time and by task.

import { h } from "../dom.js";
import { compact, count, dollars, elapsed, tokens } from "../format.js";
import { axis, card, empty, limited, runPicker, segments, stat, table, taskLink, withRun } from "../parts.js";
import { store } from "../store.js";

/** @typedef {{of: (usage: Usage) => number, words: (amount: number) => string}} Measure */

/** @type {Record<string, Measure>} */
const MEASURES = {
  cost: { of: (usage) => usage.cost_usd ?? 0, words: dollars },
  tokens: { of: tokens, words: compact },
};

/** @param {Run} run @param {Spent[]} spending @param {Measure} measure */
function overTime(run, spending, measure) {
  const [length, total] = [Math.max(run.ended - run.started, 1), measure.of(run.usage)];
  let sum = 0;
  const stairs = spending.map(({ time, usage }) => {
    sum += measure.of(usage);
    return `H${((time - run.started) / length) * 100}V${100 - (sum / total) * 100}`;
  });
  const d = `M0 100${stairs.join("")}H100`;
  const label = `${measure.words(total)} in ${elapsed(length)}`;
  return h(
    "div.chart",
    h(
      "div.scale",
      [1, 0.5, 0].map((share) => h("span", measure.words(total * share))),
    ),
    h(
      "svg",
      { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": label },
      h("path.grid", { d: "M0 0H100M0 50H100M0 100H100" }),
      h("path.area", { d: `${d}V100z` }),
      h("path.curve", { d }),
    ),
    axis(length),
  );
}

/** @param {Board} board @param {Spent[]} spending @param {Measure} measure */
function byTask(board, spending, measure) {
  const titles = new Map(board.tasks.map((task) => [task.id, task.title]));
  /** @type {Map<string, {id: string, amount: number, tokens: number, cost: number | null}>} */
  const sums = new Map();
  for (const { task: id, usage } of spending) {
    const sum = sums.get(id) ?? { id, amount: 0, tokens: 0, cost: null };
    const cost = usage.cost_usd === null ? sum.cost : (sum.cost ?? 0) + usage.cost_usd;
    sums.set(id, { id, amount: sum.amount + measure.of(usage), tokens: sum.tokens + tokens(usage), cost });
  }
  const [rows, more] = limited(
    "cost",
    [...sums.values()].sort((a, b) => b.amount - a.amount),
    20,
  );
  const cells = rows.map((row) => [
    taskLink({ id: row.id, title: titles.get(row.id) ?? "" }),
    h("div.meter", { style: `width: ${(row.amount / rows[0].amount) * 100}%` }),
    compact(row.tokens),
    dollars(row.cost),
  ]);
  return card("By task", null, table(["Task", "Share", "Tokens", "Cost"], cells, "costs"), more);
}

/** @param {Board} board */
export const cost = (board) =>
  withRun(board, ({ spending }, run) => {
    const { usage } = run;
    const name = store.choices.get("measure") ?? (usage.cost_usd ? "cost" : "tokens");
    const measure = MEASURES[name];
    const hasAny = measure.of(usage) > 0;
    const each = usage.cost_usd !== null && run.landed ? usage.cost_usd / run.landed : null;
    const choices = [
      segments(
        "measure",
        [
          ["cost", "Cost"],
          ["tokens", "Tokens"],
        ],
        name,
      ),
      runPicker(board, run),
    ];
    const blank = empty(
      "cost",
      `No ${name} reported`,
      "An agent reports when it ends. Some engines give tokens and no cost, and some give neither.",
    );
    return [
      h(
        "div.stats",
        stat(
          "This run",
          usage.cost_usd === null ? "Unknown" : dollars(usage.cost_usd),
          `Engine: ${run.engine}`,
        ),
        stat("For each landed task", dollars(each), `${count(run.landed, "task")} landed`),
        stat(
          "Tokens in",
          compact(usage.input_tokens + usage.cached_tokens),
          `${compact(usage.cached_tokens)} of them cached`,
        ),
        stat("Tokens out", compact(usage.output_tokens), count(spending.length, "agent turn")),
      ),
      card("Over time", choices, hasAny ? overTime(run, spending, measure) : blank),
      hasAny && byTask(board, spending, measure),
    ];
  });
