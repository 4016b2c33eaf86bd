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
const RISK_FLAGS = ["low_confidence", "overconfident", "guessed"];
export const RATINGS = { good: "Good", bad: "Bad" };
export const BEING_READ =
  "The model saw its own thinking or answer. A model that knows it is being read writes differently.";

export const tag = (text, kind = "", title = "") => text && el("span", { class: `tag ${kind}`, title: title || null }, text);

export const originName = (origin) => (Object.hasOwn(ORIGINS, origin) ? ORIGINS[origin] : origin.replaceAll("_", " "));

export const receiptName = (receipt) => RECEIPTS[receipt][0];

export const ratingTag = ({ rating }) => tag(RATINGS[rating], rating);

export const stands = (flag) => flag.severity === "warning" && !flag.dismissed;

/** A high risk is shown beside these, and would only be repeated by its own warning. */
export function flagTags(flags, level = null) {
  const shown = flags.filter((flag) => stands(flag) && !(level === "high" && RISK_FLAGS.includes(flag.code)));
  return [...new Set(shown.map((flag) => flag.label || flag.code))].map((label) => tag(label, "warning"));
}

export const RISK_TAGS = { low: "", medium: "warning", high: "bad" };

export function riskWords({ risk_level: level, risk_words: words, risk_reason: reason, fact_confidence: weakest }) {
  if (level === "low") return el("span", { class: "quiet", title: reason }, words);
  if (level) return tag(words, RISK_TAGS[level], reason);
  // Older records have no risk, and their weakest fact is the nearest thing.
  return weakest != null && weakest < UNSURE && el("span", { class: "amber" }, `a fact at ${percent(weakest)}`);
}

export const stateTags = (turn) => [
  tag(STATUSES[turn.status]),
  turn.origin !== "client" && tag(originName(turn.origin)),
  turn.introspected && tag("Looked at itself", "notable", BEING_READ),
  turn.receipt && tag(...RECEIPTS[turn.receipt]),
  tag(turn.received?.label, "warning", turn.received?.shortfall),
  turn.kind === "background" && tag("background"),
  turn.shortened && tag("shortened: the record holds only the start"),
  tag(turn.label),
];
