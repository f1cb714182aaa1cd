// The audit log: each command, denial, approval and landing.

import { h } from "../dom.js";
import { clock, date } from "../format.js";
import { pager } from "../pager.js";
import { card, empty } from "../parts.js";

/** @type {Record<string, string>} */
const TONES = { landed: "done", denied: "blocked", blocked: "blocked", approval: "awaiting_approval" };

/** A line in another form is shown as it is. @param {string} line */
function row(line) {
  const [, time, subject, kind, what] = /^(\S+) \[(.*?)\] (\w+): (.*)$/.exec(line) ?? [];
  if (Number.isNaN(Date.parse(time))) return h("li", h("span", line));
  const tone = Object.hasOwn(TONES, kind) && TONES[kind];
  return h(
    "li",
    h("time", { title: date(time) }, clock(time)),
    h("span", subject),
    h("strong", { class: tone }, kind),
    h("span", what),
  );
}

export function audit() {
  const blank = empty(
    "audit",
    "The audit log is empty",
    "Each command, denial, approval and landing of a run shows here.",
  );
  const show = (/** @type {string} */ text) => h("ol.audit", text.trimEnd().split("\n").map(row));
  return card(
    "Audit log",
    h("code", ".ralph/audit.log"),
    h("div.tall", pager("audit?", { isGrowing: true, blank, show })),
  );
}
