// An agent's steps, one line each. A round unfolds to its thinking and its calls.

import { el } from "../../../lib/dom.js";
import { flagTags } from "../../../lib/tags.js";
import { foldable } from "./rounds.js";

const MARKS = { worked: "✓", failed: "✗", unknown: "·" };
const FEW = 12;
const GROUPS = {
  Changes: (step) => step.action === "edit" || step.action === "write",
  Commands: (step) => step.action === "run",
  Failed: (step) => step.outcome === "failed",
};
const groupsOf = (steps) => Object.keys(GROUPS).filter((name) => steps.some(GROUPS[name]));

export const outcomeMark = (outcome) =>
  el("span", { class: `outcome-mark ${outcome}`, role: "img", "aria-label": outcome, title: outcome }, MARKS[outcome]);

const stepLine = (step) =>
  el(
    "span",
    { class: `step ${step.action}`, "data-step": step.number, title: step.line },
    el("span", { class: "number quiet" }, step.number),
    outcomeMark(step.outcome),
    el(
      "span",
      { class: "what" },
      el("b", {}, step.verb),
      " ",
      el("code", {}, step.target),
      step.result && el("span", { class: `detail ${step.outcome}` }, el("span", { class: "unseen" }, ": "), step.result),
    ),
  );

const wordsLine = (text) =>
  el("span", { class: "step words" }, el("span", { class: "number" }), el("span", { class: "what quiet" }, text));

/** The rounds of one of the summary's turns. `body` gives what a round unfolds to. */
export function stepRows(summary, turn, body, unfolded = []) {
  const steps = Map.groupBy(summary.steps.filter((step) => step.turn === turn.id), (step) => step.round);
  const flags = Map.groupBy(summary.findings.filter((flag) => flag.turn === turn.id), (flag) => flag.round);
  const compacted = new Map(summary.context.compactions.map((each) => [each.round - turn.first_round, each.text]));
  return turn.rounds.map((words, number) => {
    const own = steps.get(number) ?? [];
    const attributes = { class: "round", "data-round": number, "data-groups": groupsOf(own).join(" "), open: unfolded[number] };
    const lines = el("span", { class: "lines" }, own.length ? own.map(stepLine) : wordsLine(words));
    return [
      compacted.has(number) && el("p", { class: "compacted quiet" }, compacted.get(number)),
      foldable(attributes, [lines, flagTags(flags.get(number) ?? [])], () => body(number)),
    ];
  });
}

/** Buttons that narrow a long list to one group of steps. The choice is the `data-only` of `list`. */
export function stepFilter({ steps }, list) {
  const choose = (name) => {
    list.dataset.only = name;
    buttons.forEach((button) => button.setAttribute("aria-pressed", String(button.value === name)));
  };
  const buttons = ["All", ...groupsOf(steps)].map((name) =>
    el(
      "button",
      { value: name, onclick: () => choose(name) },
      name,
      name !== "All" && ` ${steps.filter(GROUPS[name]).length}`,
    ),
  );
  choose(list.dataset.only ?? "All");
  return steps.length > FEW && el("div", { class: "row step-filter", role: "group", "aria-label": "Show" }, buttons);
}

export const showAllSteps = (list) => list.querySelector('.step-filter [value="All"]')?.click();

export function showStep(list, number) {
  showAllSteps(list);
  list.querySelector(".step.evidence")?.classList.remove("evidence");
  const step = list.querySelector(`[data-step="${number}"]`);
  step.closest(".round").unfold();
  step.classList.add("evidence");
  step.closest("summary").focus({ preventScroll: true });
  step.scrollIntoView({ block: "center" });
}
