// Two turns side by side, with what only one of them said or thought.

import { el } from "../../lib/dom.js";
import { seconds } from "../../lib/format.js";
import { wrapRanges } from "../../lib/marks.js";
import { api } from "../../lib/requests.js";
import { riskWords, tag } from "../../lib/tags.js";

const VERDICTS = {
  same: ["The answers agree", "notable"],
  different: ["The answers disagree", "warning"],
  unclear: ["Unclear whether they agree", ""],
};
const STEP_VERDICTS = { same: "The same step", different: "Different steps", unclear: "Unclear whether the steps agree" };
const WORD = /[\p{L}\p{N}]+/gu;

export const quiet = (...text) => el("p", { class: "quiet" }, text);
const part = (title, body) => el("div", {}, el("h3", { class: "eyebrow" }, title), body);

const toolCall = ({ name, arguments: given, result }) =>
  el("div", { class: "call" }, el("pre", {}, el("strong", {}, name), ` ${given}`), result != null && el("pre", { class: "quiet" }, `→ ${result}`));

/** What a side said, and the tools that it asked for. */
export function reply({ html, calls }) {
  const answer = el("div", { class: "markdown answer", dir: "auto" });
  answer.innerHTML = html; // made by the server, with raw HTML and images off
  return el("div", {}, html || calls.length ? answer : quiet("There is no answer."), calls.map(toolCall));
}

/** The question, and in a tool loop the steps that both sides were shown. */
export const question = ({ prompt, round, earlier_steps: steps }) => [
  el("p", { class: "verbatim prompt", dir: "auto", tabindex: 0 }, prompt.trim() || "(no text)"),
  round > 0 && el("details", { class: "earlier" }, el("summary", {}, `Step ${round + 1} of a tool loop: what led up to it`), steps.map(toolCall)),
];

/** Rendering drops Markdown's signs, so a stretch is found again by its words. */
function mark(node, stretches, name) {
  const shown = [...node.textContent.matchAll(WORD)];
  const ranges = [];
  let from = 0;
  for (const { text } of stretches) {
    const words = text.replace(/^\s*\d+[.)] |\]\([^)\s]*\)/g, " ").match(WORD) ?? [];
    const at = shown.findIndex((_, start) => start >= from && words.every((word, step) => shown[start + step]?.[0] === word));
    if (at < 0 || !words.length) continue;
    from = at + words.length;
    ranges.push({ start: shown[at].index, end: shown[from - 1].index + shown[from - 1][0].length, wrapper: () => el(name) });
  }
  wrapRanges(node, ranges);
}

function markedReply(side) {
  const node = reply(side);
  mark(node.firstChild, side.sentences, "mark");
  mark(node.firstChild, side.specifics, "b");
  return node;
}

function ownPoints({ raised, reasoning }) {
  if (!raised.length) return quiet(reasoning ? "Nothing found." : "No thinking came with it.");
  const item = ({ kind, text }) => el("li", {}, tag(kind), " ", el("q", { dir: "auto" }, text));
  return el("ul", {}, raised.map(item));
}

function column(letter, side, shown) {
  const about = [side.upstream, side.duration_s != null && seconds(side.duration_s)].filter(Boolean).join(" · ");
  const specifics = [...new Set(side.specifics.map(({ text }) => text))].map((text) => tag(text, "warning"));
  return el(
    "section",
    { class: "card side" },
    el(
      "header",
      {},
      el("h2", {}, `${letter}: ${side.model || "unnamed model"}`),
      el(
        "div",
        { class: "row" },
        about && el("span", { class: "quiet" }, about),
        riskWords(side),
        side.outcome !== "answered" && tag(side.outcome, side.calls.length ? "" : "warning"),
        el("a", { href: `/thoughts/?${new URLSearchParams({ turn: side.id })}` }, "Open the turn"),
      ),
    ),
    part(side.calls.length ? "Step" : "Answer", markedReply(side)),
    shown.specifics && part(`Specifics only in ${letter}`, specifics.length ? el("div", { class: "row" }, specifics) : quiet("None.")),
    shown.thinking && part(`Raised only in ${letter}’s thinking`, ownPoints(side)),
    side.reasoning &&
      el("details", {}, el("summary", {}, "All its thinking"), el("p", { class: "verbatim", dir: "auto" }, side.reasoning)),
  );
}

function pair(compared, tags) {
  const { same_prompt: samePrompt, verdict, a, b } = compared;
  const shown = { specifics: a.specifics.length + b.specifics.length > 0, thinking: Boolean(a.reasoning || b.reasoning) };
  const [words, kind] = VERDICTS[verdict];
  return [
    question(compared),
    el(
      "div",
      { class: "row" },
      tag(a.calls.length + b.calls.length ? STEP_VERDICTS[verdict] : words, kind),
      !samePrompt && tag("B was asked something else", "warning"),
      tags,
      a.sentences.length + b.sentences.length > 0 && el("span", { class: "quiet" }, "The sentences that differ most are marked."),
    ),
    el("div", { class: "sides" }, column("A", a, shown), column("B", b, shown)),
  ];
}

/** `wanted` is the query of /api/compare. */
export function loadPair(wanted, tags = []) {
  const failure = ({ message }) => el("p", { role: "alert" }, `These cannot be compared: ${message}`);
  return api(`/api/compare?${new URLSearchParams(wanted)}&rendered=true`).then((compared) => pair(compared, tags), failure);
}
