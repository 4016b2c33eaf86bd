// The small labels that the list, a turn and a thread share.

import { el } from "../dom.js";
import { percent } from "../format.js";

const UNSURE = 0.6;
const STATUSES = {
  awaiting_tools: "waiting for tools",
  cancelled: "stopped",
  interrupted: "interrupted",
  error: "error",
};

export const tag = (text, kind = "") => text && el("span", { class: `tag ${kind}` }, text);

export const stands = (flag) => flag.severity === "warning" && !flag.dismissed;

export const flagTags = (flags) =>
  [...new Set(flags.filter(stands).map((flag) => flag.label || flag.code))].map((label) => tag(label, "warning"));

export const sureness = ({ confidence }) =>
  confidence != null && el("span", { class: confidence < UNSURE ? "amber" : "quiet" }, `${percent(confidence)} sure`);

export const weakFact = ({ fact_confidence: weakest }) =>
  weakest != null && weakest < UNSURE && el("span", { class: "amber" }, `a fact at ${percent(weakest)}`);

export const stateTags = (turn) => [
  tag(STATUSES[turn.status]),
  turn.origin !== "client" && tag(turn.origin),
  turn.kind === "background" && tag("background"),
  turn.shortened && tag("shortened: the record holds only the start"),
  tag(turn.label),
];
