// The middle of the control that a visitor would take `wanted` to mean, or null. A field also gets
// the focus, with its text selected.
(wanted, isField) => {
  const tidy = (text) => (text ?? "").replace(/\s+/g, " ").trim().toLowerCase();
  const names = (element) =>
    [
      isField ? "" : element.innerText || element.value,
      ...Array.from(element.labels ?? [], (label) => label.innerText),
      ...["aria-label", "placeholder", "name", "title"].map((name) => element.getAttribute(name)),
    ].map(tidy);
  const select = (selector) => {
    try {
      const all = Array.from(document.querySelectorAll(selector));
      return all.filter((element) => element.getClientRects().length > 0 && !element.disabled);
    } catch {
      return [];
    }
  };
  const fields = "input, textarea, [contenteditable]";
  const controls = select(isField ? fields : `a, button, summary, [role], [onclick], ${fields}`);
  // An element comes before those inside it, so the last match is the innermost.
  const element =
    controls.find((control) => names(control).includes(tidy(wanted))) ??
    select(wanted)[0] ??
    controls.findLast((control) => names(control).some((name) => name.includes(tidy(wanted)))) ??
    (isField ? null : select("body *").findLast((it) => tidy(it.innerText) === tidy(wanted)));
  if (!element) return null;
  element.scrollIntoView({ block: "center", behavior: "instant" });
  if (isField) {
    element.focus();
    element.select?.();
  }
  const box = element.getBoundingClientRect();
  return { x: box.x + box.width / 2, y: box.y + box.height / 2 };
}
