// The top of a turn: when and by whom, its common buttons, and a menu with the others.

import { linkTo } from "../../../lib/address.js";
import { el, refill } from "../../../lib/dom.js";
import { dayAndTime, metaText, seconds } from "../../../lib/format.js";
import { RATINGS, stateTags, tag } from "../../../lib/tags.js";
import { asText, copy } from "../actions.js";
import { remove } from "../deleting.js";
import { menu } from "../menu.js";
import { compareLink } from "./traces.js";

export const head = el("header");
const others = el("div");
// Made once, so that it stays open while a running turn is redrawn.
const more = menu(el("summary", { class: "button", "data-key": "more" }, "More"), others);

function otherActions(turn) {
  const lab = (text, path, rest = "") => el("a", { href: `/lab/${path}?turn=${encodeURIComponent(turn.id)}${rest}` }, text);
  return [
    !turn.parent_id && el("a", linkTo({ thread: turn.conversation }), "Read as a chat"),
    el("span", { class: "eyebrow" }, "In the lab"),
    lab("Scope", ""),
    turn.answer.trim() && [lab("Check claims", "claims/", "&start=1"), lab("Reflect", "reflect/")],
    el("hr"),
    el("button", { type: "button", class: "danger", onclick: () => remove(turn) }, "Delete…"),
  ];
}

function whereItBelongs({ parent_id: parent, conversation, place: [number, size] }) {
  if (parent) return el("a", linkTo({ turn: parent }), "Parent turn");
  return size > 1 && el("a", linkTo({ thread: conversation }), number ? `Turn ${number} of ${size}` : "Its conversation");
}

export function drawHead(turn, { toggleStar, rate }) {
  const waited = turn.received.waited_s;
  const facts = [dayAndTime(turn.started_at), turn.agent, turn.model, waited != null && seconds(waited)];
  const toggle = (key, text, isOn, onclick) => el("button", { "data-key": key, "aria-pressed": isOn, onclick }, text);
  refill(others, otherActions(turn));
  refill(
    head,
    el(
      "div",
      { class: "row about" },
      el("span", { class: "quiet", title: turn.model_file }, facts.filter(Boolean).join(" · ")),
      whereItBelongs(turn),
      compareLink(turn),
      stateTags(turn),
      Object.entries(turn.meta).map((entry) => tag(metaText(entry))),
    ),
    el(
      "div",
      { class: "row buttons" },
      el("a", { class: "button back", ...linkTo({ turn: "" }) }, "← List"),
      toggle("star", turn.starred ? "★ Starred" : "☆ Star", turn.starred, toggleStar),
      Object.entries(RATINGS).map(([rating, text]) => toggle(rating, text, turn.rating === rating, () => rate(rating))),
      el("button", { "data-key": "copy", "aria-label": "Copy as text", onclick: () => copy(asText(turn)) }, "Copy"),
      more,
    ),
  );
}
