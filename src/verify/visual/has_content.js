// Whether the page draws anything more than a backdrop.
(() => {
  const MEDIA = "img, svg, canvas, video, audio, iframe, frame, embed, object, input, select, textarea, button, progress, meter";
  const BACKDROPS = "html, body, #root, #app, #__next, #__nuxt, app-root";

  const hasArea = (box) =>
    box.width > 1 && box.height > 1 && box.right + scrollX > 0 && box.bottom + scrollY > 0;

  const isShown = (element) =>
    getComputedStyle(element).display === "contents"
      ? isShown(element.parentElement ?? element.getRootNode().host)
      : element.checkVisibility({ checkOpacity: true, checkVisibilityCSS: true });

  const hasText = (parent) =>
    [...parent.childNodes].some((node) => {
      if (node.nodeType !== Node.TEXT_NODE || !node.data.trim()) return false;
      const range = document.createRange();
      range.selectNode(node);
      return hasArea(range.getBoundingClientRect());
    });

  const hasGeneratedText = (element) =>
    ["::before", "::after"].some(
      (part) => !/^(none|normal|"\s*")$/.test(getComputedStyle(element, part).content),
    );

  const isPicture = (element) => {
    const box = element.getBoundingClientRect();
    if (!hasArea(box) || element.matches(BACKDROPS)) return false;
    const style = getComputedStyle(element);
    if (element.matches(MEDIA) || style.backgroundImage.includes("url(")) return true;
    const fillsScreen = box.width > 0.9 * innerWidth && box.height > 0.9 * innerHeight;
    const isPainted =
      style.backgroundColor !== "rgba(0, 0, 0, 0)" ||
      style.backgroundImage !== "none" ||
      style.borderWidth !== "0px";
    return isPainted && !fillsScreen;
  };

  const draws = (element) =>
    isShown(element) &&
    (hasText(element) ||
      (element.shadowRoot !== null && hasText(element.shadowRoot)) ||
      isPicture(element) ||
      hasGeneratedText(element));

  const hasContent = (root) =>
    [...root.querySelectorAll("*")].some(
      (element) => draws(element) || (element.shadowRoot !== null && hasContent(element.shadowRoot)),
    );

  return hasContent(document);
})();
