// Shows a text of any size, one page at a time.

import { h } from "./dom.js";
import { bytes } from "./format.js";
import { button, line, loaded, segments } from "./parts.js";
import { choose, resource, store } from "./store.js";

/** The panes that the user has scrolled up in. @type {WeakSet<Element>} */
const held = new WeakSet();

/** Keeps the end of each growing pane in sight. */
export function keepAtEnd() {
  for (const pane of document.querySelectorAll(".pane[data-follows]")) {
    if (!held.has(pane)) pane.scrollTop = pane.scrollHeight;
  }
}

/** @param {string} tag @param {string} key @param {boolean} follows @param {Child} content */
function pane(tag, key, follows, content) {
  const onscroll = (/** @type {{target: Element}} */ { target }) =>
    target.scrollHeight - target.scrollTop - target.clientHeight > 24
      ? held.add(target)
      : held.delete(target);
  return h(`${tag}.pane`, { tabindex: 0, "data-key": key, "data-follows": follows, onscroll }, content);
}

/**
 * @param {string} path
 * @param {{isGrowing?: boolean, start?: string, hasParts?: boolean, blank?: Child, show?: (text: string) => Child}} options
 */
export function pager(path, { isGrowing, start = "", hasParts, blank, show = (text) => text }) {
  const part = store.choices.get(`part:${path}`);
  const file = part ? `${path}&part=${part}` : path;
  const place = store.choices.get(file) ?? start;
  const version = isGrowing && !place ? store.beat : store.revision;
  return loaded(resource(`${file}&${place}`, version), (/** @type {Page} */ page) => {
    const go = (/** @type {string} */ label, /** @type {string} */ to, /** @type {boolean} */ disabled) =>
      button(label, () => choose(file, to), { disabled });
    /** @type {[string, string][]} */
    const parts = Array.from({ length: hasParts ? page.parts : 0 }, (_, index) => [
      String(index),
      `Part ${index + 1}`,
    ]);
    const isWhole = page.start === 0 && page.end === page.size;
    return [
      page.size
        ? pane("pre", file + place, !place, show(page.text))
        : (blank ?? h("p.note", "Nothing was written.")),
      (!isWhole || parts.length > 1) &&
        h(
          "footer.pager",
          h("span", `${bytes(page.start)} to ${bytes(page.end)} of ${bytes(page.size)}`),
          parts.length > 1 && segments(`part:${path}`, parts, part ?? String(page.parts - 1)),
          go("Start", "from=0", page.start === 0),
          go("Earlier", `before=${page.start}`, page.start === 0),
          go("Later", `from=${page.end}`, page.end === page.size),
          go("End", "", !place),
        ),
    ];
  });
}

/** What an agent did between two entries of the journal. @param {number} first @param {number | undefined} last */
export function steps(first, last) {
  const name = `steps:${first}`;
  const earlier = store.choices.get(name);
  const before = earlier || last;
  const known = resource(`steps?entry=${first}${before ? `&before=${before}` : ""}`, before ? 0 : store.beat);
  return loaded(known, (/** @type {{steps: Told[], has_earlier: boolean}} */ page) => [
    page.steps.length
      ? pane(
          "ol.lines",
          name + earlier,
          true,
          page.steps.map((step) => line(step)),
        )
      : h("p.note", last ? "The agent reported no steps." : "Waiting for the agent's first step…"),
    (page.has_earlier || earlier) &&
      h(
        "footer.pager",
        button("Earlier", () => choose(name, String(page.steps[0].number)), { disabled: !page.has_earlier }),
        button("End", () => choose(name, ""), { disabled: !earlier }),
      ),
  ]);
}
