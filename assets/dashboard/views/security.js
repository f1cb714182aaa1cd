// Security findings, new and existing.

import { h } from "../dom.js";
import { date, words } from "../format.js";
import { badge, button, card, empty, limited, loaded, stat, taskHref } from "../parts.js";
import { choose, resource, store } from "../store.js";

const TONES = { critical: "blocked", high: "blocked", medium: "awaiting_approval", low: "pending" };

/** @param {string} title @param {Finding[]} all */
function list(title, all) {
  const [findings, more] = limited(title, all, 30);
  const item = (/** @type {Finding} */ finding) =>
    h(
      "li.finding",
      badge(TONES[finding.severity], words(finding.severity)),
      h(
        "div",
        h("strong", finding.message),
        h("p", h("code", finding.path, finding.line && `:${finding.line}`), " ", finding.hint),
      ),
      h("span.id", `${finding.scanner} · ${finding.rule}`),
    );
  return all.length > 0 && card(title, all.length, h("ul.rows", findings.map(item)), more);
}

/** @param {Board} board */
export function security(board) {
  const asked = Number(store.choices.get("scans") ?? 0);
  const landed = board.tasks.filter((task) => task.status === "done").length;
  const quick = resource("findings", landed);
  const full = asked ? resource("findings?all=true", asked) : {};
  return loaded(full.data ? full : quick, (/** @type {Findings} */ { subject, report, stopped }) => {
    const having = (/** @type {string} */ status) =>
      report.findings.filter((finding) => finding.status === status);
    const [fresh, existing] = [having("new"), having("existing")];
    const [stops, more] = limited("stopped", stopped, 10);
    const stop = (/** @type {Findings["stopped"][0]} */ { task, time, detail }) =>
      h(
        "li",
        h("div", task && h("a.id", { href: taskHref(task) }, task), " ", detail),
        h("time", date(time)),
      );
    const scanner = (/** @type {Findings["report"]["scanners"][0]} */ { name, status, detail }) =>
      h(
        "li",
        h("div", h("strong", name), detail && h("p", detail)),
        badge({ ran: "done", failed: "blocked" }[status] ?? "pending", words(status)),
      );
    const again = button(
      full.isLoading ? "Scanning…" : "Run all installed scanners",
      () => choose("scans", String(asked + 1)),
      { disabled: !!full.isLoading },
    );
    return [
      h(
        "div.stats",
        stat("New", fresh.length ? h("span.alarm", fresh.length) : 0, `In ${subject}`),
        stat("Existing", existing.length, "Already in its base"),
        stat("Stopped by the gate", stopped.length, "Attempts that did not land"),
        stat("False positives", having("false_positive").length, "As your config lists them"),
      ),
      !report.findings.length &&
        h(
          "section.card",
          empty("security", "No findings", `The scanners below found nothing in ${subject}.`),
        ),
      list("New findings", fresh),
      list("Existing findings", existing),
      stops.length > 0 && card("Stopped by the gate", null, h("ul.rows", stops.map(stop)), more),
      card(
        "Scanners",
        again,
        full.error && empty("alert", "The scan failed", full.error),
        h("ul.rows", report.scanners.map(scanner)),
      ),
    ];
  });
}
