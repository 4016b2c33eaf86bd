// Each round, headed by what it went on to do. Many rounds fold into an outline.

import { el, fill } from "../../../lib/dom.js";
import { count, percent, seconds } from "../../../lib/format.js";
import { flagTags, tag } from "../../../lib/tags.js";
import { passage } from "./passage.js";

const MOST_UNFOLDED = 4;
const NEAR_THE_LIMIT = 0.6;

/** A `details` that is filled when it is first opened. Its `unfold()` does that at once. */
export function foldable(attributes, summary, content) {
  const inside = el("div", { class: "inside" });
  const unfold = () => {
    node.open = true;
    if (!inside.hasChildNodes()) fill(inside, content());
  };
  const node = Object.assign(el("details", attributes, el("summary", {}, summary), inside), { unfold });
  node.addEventListener("toggle", () => node.open && node.unfold());
  if (node.open) node.unfold();
  return node;
}

function thinkingLength({ thinking_tokens: tokens, token_limit: limit, reasoning }) {
  if (!reasoning.trim()) return null;
  if (!tokens) return el("span", { class: "quiet" }, `${count(reasoning.length)} characters of thinking`);
  if (!limit) return el("span", { class: "quiet" }, `${count(tokens)} thinking tokens`);
  const text = `thinking took ${count(tokens)} of the ${count(limit)} tokens allowed (${percent(tokens / limit)})`;
  return el("span", { class: tokens / limit > NEAR_THE_LIMIT ? "amber" : "quiet" }, text);
}

function call({ name, arguments: given, result, error, proxied, rescued }, index, remark) {
  return el(
    "div",
    { class: "call", "data-call": index },
    el("pre", {}, el("b", {}, name), `(${given})`),
    (proxied || rescued || remark) &&
      el("div", { class: "row" }, proxied && tag("answered by thinktap"), rescued && tag("written as text"), tag(remark, "notable")),
    error && el("pre", { class: "failed" }, `→ ${error}`),
    result != null && foldable({}, "Result", () => el("pre", {}, result)),
  );
}

function firstAnswer({ turn: { first_answer: first }, reveal }, number) {
  if (first?.round !== number) return null;
  const show = el("button", { class: "link", onclick: () => reveal({ ...first, part: "thinking" }) }, "Go there");
  const share = percent(first.share_after);
  return el("p", { class: "quiet" }, `${share} of the thinking came after “${first.text}” first appeared. `, show);
}

export function roundBody(view, number) {
  const round = view.turn.rounds[number];
  return [
    firstAnswer(view, number),
    round.reasoning.trim()
      ? el("div", { class: "thinking" }, passage(view, number, "thinking"))
      : el("p", { class: "quiet" }, "No thinking came with this round."),
    round.answer.trim() &&
      number !== view.answerRound && [el("h3", { class: "eyebrow" }, "Said"), passage(view, number, "answer")],
    round.tool_calls.map((each, index) => call(each, index, round.call_remarks?.[index])),
    round.error && el("pre", { class: "call failed" }, round.error),
  ];
}

export function roundSections(view) {
  const { rounds, flags } = view.turn;
  const [first] = rounds;
  const isUnthought = rounds.length === 1 && !first.reasoning.trim();
  if (isUnthought && !first.tool_calls.length && !first.error)
    return el("p", { class: "legend quiet unthought" }, "No thinking came with this reply.");
  const sections = rounds.map((round, number) => {
    const own = flags.filter((flag) => flag.round === number);
    const heading = [
      el(
        "span",
        { class: "outcome" },
        rounds.length > 1 ? `Round ${number + 1}, then ` : isUnthought ? "It " : "Thought, then ",
        el("b", {}, round.outcome),
      ),
      rounds.length > 1 && [
        flagTags(own),
        [...new Set(own.filter((flag) => flag.severity === "note").map(({ label }) => label))].map((label) =>
          tag(label),
        ),
      ],
      el(
        "small",
        {},
        thinkingLength(round),
        round.duration_s != null && el("span", { class: "quiet" }, seconds(round.duration_s)),
      ),
    ];
    const open = view.unfolded?.[number] ?? rounds.length <= MOST_UNFOLDED;
    return foldable({ class: "round", "data-round": number, open }, heading, () => roundBody(view, number));
  });
  const unfoldAll = el(
    "button",
    { class: "link", onclick: () => sections.forEach((section) => section.unfold()) },
    "Unfold all",
  );
  const title = rounds.length > 1 ? `${rounds.length} rounds` : isUnthought ? "What happened" : "Thinking";
  return el(
    "section",
    {},
    el("div", { class: "title" }, el("h2", { class: "eyebrow" }, title), rounds.length > MOST_UNFOLDED && unfoldAll),
    sections,
  );
}
