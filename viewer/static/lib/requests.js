// Requests to thinktap, and their failures.

// Browsers refuse a larger request that is to outlive its page.
const MOST_KEPT_ALIVE = 64_000;

/** A failure that the user is told of, as opposed to a fault in the page. */
export class Refusal extends Error {
  /** `status` is the HTTP status, and is missing if no answer came. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @returns {never} */
function unanswered() {
  throw new Refusal("thinktap is not answering. Is it still running?");
}

/** Gives a response that is not an error. A file is sent as it is, and any other body as JSON. */
export async function request(path, method = "GET", body = {}) {
  const sending = method !== "GET" && { headers: { "Content-Type": "application/json" }, body: body instanceof Blob ? body : JSON.stringify(body) };
  const keepalive = method === "PATCH" && sending && new Blob([sending.body]).size < MOST_KEPT_ALIVE;
  const response = await fetch(path, { method, keepalive, ...sending }).catch(unanswered);
  if (response.ok) return response;
  const answer = await response.json().catch(() => null);
  throw new Refusal(answer?.error?.words ?? answer?.error?.message ?? `thinktap could not do that (error ${response.status}). Its log may say why.`, response.status);
}

export const api = async (path, method = "GET", body = {}) => (await request(path, method, body)).json().catch(unanswered);

let lastWrite = Promise.resolve();

/** Writes go one at a time, so that they land in the order in which they were made. */
export function write(path, body, method = "PATCH") {
  const written = lastWrite.then(() => api(path, method, body));
  lastWrite = written.catch(() => {});
  return written;
}

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Loads again and again while the tab is visible, never twice at once. A refusal waits for the next time. */
export async function poll(load, pauseMs, { evenHidden = false } = {}) {
  for (;;) {
    await sleep(pauseMs());
    if (evenHidden || !document.hidden) await load().catch((error) => error instanceof Refusal || reportError(error));
  }
}
