// A round's thinking or answer: token by token, as plain text, or as Markdown.

import { el } from "../../../lib/dom.js";
import { percent } from "../../../lib/format.js";
import { markTerms, unitsBefore, wrapRanges } from "../../../lib/marks.js";
import { shadeOf } from "../../../lib/shading.js";
import { tokenOf } from "./runners_up.js";

// A long text is cut into blocks, so that the browser lays out only those in view.
const [BLOCK, LONGEST_BLOCK] = [400, 2000];
const SOURCES = { system: "the system prompt", user: "your message", tool: "a tool result", arithmetic: "arithmetic" };
const VERDICTS = { unsourced: "no source", hedged: "no source, hedged", from_memory: "from memory" };

export const textOf = (round, part) => (part === "thinking" ? round.reasoning : round.answer);

export const sourceWords = (fact) => (fact.verdict === "backed" ? `backed by ${SOURCES[fact.source]}` : VERDICTS[fact.verdict]);

export function factWords(fact) {
  const chance =
    fact.first && `${percent(fact.probability)}${fact.first.part === "thinking" ? " in the thinking" : " likely"}`;
  return [sourceWords(fact), chance].filter(Boolean).join(", ");
}

function blankEdge(text) {
  return el("span", { hidden: true }, text);
}

function tokenBlocks(tokens) {
  const blocks = [el("div")];
  const [first, last] = [tokens.findIndex(([text]) => text.trim()), tokens.findLastIndex(([text]) => text.trim())];
  let size = 0;
  tokens.forEach((token, index) => {
    if (index < first || index > last) return blocks[blocks.length - 1].append(blankEdge(token[0]));
    const span = document.createElement("span");
    span.className = `token ${shadeOf(token[1])}`;
    const opening = index === first ? token[0].match(/^\s*/)[0] : "";
    span.textContent = token[0].slice(opening.length);
    if (opening) span.prepend(blankEdge(opening));
    tokenOf.set(span, token);
    blocks[blocks.length - 1].append(span);
    if (++size >= (token[0].endsWith("\n") ? BLOCK : LONGEST_BLOCK)) {
      blocks.push(el("div", { class: "later" }));
      size = 0;
    }
    return null;
  });
  return blocks;
}

function body(round, part, html) {
  const text = textOf(round, part);
  if (html != null) {
    const rendered = el("div", { class: "passage markdown", dir: "auto" });
    rendered.innerHTML = html; // made by the server, with raw HTML and images off
    return rendered;
  }
  if (!round.tokens[part])
    return el("div", { class: "passage verbatim", dir: "auto" }, blankEdge(text.match(/^\s*/)[0]), text.trim());
  const label = `The ${part}, token by token. The left and right arrows step through them.`;
  return el(
    "div",
    { class: "passage verbatim tokens", dir: "auto", tabindex: 0, role: "group", "aria-label": label },
    tokenBlocks(round.tokens[part]),
  );
}

function markFacts(node, text, facts, isRendered, follow) {
  const shownText = isRendered ? node.textContent : text;
  let from = 0;
  const ranges = facts
    .toSorted((a, b) => a.start - b.start)
    .flatMap((fact) => {
      // Rendering moves the offsets, so there each fact is looked for after the one before.
      const start = isRendered ? shownText.indexOf(fact.text, from) : unitsBefore(text, fact.start);
      if (start < from) return [];
      from = start + fact.text.length;
      const attributes = fact.first ? { class: "fact leads", onclick: () => follow(fact) } : { class: "fact" };
      return {
        fact,
        start,
        end: from,
        wrapper: () => el("span", { ...attributes, title: isRendered && factWords(fact) }),
      };
    });
  wrapRanges(node, ranges).forEach((pieces, index) =>
    pieces.at(-1)?.setAttribute("data-verdict", ranges[index].fact.verdict ?? ""),
  );
}

export function passage({ turn, markdown, terms, followFact }, number, part) {
  const round = turn.rounds[number];
  const node = body(round, part, markdown?.[number]?.[part]);
  Object.assign(node.dataset, { round: number, part });
  const facts = [...turn.specifics, ...turn.names].filter((fact) => fact.round === number && factWords(fact));
  if (part === "answer") markFacts(node, round.answer, facts, Boolean(markdown), followFact);
  return markTerms(node, terms);
}
