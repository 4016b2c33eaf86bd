// Instability, its reasons and a run's name, in plain words.

import { el } from "../../lib/dom.js";
import { plural } from "../../lib/format.js";
import { visible } from "../../lib/lab/fork.js";

const REASONS = {
  unlikely_choice: "an unlikely choice",
  high_uncertainty: "many options",
  weak_choice_gap: "a close second",
  uncertainty_jump: "rising uncertainty",
  repetition_pressure: "repetition",
  several_signals: "several signals at once",
  velocity_spike: "the meaning moved quickly",
  entropy_slope_spike: "uncertainty changed sharply",
};

export const figure = (value) => (value == null ? "not measured" : value.toFixed(2));
export const because = (reasons) => reasons.map((name) => REASONS[name] ?? name.replaceAll("_", " ")).join(", ");
export const quoted = (text) => el("code", { class: "piece" }, visible(text));

export const isMeasured = (run) => run.tokens.some((token) => token.prob != null || token.entropy != null);

/** Without probabilities, a "token" may be a whole stretch of text. */
export const sizeOf = (run) => plural(run.tokens.length, isMeasured(run) ? "token" : "piece");

export function levelOf(risk, { analysis: { thresholds } }) {
  if (risk == null) return { name: "Not measured", kind: "unknown" };
  if (risk >= thresholds.alert) return { name: "Unsteady", kind: "high" };
  return risk >= thresholds.medium ? { name: "Wavering", kind: "medium" } : { name: "Steady", kind: "low" };
}

export function instabilityTag(risk, run) {
  const { name, kind } = levelOf(risk, run);
  return el("span", { class: `tag risk ${kind}` }, name, risk != null && ` · ${figure(risk)}`);
}

export function branchWords({ fork_index: at, chosen_alt_token: token, unchanged }) {
  return unchanged ? [`Unchanged rerun from token ${at}`] : [quoted(token?.token_text ?? ""), ` at token ${at}`];
}

export const approximateTag = (branch) => branch?.approximate && el("span", { class: "tag warning" }, "approximate");
