// Two turns side by side, with what only one of them said or thought.

import { param, query } from "../../lib/address.js";
import { byId, el, fill } from "../../lib/dom.js";
import { seconds } from "../../lib/format.js";
import { unitsBefore, wrapRanges } from "../../lib/marks.js";
import { api } from "../../lib/requests.js";
import { mountShell } from "../../lib/shell.js";
import { riskWords, tag } from "../../lib/tags.js";

const VERDICTS = {
  same: ["The answers agree", "notable"],
  different: ["The answers disagree", "warning"],
  unclear: ["Unclear whether they agree", ""],
};
const root = byId("pair");
const quiet = (...text) => el("p", { class: "quiet" }, text);
const part = (title, body) => el("div", {}, el("h3", { class: "eyebrow" }, title), body);

function markedAnswer({ answer, sentences, specifics }) {
  if (!answer.trim()) return quiet("There is no answer.");
  const node = el("p", { class: "verbatim answer", dir: "auto" }, answer.trim());
  const blank = answer.length - answer.trimStart().length;
  const place = (offset) => Math.max(0, unitsBefore(answer, offset) - blank);
  const wrap = (stretches, name) =>
    wrapRanges(
      node,
      stretches.map(({ start, end }) => ({ start: place(start), end: place(end), wrapper: () => el(name) })),
    );
  wrap(sentences, "mark");
  wrap(specifics, "b");
  return node;
}

function ownPoints({ raised, reasoning }) {
  if (!raised.length) return quiet(reasoning ? "Nothing found." : "No thinking came with it.");
  const item = ({ kind, text }) => el("li", {}, tag(kind), " ", el("q", { dir: "auto" }, text));
  return el("ul", {}, raised.map(item));
}

function column(letter, side) {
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
        side.outcome !== "answered" && tag(side.outcome, "warning"),
        el("a", { href: `/thoughts/?${new URLSearchParams({ turn: side.id })}` }, "Open the turn"),
      ),
    ),
    part("Answer", markedAnswer(side)),
    part(`Specifics only in ${letter}`, specifics.length ? el("div", { class: "row" }, specifics) : quiet("None.")),
    part(`Raised only in ${letter}’s thinking`, ownPoints(side)),
    side.reasoning &&
      el("details", {}, el("summary", {}, "All its thinking"), el("p", { class: "verbatim", dir: "auto" }, side.reasoning)),
  );
}

function pair({ prompt, same_prompt: samePrompt, verdict, a, b }) {
  const isMarked = a.sentences.length + b.sentences.length > 0;
  return [
    el("p", { class: "verbatim prompt", dir: "auto", tabindex: 0 }, prompt.trim() || "(no text)"),
    el(
      "div",
      { class: "row" },
      tag(...VERDICTS[verdict]),
      !samePrompt && tag("B was asked something else", "warning"),
      isMarked && el("span", { class: "quiet" }, "The sentences that differ most are marked."),
    ),
    el("div", { class: "sides" }, column("A", a), column("B", b)),
  ];
}

mountShell();
if (param("a") && param("b")) {
  const failure = ({ message }) => el("p", { role: "alert" }, `These cannot be compared: ${message}`);
  fill(root, await api(`/api/compare?${query()}`).then(pair, failure));
} else {
  fill(root, quiet("Make a pair with ", el("code", {}, "thinktap compare PROMPT --model A --model B"), "."));
}
