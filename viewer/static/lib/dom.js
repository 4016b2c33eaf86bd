// Elements and requests. A string given as a child is always text, never markup.

const SVG = "http://www.w3.org/2000/svg";

function dressed(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name.startsWith("aria-") && value != null) node.setAttribute(name, value);
    else if (value != null && value !== false) node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, ...children);
}

export const el = (tag, attributes = {}, ...children) => dressed(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  dressed(document.createElementNS(SVG, tag), attributes, children);

/** Replaces the children. Lists are flattened, and null, false and "" are left out. */
export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

/** Like `fill`, but the control with the same `data-key` keeps the focus. */
export function refill(node, ...children) {
  const key = node.contains(document.activeElement) && document.activeElement.dataset.key;
  fill(node, ...children);
  if (key) node.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

/** A failure that the user is told of, as opposed to a fault in the page. */
export class Refusal extends Error {
  /** `status` is the HTTP status, and is missing if no answer came. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export async function api(path, method = "GET", body = undefined) {
  const sending =
    method === "GET" ? {} : { headers: { "Content-Type": "application/json" }, body: JSON.stringify(body ?? {}) };
  const response = await fetch(path, { method, keepalive: method === "PATCH", ...sending }).catch(() => {
    throw new Refusal("thinktap is not answering. Is it still running?");
  });
  const value = await response.json().catch(() => null);
  if (!response.ok) throw new Refusal(value?.error?.message ?? `HTTP ${response.status}`, response.status);
  return value;
}

let lastWrite = Promise.resolve();

/** Writes go one at a time, so that they land in the order in which they were made. */
export function patch(path, body) {
  const write = lastWrite.then(() => api(path, "PATCH", body));
  lastWrite = write.catch(() => {});
  return write;
}

/** Asks in a dialog. `choices` maps each answer to its button's text; dismissing it gives "". */
export function ask(title, body, choices = {}) {
  const buttons = Object.entries(choices).map(([value, text]) => el("button", { value, class: "danger" }, text));
  const dialog = el(
    "dialog",
    { "aria-label": title },
    el("h2", {}, title),
    body,
    el(
      "form",
      { method: "dialog", class: "row" },
      el("button", { value: "", autofocus: true }, buttons.length ? "Cancel" : "Close"),
      buttons,
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue);
    });
  });
}
