// What thinktap did for a turn: each outcome in words, and its sub-requests' answers beside the first answer.

import { linkTo } from "../../../lib/address.js";
import { el, fill } from "../../../lib/dom.js";
import { plural, seconds } from "../../../lib/format.js";
import { api } from "../../../lib/requests.js";
import { flagTags, riskWords, tag } from "../../../lib/tags.js";

const KINDS = {
  vote: "Vote",
  rethink: "Rethink",
  follow_through: "Follow-through",
  verify_claims: "Sent back",
  check: "Check",
  hedge: "Hedge",
  warn: "Warning",
  recall: "Recall",
  self_check: "Self-check",
  replacement: "Replacement",
  tools: "Tool round",
  wind_up: "Thinking ended",
};
const OUTCOMES = {
  held: "confirmed",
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
const TRY_WORDS = 16;

function assistWords({ kind, outcome, winner }, isUnsent) {
  if (isUnsent) return `${KINDS[kind]}: would have ${OUTCOMES[outcome]}`;
  if (kind === "hedge") return "Hedged";
  if (kind === "warn") return "Warned in the chat";
  if (kind === "stop_loops") return "Told of its loop";
  if (kind === "stabilize") return "Stabilized";
  if (outcome === "ended") return "Ended early";
  if (kind === "rescue") return "Call rescued";
  if (kind === "no_tools") return "Sent without tools";
  if (kind === "tools" && ["answered", "tool"].includes(outcome)) return "thinktap's tools";
  if (outcome === "given") return "Recalled its conclusions";
  if (outcome === "approved") return winner ? "Replacement approved" : "First reply approved";
  if (outcome === "rejected") return "No reply approved";
  if (kind === "replacement" && outcome === "timed_out") return "No decision in time";
  return `${KINDS[kind]}: ${OUTCOMES[outcome]}`;
}

const assistTag = (assist, isUnsent) =>
  tag(assistWords(assist, isUnsent), NOTABLE.includes(assist.outcome) ? "notable" : "");

const eachAssist = ({ assists, received }, draw) =>
  assists.map((assist, position) => draw(assist, received.unsent.includes(position)));

export const assistTags = (turn) => eachAssist(turn, assistTag);

function outcomeLine(assist, isUnsent) {
  const cost = assist.tokens > 0 && `${plural(assist.tokens, "extra token")}, ${seconds(assist.seconds)}`;
  const summary = assist.summary.replace(/^(?!thinktap)./, (first) => first.toUpperCase());
  const words = [summary && `${summary}.`, isUnsent && "The client did not get this."].filter(Boolean).join(" ");
  return el("p", { class: "row" }, assistTag(assist, isUnsent), words, el("small", { class: "quiet" }, cost));
}

/** A try at one fact goes on from the first reply for a few tokens, so its end is all that is new. */
function endOfTry({ origin, rounds: [round] }) {
  if (origin !== "vote" || !round?.settings.continue_final_message || round.finish_reason !== "length") return "";
  const words = (round.answer.trim() || round.reasoning.trim()).split(" ");
  return `${words.length > TRY_WORDS ? "… " : ""}${words.slice(-TRY_WORDS).join(" ")} …`;
}

function card(title, turn, won, tried = "") {
  const said = tried || turn.answer.trim() || (turn.call_count ? "(a tool call)" : "(no answer)");
  const marks = tried ? tag("Only the fact was asked for") : [riskWords(turn), flagTags(turn.flags, turn.risk_level)];
  return el(
    "div",
    { class: won ? "subrequest won" : "subrequest" },
    el("div", { class: "row eyebrow" }, title, won && tag("winner", "notable")),
    el("p", { class: "verbatim", dir: "auto" }, said),
    el("small", { class: "row" }, marks),
  );
}

async function sideBySide(turn) {
  const subrequests = turn.children.filter((child) => child.origin in KINDS);
  const whole = ({ id }) => api(`/api/turns/${encodeURIComponent(id)}?tokens=false&context=false`);
  const wholes = await Promise.all(subrequests.map(whole));
  const winners = turn.assists.map((assist) => assist.winner);
  const link = (child, index) => el("a", linkTo({ turn: child.id }), `${KINDS[child.origin]} ${index + 1}`);
  const cards = subrequests.map((child, index) =>
    card(link(child, index), { ...child, answer: wholes[index].answer }, winners.includes(child.id), endOfTry(wholes[index])),
  );
  return subrequests.length ? [card("First answer", { ...turn, answer: turn.rounds[0].answer }), cards] : [];
}

export function subrequestsSection(turn) {
  if (!turn.assists.length) return null;
  const subrequests = el("div", { class: "subrequests" });
  sideBySide(turn).then((cards) => fill(subrequests, cards));
  const only = (...kinds) => turn.assists.every(({ kind }) => kinds.includes(kind));
  const title = only("recall", "stabilize") ? "Before the turn" : only("recall", "stabilize", "wind_up") ? "During the reply" : "Assist";
  return el("section", {}, el("h2", { class: "eyebrow" }, title), eachAssist(turn, outcomeLine), subrequests);
}
