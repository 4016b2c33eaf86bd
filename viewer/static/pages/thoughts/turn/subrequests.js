// What thinktap did for a turn: each outcome in words, and the looks beside the first answer.

import { api, el, fill } from "../../../lib/dom.js";
import { plural, seconds } from "../../../lib/format.js";
import { linkTo } from "../address.js";
import { flagTags, sureness, tag, weakFact } from "../../../lib/tags.js";

const KINDS = {
  vote: "Vote",
  rethink: "Rethink",
  follow_through: "Follow-through",
  check: "Check",
  hedge: "Hedge",
  recall: "Recall",
  self_check: "Self-check",
  replacement: "Replacement",
  tools: "Tool round",
};
const OUTCOMES = {
  held: "held",
  corrected: "corrected",
  unsure: "unsure",
  tool: "called a tool",
  kept: "first answer kept",
  answered: "answered",
  hedged: "hedged",
  failed: "failed",
  timed_out: "out of time",
  yielded: "gave way",
  cancelled: "stopped",
};
const NOTABLE = ["corrected", "unsure"];

function assistWords({ kind, outcome, winner }) {
  if (kind === "hedge") return "Hedged";
  if (kind === "rescue") return "Call rescued";
  if (kind === "no_tools") return "Sent without tools";
  if (kind === "tools" && ["answered", "tool"].includes(outcome)) return "thinktap's tools";
  if (outcome === "given") return "Recalled its conclusions";
  if (outcome === "approved") return winner ? "Replacement approved" : "First reply approved";
  if (outcome === "rejected") return "No reply approved";
  if (kind === "replacement" && outcome === "timed_out") return "No decision in time";
  return `${KINDS[kind]}: ${OUTCOMES[outcome]}`;
}

export const assistTag = (assist) => tag(assistWords(assist), NOTABLE.includes(assist.outcome) ? "notable" : "");

function outcomeLine(assist) {
  const cost = assist.tokens > 0 && `${plural(assist.tokens, "extra token")}, ${seconds(assist.seconds)}`;
  const summary = assist.summary.replace(/^(?!thinktap)./, (first) => first.toUpperCase());
  return el("p", { class: "row" }, assistTag(assist), summary && `${summary}.`, el("small", { class: "quiet" }, cost));
}

function card(title, { answer, call_count: calls, ...turn }, won) {
  const said = answer.trim() || (calls ? "(a tool call)" : "(no answer)");
  return el(
    "div",
    { class: won ? "look won" : "look" },
    el("div", { class: "row eyebrow" }, title, won && tag("winner", "notable")),
    el("p", { class: "verbatim", dir: "auto" }, said),
    el("small", { class: "row" }, sureness(turn), weakFact(turn), flagTags(turn.flags)),
  );
}

async function sideBySide(turn) {
  const looks = turn.children.filter((look) => look.origin in KINDS);
  const whole = ({ id }) => api(`/api/turns/${encodeURIComponent(id)}?tokens=false&context=false`);
  const answers = (await Promise.all(looks.map(whole))).map((look) => look.answer);
  const winners = turn.assists.map((assist) => assist.winner);
  const link = (look, index) => el("a", linkTo({ turn: look.id }), `${KINDS[look.origin]} ${index + 1}`);
  const cards = looks.map((look, index) =>
    card(link(look, index), { ...look, answer: answers[index] }, winners.includes(look.id)),
  );
  return looks.length ? [card("First answer", { ...turn, answer: turn.rounds[0].answer }), cards] : [];
}

export function looksSection(turn) {
  if (!turn.assists.length) return null;
  const looks = el("div", { class: "looks" });
  sideBySide(turn).then((cards) => fill(looks, cards));
  const delivered = turn.delivered != null && [
    el("h3", { class: "eyebrow" }, "What the client got"),
    el("p", { class: "verbatim delivered", dir: "auto" }, turn.delivered.trim() || "(only a tool call)"),
  ];
  const title = turn.assists.every(({ kind }) => kind === "recall") ? "Before the turn" : "Second look";
  return el("section", {}, el("h2", { class: "eyebrow" }, title), turn.assists.map(outcomeLine), looks, delivered);
}
