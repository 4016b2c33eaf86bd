// The card that shows a token's probability and what the model nearly said. Pointer, tap and keyboard all open it.

import { el, fill } from "../dom.js";
import { percent } from "../format.js";

const card = el("div", { id: "runners-up", role: "status", hidden: true });
/** Each token's element, to its [text, probability, runners-up, forced]. */
export const tokenOf = new WeakMap();
let current;

const visible = (text) =>
  text.replaceAll("\n", "↵").replace(/^ +| +$/g, (spaces) => "␣".repeat(spaces.length)) || "(end)";

function line([text, p], chosen) {
  const bar = el("span", { class: "bar" });
  bar.style.width = `${p * 100}%`;
  return el(
    "div",
    { class: chosen ? "chosen" : "" },
    el("code", {}, visible(text)),
    el("span", { class: "track" }, bar),
    percent(p),
  );
}

export function hideToken() {
  current?.classList.remove("current");
  current = null;
  card.hidden = true;
}

export function showToken(span) {
  hideToken();
  const [text, p, others, forced] = tokenOf.get(span);
  const why = forced
    ? "Forced by a grammar or schema, so not scored."
    : "Not measured: the server gave no probability for this text.";
  fill(card, p == null ? why : [line([text, p], true), others.map((other) => line(other, false))]);
  (current = span).classList.add("current");
  card.hidden = false;
  const box = span.getClientRects()[0] ?? span.getBoundingClientRect();
  const below = box.bottom + 6 + card.offsetHeight < innerHeight;
  card.style.left = `${Math.max(8, Math.min(box.left, innerWidth - card.offsetWidth - 8))}px`;
  card.style.top = `${below ? box.bottom + 6 : box.top - card.offsetHeight - 6}px`;
}

/** Left and right step through the tokens; with Shift, through those under 60%. */
function step(passage, forward, unsureOnly) {
  const spans = [...passage.querySelectorAll(".token")];
  const here = spans.indexOf(current);
  const onward = forward ? spans.slice(here + 1) : spans.slice(0, Math.max(here, 0)).reverse();
  const next = onward.find((span) => !unsureOnly || span.matches(".p30, .p0"));
  next?.scrollIntoView({ block: "nearest" });
  if (next) showToken(next);
}

export function watchTokens(root) {
  document.body.append(card);
  const point = ({ target }) => (target.closest(".token") ? showToken(target.closest(".token")) : hideToken());
  root.addEventListener("pointermove", (event) => event.target.closest(".token") !== current && point(event));
  root.addEventListener("pointerup", point);
  root.addEventListener("pointerleave", ({ pointerType }) => pointerType === "mouse" && hideToken());
  root.addEventListener("scroll", () =>
    root.querySelector(".tokens:focus-visible") && current ? showToken(current) : hideToken(),
  );
  root.addEventListener("focusout", hideToken);
  root.addEventListener(
    "focusin",
    ({ target }) => target.matches(".tokens:focus-visible") && step(target, true, false),
  );
  root.addEventListener("keydown", (event) => {
    if (!event.target.matches(".tokens") || !["ArrowLeft", "ArrowRight"].includes(event.key) || event.altKey) return;
    event.preventDefault();
    step(event.target, event.key === "ArrowRight", event.shiftKey);
  });
}
