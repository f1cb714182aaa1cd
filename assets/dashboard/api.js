// Talks to the server.

export class Refusal extends Error {
  /** @param {string} message @param {number} status */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error */
export const explain = (error) =>
  error instanceof Refusal
    ? error.message
    : "Ralph does not answer.\nhelp: check that `ralph dashboard` is still running";

/** Takes the token or the ticket out of a link that `ralph dashboard` made. */
export async function signIn() {
  const [, kind, secret] = /^#(token|ticket)=(\w+)$/.exec(location.hash) ?? [];
  if (!kind) return;
  history.replaceState(null, "", "#/overview");
  try {
    const token = kind === "token" ? secret : await (await send("token", { method: "POST" }, secret)).json();
    localStorage.setItem("token", token);
  } catch {
    // A used ticket leaves the token that it bought. Without one, the page says what to do.
  }
}

/** @param {string} path @param {RequestInit} [options] */
export async function send(path, options = {}, token = localStorage.getItem("token")) {
  const response = await fetch(`api/${path}`, { ...options, headers: { Authorization: `Bearer ${token}` } });
  if (!response.ok) throw new Refusal((await response.json()).error, response.status);
  return response;
}

/** @param {string} path */
export const get = async (path) => (await send(path)).json();

/** @param {object} action @returns {Promise<string>} */
export const act = async (action) =>
  (await send("action", { method: "POST", body: JSON.stringify(action) })).json();
