// Evidence cards, and the pieces that every view of this page is made of.

import { go } from "../../lib/address.js";
import { el } from "../../lib/dom.js";
import { plural } from "../../lib/format.js";
import { startJob } from "../../lib/lab/jobs.js";

const TONES = {
  good: ["consistent", "agrees", "internally_stable_keep", "passed", "corrected", "accepted"],
  warning: ["mixed", "uncertain_abstain"],
  bad: ["contradicted", "contradicts", "unsupported_retract", "failed"],
};

const WORDS = {
  internally_stable_keep: "keep",
  uncertain_abstain: "mark as unsure",
  unsupported_retract: "withdraw",
  replay: "not corrected",
  model_draft: "the model's own",
  user_prompt: "from the prompt",
  user_quoted_material: "from quoted material",
};

export function tag(word) {
  const tone = Object.keys(TONES).find((name) => TONES[name].includes(word)) ?? "";
  return el("span", { class: `tag ${tone}` }, WORDS[word] ?? word);
}

export const note = (...text) => el("p", { class: "quiet" }, text);

export const followUpWarning = () =>
  el(
    "p",
    { class: "amber follow-up" },
    "This question follows earlier messages, which the blind questions leave out. ",
    "If it leans on them, as “And when?” does, it cannot be checked blind, and a right answer may be contradicted.",
  );

export const passage = (...text) => el("p", { class: "verbatim" }, text);

export const lines = (rows) => el("ul", { class: "plain lines" }, rows.map((row) => el("li", {}, row)));

export const panel = (title, aside, ...body) =>
  el("section", { class: "card" }, el("header", { class: "row" }, el("h3", {}, title), el("span", { class: "row" }, aside)), body);

export const scopeLink = (turn, text = "Open in the scope", b = "") =>
  el("a", { href: `/lab/?${new URLSearchParams({ turn, ...(b ? { b } : {}) })}`, "data-key": `${turn} ${b}` }, text);

function marked({ text, detail }) {
  const at = text.indexOf(detail);
  return at < 0 ? text : [text.slice(0, at), el("mark", {}, detail), text.slice(at + detail.length)];
}

export function evidenceCard({ claim, question, answers, consistency, label, summary }) {
  const score = consistency === null ? "no answer took a side" : `consistency ${consistency.toFixed(2)}`;
  return el(
    "article",
    { class: "evidence" },
    el("div", { class: "row" }, el("h4", {}, claim.detail), tag(label), el("span", { class: "quiet" }, score)),
    passage(marked(claim)),
    el("div", { class: "eyebrow" }, "Asked blind"),
    el("p", { class: "verbatim asked", tabindex: 0 }, question),
    lines(answers.map((answer) => [tag(answer.verdict), scopeLink(answer.turn_id, answer.text || "(no text)")])),
    note(summary),
  );
}

export const evidenceCards = (cards) => el("div", { class: "several" }, cards.map(evidenceCard));

function retractOffer({ turn_id, params: { samples, most, model } }) {
  const onclick = async () => go({ job: (await startJob("retract", { turn_id, samples, most, model })).id }, { afresh: true });
  const button = el("button", { type: "button", "data-key": "retract", onclick }, "Retract");
  return el("p", { class: "row" }, button, el("span", { class: "quiet" }, "Has the model rewrite the answer without what it could not repeat."));
}

export function claimsView(job) {
  const { state, turn_id, status } = job;
  if (!state.claims) return [];
  const total = state.claims.length + state.unchecked;
  const progress = el("span", { class: "quiet" }, `${state.cards.length} of ${plural(total, "claim")} checked`);
  return [
    state.is_follow_up && followUpWarning(),
    panel("The answer", scopeLink(turn_id), passage(state.answer.trim())),
    total
      ? panel("Evidence", progress, evidenceCards(state.cards), status === "done" && retractOffer(job))
      : panel("Evidence", null, note("The answer has no claim of the model's own that can be checked.")),
  ];
}
