// The card that shows a token's probability and what the model nearly said. Pointer, tap and keyboard all open it.
// A click pins it, as a form that branches from the token.

import { el, fill, find } from "../../../lib/dom.js";
import { chanceList, forkForm, pickByKey } from "../../../lib/lab/fork.js";
import { startJob } from "../../../lib/lab/jobs.js";

const card = el("div", { id: "runners-up", role: "status", tabindex: -1, hidden: true });
/** Each token's element, to its [text, probability, runners-up, forced, index in the turn]. */
export const tokenOf = new WeakMap();
let current;
let openTurnId;

const isPinned = () => card.classList.contains("pinned");

export function hideToken() {
  const passage = card.contains(document.activeElement) && current?.closest(".tokens");
  if (passage) passage.focus({ preventScroll: true });
  current?.classList.remove("current");
  current = null;
  card.hidden = true;
  card.classList.remove("pinned");
}

function place(span, ...content) {
  hideToken();
  fill(card, content).hidden = false;
  (current = span).classList.add("current");
  const box = span.getClientRects()[0] ?? span.getBoundingClientRect();
  const below = box.bottom + 6 + card.offsetHeight < innerHeight;
  card.style.left = `${Math.max(8, Math.min(box.left, innerWidth - card.offsetWidth - 8))}px`;
  card.style.top = `${below ? box.bottom + 6 : Math.max(8, box.top - card.offsetHeight - 6)}px`;
}

const whyUnscored = (forced) =>
  forced ? "Forced by a grammar or schema, so not scored." : "Not measured: the server gave no probability for this text.";

export function showToken(span) {
  const [text, p, others, forced] = tokenOf.get(span);
  const chances = p == null ? whyUnscored(forced) : chanceList([text, p], others);
  place(span, chances, el("small", { class: "quiet" }, "Click the token to branch from it."));
}

function pin(span) {
  const [text, p, others, forced, index] = tokenOf.get(span);
  const turn = openTurnId();
  const start = async (choice) => {
    const job = await startJob("branch", { turn_id: turn, index, ...choice });
    location.assign(`/lab/?${new URLSearchParams({ turn, at: index, job: job.id })}`);
  };
  place(span, p == null && whyUnscored(forced), forkForm([text, p], others, start));
  card.classList.add("pinned");
}

export function pickRunnerUp(key) {
  if (current && !isPinned()) pin(current);
  if (current) pickByKey(card, key);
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

export function watchTokens(root, turnId) {
  openTurnId = turnId;
  document.body.append(card);
  const point = ({ target }) => (target.closest(".token") ? showToken(target.closest(".token")) : hideToken());
  const release = () => isPinned() || hideToken();
  root.addEventListener("pointermove", (event) => isPinned() || event.target.closest(".token") === current || point(event));
  root.addEventListener("pointerup", point);
  root.addEventListener("click", ({ target }) => {
    // A fact leads to its source instead, and a drag selects text.
    if (target.closest(".token") && !target.closest(".leads") && getSelection()?.isCollapsed) pin(target.closest(".token"));
  });
  addEventListener("pointerdown", ({ target }) => isPinned() && !(target instanceof Node && card.contains(target)) && hideToken());
  root.addEventListener("pointerleave", ({ pointerType }) => pointerType === "mouse" && release());
  root.addEventListener("scroll", () => {
    if (card.contains(document.activeElement)) return;
    if (root.querySelector(".tokens:focus-visible") && current) showToken(current);
    else hideToken();
  });
  root.addEventListener("focusout", release);
  root.addEventListener(
    "focusin",
    ({ target }) => target.matches(".tokens:focus-visible") && !isPinned() && step(target, true, false),
  );
  root.addEventListener("keydown", (event) => {
    if (!event.target.matches(".tokens") || event.altKey) return;
    if (event.key === "Enter" && current) {
      if (!isPinned()) pin(current);
      find("input", '[name="own"]', card).focus();
    } else if (["ArrowLeft", "ArrowRight"].includes(event.key)) step(event.target, event.key === "ArrowRight", event.shiftKey);
    else return;
    event.preventDefault();
  });
}
