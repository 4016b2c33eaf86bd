// Whether the answer looks like a guess: the signals of the turn, and those of each claim of a long answer.

import { el } from "../../../lib/dom.js";
import { RISK_TAGS, tag } from "../../../lib/tags.js";
import { foldable } from "./rounds.js";

const CAVEAT = "A model can be wrong with no sign of it.";

function claimItem(view, claim, index) {
  const { first } = view.turn.risk_signals.claims[index];
  return el(
    "li",
    {},
    el(
      "button",
      { class: "finding", "data-key": `claim${index}`, title: "Show it in the answer", onclick: () => view.reveal(claim.spot) },
      tag(claim.words, RISK_TAGS[claim.level]),
      el("span", {}, el("span", { class: "claim", dir: "auto" }, claim.text), el("small", { class: "quiet" }, claim.reason)),
    ),
    first?.part === "thinking" && el("button", { class: "link", onclick: () => view.reveal(first) }, "In the thinking"),
  );
}

function claimLists(view) {
  const items = view.turn.claims.map((claim, index) => ({ claim, index }));
  const list = (some) => el("ul", { class: "flags claims" }, some.map(({ claim, index }) => claimItem(view, claim, index)));
  const { doubted = [], calm = [] } = Object.groupBy(items, ({ claim }) => (claim.level === "low" ? "calm" : "doubted"));
  return [
    doubted.length > 0 && list(doubted),
    calm.length > 0 && foldable({}, `${doubted.length ? "Other claims" : "Claims"} (${calm.length})`, () => list(calm)),
  ];
}

export function riskPanel(view) {
  const { risk_level: level, risk_words: words, risk_reason: reason, risk_signals: signals } = view.turn;
  if (!level) return null;
  const first = signals.claims[0]?.first;
  return [
    el(
      "p",
      { class: `risk ${level}` },
      el("b", {}, `${words[0].toUpperCase()}${words.slice(1)}.`),
      ` ${reason} `,
      level === "low" && `${CAVEAT} `,
      first && el("button", { class: "link", "data-key": "first", onclick: () => view.followFact({ first }) }, "Show where"),
    ),
    claimLists(view),
  ];
}
