// Elements. A string given as a child is always text, never markup.

const SVG = "http://www.w3.org/2000/svg";

function dressed(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name.startsWith("aria-") && value != null) node.setAttribute(name, value);
    else if (value != null && value !== false) node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, ...children);
}

/** @type {<Tag extends keyof HTMLElementTagNameMap>(tag: Tag, attributes?: object, ...children: unknown[]) => HTMLElementTagNameMap[Tag]} */
export const el = (tag, attributes = {}, ...children) => dressed(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  dressed(document.createElementNS(SVG, tag), attributes, children);

/** The first `tag` in `root` that also matches `more`. The page is at fault if there is none.
 * @type {<Tag extends keyof HTMLElementTagNameMap>(tag: Tag, more?: string, root?: ParentNode) => HTMLElementTagNameMap[Tag]} */
export const find = (tag, more = "", root = document) => /** @type {any} */ (root.querySelector(tag + more)) ?? missing(tag + more);

export const byId = (id) => document.getElementById(id) ?? missing(`#${id}`);

/** @returns {never} */
function missing(selector) {
  throw new Error(`The page has no ${selector}.`);
}

/** A form's controls by name.
 * @type {(form: HTMLFormElement) => Record<string, HTMLInputElement>} */
export const fieldsOf = (form) => /** @type {any} */ (form.elements);

/** The name and text of each field that is enabled and filled in. */
export const filledIn = (form) => [...new FormData(form)].map(([name, value]) => [name, String(value)]).filter(([, text]) => text.trim());

/** Replaces the children. Lists are flattened, and null, false and "" are left out.
 * @type {<Parent extends Element>(node: Parent, ...children: any[]) => Parent} */
export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

/** Like `fill`, but the control with the same `data-key` keeps the focus. */
export function refill(node, ...children) {
  const key = node.contains(document.activeElement) && document.activeElement?.getAttribute("data-key");
  fill(node, ...children);
  if (key) node.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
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

const TYPED = /(`[^`]+`|\w+ = true|\[\w+\])/;

/** Advice, with its commands and settings set as code. */
export const withCode = (text) =>
  text.split(TYPED).map((part, index) => (index % 2 ? el("code", {}, part.replaceAll("`", "")) : part));

export const section = (title, ...body) => el("section", {}, el("h2", { class: "eyebrow" }, title), body);
