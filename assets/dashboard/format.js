// Numbers and times in words.

/** @param {number} number @param {string} noun */
export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

/** An unknown cost never reads as zero, and nor does a small one. @param {number | null} cost */
export function dollars(cost) {
  if (cost === null) return "–";
  return `$${cost > 0 && cost < 0.005 ? Math.max(cost, 0.0001).toFixed(4) : cost.toFixed(2)}`;
}

export const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 }).format;

/** @param {Usage} usage */
export const tokens = (usage) => usage.input_tokens + usage.cached_tokens + usage.output_tokens;

/** @param {number} size */
export const bytes = (size) =>
  size < 1e6 ? `${(size / 1e3).toFixed(1)} KB` : `${(size / 1e6).toFixed(2)} MB`;

/** @param {number} milliseconds */
export function elapsed(milliseconds) {
  const seconds = Math.max(0, Math.round(milliseconds / 1000));
  const two = (/** @type {number} */ number) => String(Math.floor(number) % 60).padStart(2, "0");
  if (seconds < 60) return `${seconds}s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m ${two(seconds)}s`;
  return `${Math.floor(seconds / 3600)}h ${two(seconds / 60)}m`;
}

const TIME = new Intl.DateTimeFormat([], { timeStyle: "medium", hourCycle: "h23" });
const DATE = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "short", hourCycle: "h23" });

/** @param {string | number} time */
export const clock = (time) => TIME.format(new Date(time));

/** @param {string | number} time */
export const date = (time) => DATE.format(new Date(time));

/** @param {string} text @param {number} limit */
export const clip = (text, limit) =>
  text.length > limit ? `${[...text].slice(0, limit - 1).join("")}…` : text;

/** "awaiting_approval" as "Awaiting approval". @param {string} name */
export const words = (name) => name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");
