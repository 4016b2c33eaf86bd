// What the client sent, and what it got where that is not what the model wrote.

import { el, section } from "../../../lib/dom.js";
import { markTerms } from "../../../lib/marks.js";
import { foldable } from "./rounds.js";

const LONG_QUESTION = 700;

export function asked({ turn, terms }) {
  const text = turn.user_text.trim();
  const quote = (shown) => markTerms(el("p", { class: "verbatim question", dir: "auto" }, shown), terms);
  if (text.length <= LONG_QUESTION * 1.5) return quote(text || "(no text)");
  return [quote(`${text.slice(0, LONG_QUESTION)}…`), foldable({}, "The whole message", () => quote(text))];
}

/** Our line, if the client got the answer as it is and then only that. */
export function warningLine({ answer: written, assists, received: { text, shortfall } }) {
  const isWarned = assists.some(({ kind }) => kind === "warn") && !shortfall && text.startsWith(written);
  const added = isWarned ? text.slice(written.length).trim() : "";
  return added.includes("\n") ? "" : added;
}

export function whatTheClientGot({ turn, terms }) {
  const { text, shortfall, is_other: isOther } = turn.received;
  const hadCalls = turn.rounds.some((round) => round.tool_calls.some((call) => !call.proxied));
  const shown = text.trim() || (!shortfall && (hadCalls ? "(only a tool call)" : "(no text)"));
  return (
    isOther &&
    !warningLine(turn) &&
    section(
      "What the client got",
      shown && markTerms(el("p", { class: "verbatim delivered", dir: "auto" }, shown), terms),
      shortfall && el("p", { class: "amber shortfall" }, shortfall),
    )
  );
}
