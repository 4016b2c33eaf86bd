// The small labels that the list, a turn and a thread share.

import { el } from "./dom.js";
import { percent } from "./format.js";
import { UNSURE } from "./shading.js";

const STATUSES = {
  awaiting_tools: "waiting for tools",
  cancelled: "stopped",
  interrupted: "interrupted",
  error: "error",
};

const ORIGINS = { self_check: "self-check", import: "imported", compare: "comparison" };
const RECEIPTS = {
  tainted: ["Tainted", "warning", "It came without reasoning, and nobody has approved it."],
  pending: ["Awaits approval", "warning", "It came without reasoning, and is held until a person decides."],
  approved: ["Approved", "", "A person approved this reply."],
  rejected: ["Rejected", "bad", "A person rejected this reply."],
};
export const RATINGS = { good: "Good", bad: "Bad" };
export const BEING_READ =
  "The model saw its own thinking or answer. A model that knows it is being read writes differently.";

export const tag = (text, kind = "", title = "") => text && el("span", { class: `tag ${kind}`, title: title || null }, text);

export const receiptName = (receipt) => RECEIPTS[receipt][0];

export const ratingTag = ({ rating }) => tag(RATINGS[rating], rating);

export const stands = (flag) => flag.severity === "warning" && !flag.dismissed;

export const flagTags = (flags) =>
  [...new Set(flags.filter(stands).map((flag) => flag.label || flag.code))].map((label) => tag(label, "warning"));

/** How sure the wording of an agent's report was says nothing about its work, so that is left out. */
export const sureness = ({ confidence, kind, summary }) =>
  confidence != null &&
  kind !== "agent" &&
  !summary &&
  el("span", { class: confidence < UNSURE ? "amber" : "quiet" }, `${percent(confidence)} sure`);

export const weakFact = ({ fact_confidence: weakest }) =>
  weakest != null && weakest < UNSURE && el("span", { class: "amber" }, `a fact at ${percent(weakest)}`);

export const stateTags = (turn) => [
  tag(STATUSES[turn.status]),
  turn.origin !== "client" && tag(Object.hasOwn(ORIGINS, turn.origin) ? ORIGINS[turn.origin] : turn.origin),
  turn.introspected && tag("Looked at itself", "notable", BEING_READ),
  turn.receipt && tag(...RECEIPTS[turn.receipt]),
  tag(turn.received?.label, "warning", turn.received?.shortfall),
  turn.kind === "background" && tag("background"),
  turn.shortened && tag("shortened: the record holds only the start"),
  tag(turn.label),
];
