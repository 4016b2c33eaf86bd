// A turn's flags and facts, each of which leads to its place in the text.

import { el } from "../../../lib/dom.js";
import { flagParts } from "../../../lib/flags.js";
import { UNSURE } from "../../../lib/shading.js";
import { factWords, sourceWords } from "./passage.js";

const MOST_FACTS = 24;

function flagItem(view, flag, index) {
  const state = flag.dismissed ? "dismissed" : flag.severity;
  const call = flag.part === "tool_call" ? flag.start : 0;
  const step = view.turn.summary?.steps.find((each) => each.round === flag.round && each.call === call);
  const place = view.turn.summary ? step && `step ${step.number}` : view.turn.rounds.length > 1 && `round ${flag.round + 1}`;
  return el(
    "li",
    { class: state },
    el(
      "button",
      { class: "finding", "data-key": `flag${index}`, title: "Show the evidence", onclick: () => view.reveal(flag) },
      flagParts(flag, view.turn.explanations[index], place),
    ),
    el(
      "button",
      {
        class: "link",
        "data-key": `dismiss${index}`,
        title: !flag.dismissed && "This flag is unfair",
        onclick: () => view.dismiss(index, !flag.dismissed),
      },
      flag.dismissed ? "Restore" : "Dismiss",
    ),
  );
}

export function flagItems(view) {
  return view.turn.flags.map((flag, index) => flagItem(view, flag, index));
}

export function factButtons(view) {
  const { specifics, names, risk_level: level } = view.turn;
  // The risk gives a figure of its own for the fact, which is worked out another way.
  const words = (fact) => (level ? sourceWords(fact) || "show where" : factWords(fact));
  const unsureNames = names.filter((name) => name.first && name.probability < UNSURE);
  const distinct = new Map(
    [...specifics, ...unsureNames]
      .filter(factWords)
      .toReversed()
      .map((fact) => [fact.text, fact]),
  );
  const facts = [...distinct.values()].sort(
    (a, b) => Number(a.verdict === "backed") - Number(b.verdict === "backed") || a.start - b.start,
  );
  const button = (fact) =>
    el(
      "button",
      { class: `chip ${fact.verdict ?? ""}`, onclick: () => view.followFact(fact) },
      el("span", { "data-verdict": fact.verdict }, fact.text),
      el("small", {}, words(fact)),
    );
  const more = facts.length > MOST_FACTS && el("small", { class: "quiet" }, `and ${facts.length - MOST_FACTS} more`);
  return (
    facts.length > 0 &&
    el(
      "div",
      { class: "row fact-list", role: "group", "aria-label": "Facts in the answer" },
      facts.slice(0, MOST_FACTS).map(button),
      more,
    )
  );
}
