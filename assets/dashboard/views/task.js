// One task: what was asked, and the evidence that it was done.

import { decisions } from "../actions.js";
import { h } from "../dom.js";
import { compact, dollars, tokens } from "../format.js";
import { badge, card, icon, loaded, prose, taskHref } from "../parts.js";
import { resource, store } from "../store.js";
import { attempts } from "./attempts.js";

/** @param {Dossier} dossier */
function verbs({ status, kept }) {
  if (status === "done") return ["retry"];
  if (status === "awaiting_approval") return ["approve", "reject"];
  if (status === "blocked") return kept ? ["retry", "approve", "reject"] : ["retry"];
  return kept && status === "pending" ? ["reject"] : [];
}

/** @param {Dossier} dossier */
function heading(dossier) {
  const { id, title, status, description, depends_on, commit, kept, usage, reason } = dossier;
  const fact = (/** @type {string} */ name, /** @type {Child} */ value) =>
    value && h("div", h("dt", name), h("dd", value));
  return h(
    "section.card.dossier",
    h(
      "header",
      h("div", h("p", h("span.id", id), " ", badge(status)), h("h2", title)),
      h("div.buttons", decisions(id, verbs(dossier))),
    ),
    reason &&
      h(
        `div.banner.${status === "blocked" ? "blocked" : "awaiting_approval"}`,
        icon("alert"),
        h("p.prose", prose(reason)),
      ),
    description && h("p.prose.description", description),
    h(
      "dl",
      fact(
        "Waits for",
        depends_on.length > 0 &&
          depends_on.map((other) => [h("a.id", { href: taskHref(other) }, other), " "]),
      ),
      fact("Commit", commit && h("code", commit.slice(0, 8))),
      fact("Its work is on", kept && h("code", kept)),
      fact("Cost", usage.cost_usd !== null && dollars(usage.cost_usd)),
      fact("Tokens", tokens(usage) > 0 && compact(tokens(usage))),
    ),
  );
}

/** @param {Dossier["criteria"][0]} criterion */
function criterion({ text, met, evidence }) {
  const [tone, label] =
    met === null ? ["pending", "Not reviewed"] : met ? ["done", "Met"] : ["blocked", "Not met"];
  return h(
    "li",
    h(`span.mark.${tone}`, icon(tone)),
    h("div", text, evidence && h("p.prose", evidence)),
    badge(tone, label),
  );
}

/** @param {string} id */
export const task = (id) =>
  loaded(
    resource(`task?id=${encodeURIComponent(id)}`, store.revision),
    (/** @type {{dossier: Dossier, entries: Entry[]}} */ { dossier, entries }) => [
      heading(dossier),
      dossier.criteria.length > 0 &&
        card("Criteria", "With the reviewer's evidence", h("ul.rows", dossier.criteria.map(criterion))),
      attempts(dossier, entries),
    ],
  );
