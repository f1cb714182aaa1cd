// What the buttons do, and the questions that come first.

import { act, explain } from "./api.js";
import { h } from "./dom.js";
import { clock } from "./format.js";
import { button, prose } from "./parts.js";
import { changed, store } from "./store.js";

const TOAST_MS = 6000;

/** A failure stays until it is dismissed. @param {string} text @param {"done" | "blocked"} tone */
function toast(text, tone) {
  const close = () => note.remove();
  const note = h(
    `div.toast.${tone}`,
    h("p.prose", prose(text)),
    button("Dismiss", close, { class: "quiet" }),
  );
  document.getElementById("toasts")?.append(note);
  if (tone === "done") setTimeout(close, TOAST_MS);
}

/** @param {{type: string, task?: string} & Record<string, unknown>} action */
export async function perform(action) {
  const key = action.task ?? "";
  store.busy.add(key);
  changed();
  await act(action).then(
    (said) => toast(said, "done"),
    (error) => toast(explain(error), "blocked"),
  );
  store.busy.delete(key);
  changed();
}

/**
 * If `submit` fails, the dialog stays open with the reason and with what was typed.
 * @param {{title: string, text: string, verb: string, isRisky?: boolean, fields?: Child}} question
 * @param {(field: (name: string) => string) => Promise<void> | void} submit
 */
function ask({ title, text, verb, isRisky, fields }, submit) {
  const problem = h("p.problem.prose", { role: "alert" });
  const confirm = h(`button.${isRisky ? "danger" : "primary"}`, verb);
  const onsubmit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    const values = new FormData(/** @type {HTMLFormElement} */ (event.target));
    confirm.toggleAttribute("disabled", true);
    try {
      await submit((name) => String(values.get(name) ?? "").trim());
      dialog.close();
    } catch (error) {
      problem.replaceChildren(h("span", prose(explain(error))));
      confirm.toggleAttribute("disabled", false);
    }
  };
  const buttons = h(
    "footer",
    button("Cancel", () => dialog.close()),
    confirm,
  );
  const form = h("form", { onsubmit }, h("h2", title), h("p", prose(text)), fields, problem, buttons);
  const dialog = /** @type {HTMLDialogElement} */ (h("dialog", { "aria-label": title }, form));
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
}

/** @param {string} label @param {string} tag @param {Record<string, unknown>} attributes */
const field = (label, tag, attributes) => h("label", label, h(tag, attributes));

/** @type {Record<string, {verb: string, text: string, hasNote?: boolean, isRisky?: boolean}>} */
const DECISIONS = {
  retry: {
    verb: "Retry",
    hasNote: true,
    text: "The task is opened again, for the run that is under way or the next.",
  },
  approve: {
    verb: "Approve",
    text: "Its work lands whatever the checks say. They run for the record, and the commit names your override.",
  },
  reject: {
    verb: "Reject",
    hasNote: true,
    isRisky: true,
    text: "Its work is discarded, with the branch that holds it.",
  },
};

/** @param {string} task @param {string} type */
function decide(task, type) {
  const decision = { ...DECISIONS[type], title: `${DECISIONS[type].verb} ${task}?` };
  const { status, held } = store.board?.tasks.find(({ id }) => id === task) ?? {};
  const note =
    decision.hasNote && field("Note for the agent (optional)", "textarea", { name: "note", rows: 3 });
  if (held) {
    const title = `${decision.verb} this command of ${task}?`;
    const text = `It matches \`${held.rule}\`. With no answer by ${clock(held.until)}, it is denied.`;
    return ask({ ...decision, title, text, fields: [h("pre.pane", held.command), note] }, (value) =>
      perform({
        type: "answer",
        held: held.id,
        is_approved: type === "approve",
        note: value("note") || undefined,
      }),
    );
  }
  const isOverride = type === "approve" && status === "blocked";
  if (isOverride) Object.assign(decision, { title: `Override the checks of ${task}?`, isRisky: true });
  else if (type === "approve") decision.text = "Its work has passed, and lands on the run's branch.";
  // An approval runs the checks, so the dialog does not wait for it.
  ask(
    { ...decision, fields: note },
    (value) =>
      void perform({ type, task, note: value("note") || undefined, is_override: isOverride || undefined }),
  );
}

/** A button for each of `types` that is a decision about a task. @param {string} task @param {string[]} types */
export function decisions(task, types) {
  if (store.busy.has(task)) return h("span.working", { role: "status" }, "Working…");
  const offered = types.filter((type) => type in DECISIONS);
  return offered.map((type) =>
    button(DECISIONS[type].verb, () => decide(task, type), { "data-action": type }),
  );
}

export function stop() {
  const fields = h(
    "label.check",
    h("input", { type: "checkbox", name: "now" }),
    "Stop the agents at once, and keep their work",
  );
  const text = "The tasks in hand are finished, and no others begin. `ralph run` resumes.";
  ask({ title: "Stop the run?", text, verb: "Stop", isRisky: true, fields }, (value) =>
    perform({ type: "stop", now: !!value("now") }),
  );
}

export function turnOff() {
  const text = "A run that is under way stops now and keeps its work. None starts until you turn runs on.";
  ask({ title: "Turn runs off?", text, verb: "Turn off", isRisky: true }, () => perform({ type: "off" }));
}

/** @param {Board} board */
export function addTask(board) {
  const fields = [
    field("Title", "input", { name: "title", required: true, autocomplete: "off" }),
    field("Description", "textarea", { name: "description", rows: 2 }),
    field("Acceptance criteria, one on each line", "textarea", { name: "criteria", rows: 3 }),
    field("Waits for", "input", { name: "depends_on", placeholder: "Ids, with commas between them" }),
    field("A command that proves it", "input", {
      name: "verify",
      placeholder: "pytest tests/test_health.py",
    }),
  ];
  const text = `It goes at the end of \`${board.task_file}\`, where a run finds it.`;
  ask({ title: "Add a task", text, verb: "Add", fields }, async (value) => {
    const list = (/** @type {string} */ name, /** @type {string} */ separator) =>
      value(name)
        .split(separator)
        .map((item) => item.trim())
        .filter(Boolean);
    const said = await act({
      type: "add",
      title: value("title"),
      description: value("description"),
      criteria: list("criteria", "\n"),
      depends_on: list("depends_on", ","),
      verify: value("verify") || undefined,
    });
    toast(said, "done");
  });
}
