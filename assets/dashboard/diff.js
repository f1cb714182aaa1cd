// A patch as files with numbered, highlighted lines.

import { h } from "./dom.js";
import { limited } from "./parts.js";

const KEYWORDS =
  "as async await break case catch class const continue def default defer do done elif else enum esac except export " +
  "extends false False fi finally fn for from func function if impl import in interface let match mod mut new nil " +
  "None null package pub raise return self static struct switch then this throw trait true True try type use var while with yield";

/** What most languages have in common. Each group's name is a class. */
const TOKEN = new RegExp(
  [
    /(?<comment>(?<!\S)(?:\/\/|# |\/\*).*)/.source,
    /(?<string>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`]*`)/.source,
    /(?<number>\b\d[\d_.]*\b)/.source,
    `(?<keyword>\\b(?:${KEYWORDS.replaceAll(" ", "|")})\\b)`,
    /(?<call>\b\w+(?=\())/.source,
  ].join("|"),
  "g",
);
const LONGEST_HIGHLIGHTED = 400;

/** @param {string} code @returns {Child} */
function highlight(code) {
  if (code.length > LONGEST_HIGHLIGHTED) return code;
  let end = 0;
  const pieces = [...code.matchAll(TOKEN)].map((match) => {
    const before = code.slice(end, match.index);
    end = match.index + match[0].length;
    const kind = Object.keys(match.groups ?? {}).find((name) => match.groups?.[name]);
    return [before, h(`span.${kind}`, match[0])];
  });
  return [pieces, code.slice(end)];
}

/** @param {string} patch One file's. @param {string} key */
function file(patch, key) {
  const lines = patch.replace(/\n$/, "").split("\n");
  const first = lines.findIndex((text) => text.startsWith("@@"));
  const [head, body] = first < 0 ? [lines, []] : [lines.slice(0, first), lines.slice(first)];
  const name = lines[0].replace(/^.* "?b\//, "");
  const isProse = /\.(md|txt|rst)$/.test(name);
  const [shown, more] = limited(key + name, body, 300);
  let [old, fresh] = [0, 0];
  const row = (/** @type {string} */ text) => {
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(text);
    if (hunk) [old, fresh] = [Number(hunk[1]), Number(hunk[2])];
    const [sign, code] = [text[0], text.slice(1)];
    if (hunk || sign === "\\") return h("tr.hunk", h("td", { colspan: 3 }, text));
    const kind = { "+": "added", "-": "removed" }[sign] ?? "kept";
    return h(
      `tr.${kind}`,
      h("td", sign !== "+" && old++),
      h("td", sign !== "-" && fresh++),
      h("td", sign, " ", isProse ? code : highlight(code)),
    );
  };
  const tally = (/** @type {string} */ sign) => body.filter((text) => text[0] === sign).length;
  return h(
    "div.diff",
    h("header", h("strong", name), h("span.done", `+${tally("+")}`), h("span.blocked", `−${tally("-")}`)),
    body.length
      ? h("div.scroll", { tabindex: 0 }, h("table", shown.map(row)))
      : h("p.note", head.slice(1).join(", ")),
    more,
  );
}

/** @param {string} patch @param {string} key Tells it from other patches. */
export function diff(patch, key) {
  const [files, more] = limited(key, patch.split(/^(?=diff --git )/m), 10);
  return patch ? [files.map((each) => file(each, key)), more] : h("p.note", "The agent changed nothing.");
}
