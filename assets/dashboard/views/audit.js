// The audit log, as its lines.

import { h } from "../dom.js";
import { pager } from "../pager.js";
import { card, empty } from "../parts.js";

export function audit() {
  const blank = empty(
    "audit",
    "The audit log is empty",
    "Lines of `.ralph/audit.log` show here as they are written.",
  );
  return card(
    "Audit log",
    h("code", ".ralph/audit.log"),
    h("div.tall", pager("audit?", { isGrowing: true, blank })),
  );
}
