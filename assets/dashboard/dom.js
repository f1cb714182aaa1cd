// Builds and updates elements. Strings only ever become text nodes and attribute values.

const ESCAPES = new RegExp(`${String.fromCharCode(27)}\\[[0-?]*[ -/]*[@-~]`, "g");
const INVISIBLE = /(?![\n\t])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;
const SVG = new Set(["svg", "g", "path", "rect", "circle", "line", "text", "title"]);
const HANDLERS = ["onclick", "oninput", "onchange", "onsubmit", "onscroll"];

/** Without terminal codes, or characters that reorder what follows. @param {string} text */
export const plain = (text) => text.replace(ESCAPES, "").replace(INVISIBLE, "");

/**
 * @param {string} selector A tag and its classes, as in "span.badge.done". "svg:a" is a link in a picture.
 * @param {Record<string, unknown> | Child} [first] Attributes and handlers, or the first child.
 * @param {...Child} children
 * @returns {HTMLElement}
 */
export function h(selector, first, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = /** @type {HTMLElement} */ (
    SVG.has(tag) || tag === "svg:a"
      ? document.createElementNS("http://www.w3.org/2000/svg", tag.replace("svg:", ""))
      : document.createElement(tag)
  );
  if (classes.length) element.setAttribute("class", classes.join(" "));
  if (first?.constructor === Object) {
    for (const [name, value] of Object.entries(first)) {
      if (HANDLERS.includes(name)) Reflect.set(element, name, value);
      else if (value !== false && value !== undefined)
        set(element, name, value === true ? "" : plain(String(value)));
    }
  } else {
    append(element, /** @type {Child} */ (first));
  }
  append(element, children);
  return element;
}

/** @param {Element} parent @param {Child} child */
function append(parent, child) {
  if (Array.isArray(child)) child.forEach((each) => append(parent, each));
  else if (child instanceof Node) parent.append(child);
  else if (child || child === 0) parent.append(plain(String(child)));
}

/** The content security policy refuses a style attribute. @param {HTMLElement} element @param {string} name @param {string} value */
function set(element, name, value) {
  if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value);
}

/**
 * Makes `old` look like `fresh`, keeping its nodes and so its focus, selection and scrolling.
 * An element with another `data-key` is replaced.
 * @param {ChildNode} old
 * @param {ChildNode} fresh
 */
export function morph(old, fresh) {
  if (old.nodeName !== fresh.nodeName) return old.replaceWith(fresh);
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.getAttribute("data-key") !== fresh.getAttribute("data-key")) return old.replaceWith(fresh);
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) set(/** @type {HTMLElement} */ (old), name, value);
  }
  for (const name of HANDLERS) Reflect.set(old, name, Reflect.get(fresh, name));
  const [had, wanted] = [[...old.childNodes], [...fresh.childNodes]];
  wanted.forEach((child, place) => (had[place] ? morph(had[place], child) : old.append(child)));
  had.slice(wanted.length).forEach((child) => child.remove());
}
