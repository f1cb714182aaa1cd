// A task's attempts: what the agent did, what it changed, and what the checks and the reviewer said.

import { send } from "../api.js";
import { diff } from "../diff.js";
import { h } from "../dom.js";
import { date, dollars, elapsed, words } from "../format.js";
import { pager, steps } from "../pager.js";
import { badge, button, card, empty, icon, loaded, prose, segments } from "../parts.js";
import { choose, resource, store } from "../store.js";

/** @type {Record<string, string>} */
const GRADES = { passed: "done", tolerated: "awaiting_approval", failed: "blocked" };

/** @template {Entry["type"]} T @param {Entry[]} entries @param {T} type */
const last = (entries, type) =>
  /** @type {Extract<Entry, {type: T}> | undefined} */ (entries.findLast((entry) => entry.type === type));

/** @param {Entry[]} attempt @param {boolean} isLive @returns {[string, string]} */
function verdict(attempt, isLive) {
  if (last(attempt, "task_landed")) return ["done", "Landed"];
  if (last(attempt, "attempt_failed")) return ["blocked", "Turned down"];
  if (last(attempt, "approval_needed")) return ["awaiting_approval", "Passed"];
  return isLive ? ["running", "Under way"] : ["pending", "Did not land"];
}

/** @param {Dossier} dossier @param {Entry[]} entries */
export function attempts(dossier, entries) {
  /** @type {Entry[][]} */
  const all = [];
  for (const entry of entries) {
    if (entry.type === "attempt_started") all.push([]);
    all.at(-1)?.push(entry);
  }
  if (!all.length)
    return card(
      "Attempts",
      null,
      empty(
        "timeline",
        "No agent has worked on it",
        "Its transcript, diff and checks appear here when one does.",
      ),
    );
  const name = `attempt:${dossier.id}`;
  const place = Math.min(Number(store.choices.get(name) ?? Infinity), all.length - 1);
  const isInHand =
    dossier.status === "running" || !!store.board?.tasks.find(({ id }) => id === dossier.id)?.held;
  const isLive = (/** @type {number} */ index) => isInHand && index === all.length - 1;
  /** @type {[string, Child][]} */
  const options = all.map((attempt, index) => {
    const start = last(attempt, "attempt_started");
    const label = start?.role === "resolve" ? "Conflict" : `Attempt ${start?.attempt}`;
    return [String(index), h(`span.dot.${verdict(attempt, isLive(index))[0]}`, label)];
  });
  return card(
    "Attempts",
    segments(name, options, String(place)),
    attempt(all[place], isLive(place), all[place + 1]?.[0].number),
  );
}

/** @param {Entry[]} entries @param {boolean} isLive @param {number | undefined} next The next attempt's entry. */
function attempt(entries, isLive, next) {
  const [start] = entries;
  const [finished, checked, failed] = [
    last(entries, "agent_finished"),
    last(entries, "checked"),
    last(entries, "attempt_failed"),
  ];
  const [reviewing, reviewed] = [last(entries, "review_started"), last(entries, "reviewed")];
  const transcript = (/** @type {Entry} */ { number }) =>
    pager(`file?entry=${number}&kind=transcript`, { isGrowing: isLive, hasParts: true });
  /** @type {Record<string, (() => Child) | undefined>} */
  const tabs = {
    steps: () => steps(start.number, finished?.number ?? next),
    transcript: () => transcript(start),
    diff: finished && (() => changes(finished.number)),
    checks: checked && (() => checks(checked, checked.number)),
    screenshots: checked?.screenshots.length
      ? () => screenshots(checked.screenshots, checked.number)
      : undefined,
    review: reviewing && (() => [reviewed && review(reviewed.review), transcript(reviewing)]),
    failure: failed && (() => h("pre.pane", { tabindex: 0 }, failed.evidence)),
    brief: () => pager(`file?entry=${start.number}&kind=brief`, { start: "from=0" }),
  };
  const names = Object.keys(tabs).filter((name) => tabs[name]);
  const tab =
    names.find((name) => name === store.choices.get("tab")) ?? (finished && !isLive ? "diff" : "steps");
  const end = finished ? Date.parse(finished.time) : isLive && Date.now();
  const facts = [
    date(start.time),
    end && elapsed(end - Date.parse(start.time)),
    finished?.usage.cost_usd && dollars(finished.usage.cost_usd),
  ];
  return [
    h(
      "div.summary",
      h("p", badge(...verdict(entries, isLive)), " ", h("span.muted", facts.filter(Boolean).join(" · "))),
      failed && h("p.prose.problem", prose(failed.reason)),
      finished?.work.summary && h("p.prose", h("span.muted", "The agent says: "), finished.work.summary),
    ),
    h(
      "div.tabs",
      segments(
        "tab",
        names.map((name) => [name, words(name)]),
        tab,
      ),
    ),
    h("div", { "data-key": `${start.number} ${tab}` }, tabs[tab]?.()),
  ];
}

/** @param {number} entry */
const changes = (entry) =>
  loaded(resource(`diff?entry=${entry}`), ({ text, is_cut, command }) => [
    diff(text, `diff:${entry}`),
    is_cut && h("p.note", prose(`This is only the start. \`${command}\` shows it all.`)),
  ]);

/** @param {Evidence} evidence @param {number} entry */
function checks(evidence, entry) {
  const name = `log:${entry}`;
  const gate = (/** @type {Evidence["checks"][0]} */ check, /** @type {number} */ part) => {
    const [tone, isOpen] = [GRADES[check.grade] ?? "pending", store.choices.get(name) === String(part)];
    const toggle = button("Log", () => choose(name, isOpen ? "" : String(part)), {
      "aria-expanded": String(isOpen),
    });
    return [
      h(
        "li",
        h(
          "div",
          h("strong", check.name),
          " ",
          check.command && h("code", check.command),
          check.detail && h("p", check.detail),
        ),
        badge(tone, words(check.grade)),
        check.log && toggle,
      ),
      isOpen && h("li.log", pager(`file?entry=${entry}&kind=log&part=${part}`, {})),
    ];
  };
  const remarks = [
    ...evidence.findings.map((finding) => `Integrity: ${finding.message}`),
    ...evidence.flaky.map((test) => `Flaky: ${test}`),
    ...evidence.warnings,
  ];
  const remark = (/** @type {string} */ text) =>
    h("li", h("span.mark.awaiting_approval", icon("alert")), h("div", text));
  return evidence.checks.length || remarks.length
    ? h("ul.rows", evidence.checks.map(gate), remarks.map(remark))
    : h("p.note", "No checks ran.");
}

/** An <img> cannot send the token. @param {string} path */
const picture = async (path) => URL.createObjectURL(await (await send(path)).blob());

/** @param {string[]} paths @param {number} entry */
function screenshots(paths, entry) {
  const figure = (/** @type {string} */ path, /** @type {number} */ part) => {
    const name = path.split("/").at(-1);
    const known = resource(`screenshot?entry=${entry}&part=${part}`, 0, picture);
    return h(
      "figure",
      loaded(known, (src) => h("a", { href: src, target: "_blank" }, h("img", { src, alt: name }))),
      h("figcaption", name),
    );
  };
  return h("div.shots", paths.map(figure));
}

/** @param {Extract<Entry, {type: "reviewed"}>["review"]} answer */
function review(answer) {
  if (!answer) return h("p.note", "The review ended without a verdict.");
  const mark = answer.passed ? badge("done", "Pass") : badge("blocked", "Fail");
  return h(
    "div.summary",
    h("p.prose", mark, " ", answer.summary),
    answer.findings.map((text) => h("p.prose", `• ${text}`)),
  );
}
