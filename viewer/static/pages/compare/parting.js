// How the recorded replies scored under another file of the model, and the places where the two part.

import { el } from "../../lib/dom.js";
import { percent } from "../../lib/format.js";
import { quiet } from "./pair.js";

// Spaces and line ends are what many tokens differ in.
const visible = (text) => text.replaceAll("\n", "↵").replaceAll("\t", "⇥");

function choice(letter, { text, a_probability: a, b_probability: b }) {
  const shares = [a != null && `${percent(a)} in A`, b != null && `${percent(b)} in B`].filter(Boolean).join(", ");
  const token = text ? el("code", { dir: "auto" }, visible(text).replaceAll(" ", "␣")) : el("i", {}, "the end");
  return el("span", {}, el("b", {}, letter), " ", token, " ", el("span", { class: "quiet" }, shares));
}

function place({ before, a_top: aTop, b_top: bTop, turn }) {
  return el(
    "li",
    {},
    before ? el("p", { class: "verbatim", dir: "auto" }, visible(before), "…") : quiet("At the start of the reply"),
    choice("A", aTop),
    choice("B", bTop),
    el("a", { href: `/thoughts/?${new URLSearchParams({ turn })}` }, "Open the turn"),
  );
}

export function partingSection(parting) {
  if (!parting) return null;
  const notScored = parting.not_scored.map(({ words }) => quiet(words));
  if (!parting.replies) return el("div", { class: "parting" }, notScored);
  return el(
    "section",
    { class: "card parting" },
    el("h2", {}, "Token by token"),
    el("p", {}, parting.words),
    parting.notes.map((note) => quiet(note)),
    notScored,
    parting.places.length > 0 && [
      el("h3", { class: "eyebrow" }, "Where they part most: the text so far, and each file’s top token"),
      el("ul", {}, parting.places.map(place)),
    ],
  );
}
