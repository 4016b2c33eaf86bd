// The two runs of live branching, and what was tried between them.

import { el } from "../../lib/dom.js";
import { evidenceCard, note, panel, passage, scopeLink, tag } from "./cards.js";

const CONTEXT = 160;
// By job, what the second run last streamed. It stays in view while a claim is checked.
const streamed = new Map();

const instability = ({ mean_risk }) =>
  el("span", { class: "quiet" }, mean_risk == null ? "instability not measured" : `mean instability ${mean_risk.toFixed(2)}`);

function runPanel(title, run, arriving) {
  const text = arriving ? arriving.text : run?.text;
  const aside = run && !arriving && [run.label && tag(run.label), instability(run), scopeLink(run.turn_id)];
  const isReplay = run?.label === "replay" && !arriving;
  return panel(
    title,
    aside,
    text == null ? note("Not finished yet.") : passage(text.trim()),
    isReplay && note("No alternative was accepted, so the second run is no correction."),
  );
}

const candidate = (name, run, accepted) =>
  el(
    "article",
    { class: accepted ? "candidate accepted" : "candidate" },
    el("div", { class: "row" }, el("h4", {}, name), accepted && tag("accepted"), instability(run), scopeLink(run.turn_id, "Open")),
    passage(run.text),
    run.card ? evidenceCard(run.card) : note("No claim was checked."),
  );

function intervention({ index, before, original, candidates, accepted, why }) {
  const others = candidates.map((run, number) => candidate(`Alternative ${number + 1}`, run, number === accepted));
  return panel(
    `Back to token ${index}`,
    tag(accepted === null ? "nothing accepted" : "accepted"),
    el("p", {}, why),
    before && el("p", { class: "verbatim asked", tabindex: 0 }, before.length > CONTEXT && "…", before.slice(-CONTEXT)),
    el("div", { class: "several" }, candidate("Original", original, false), others),
  );
}

export function liveView({ id, state, arriving }) {
  const { baseline, second, streaming, interventions = [] } = state;
  if (streaming === "second" && arriving?.text) streamed.set(id, arriving);
  return [
    el(
      "div",
      { class: "pair" },
      runPanel("Baseline", baseline, streaming === "baseline" && arriving),
      runPanel("Second run", second, !second && streamed.get(id)),
    ),
    note(
      "Instability is how much the decoder wavered, and says nothing of what is true. ",
      baseline && second && scopeLink(baseline.turn_id, "Diff the two runs", second.turn_id),
    ),
    interventions.map(intervention),
  ];
}
