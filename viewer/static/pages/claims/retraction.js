// Each step of a retraction.

import { el } from "../../lib/dom.js";
import { seconds } from "../../lib/format.js";
import { evidenceCards, followUpWarning, lines, note, panel, passage, scopeLink, tag } from "./cards.js";

const CONTRACTS = {
  contract_satisfied: ["passed", "The final answer obeys the decisions. That does not make it true."],
  contract_failed: ["failed", "The final answer does not obey every decision. The verifier's list below says where."],
  nothing_to_check: [null, "The draft has no commitment that can be checked, so nothing was verified."],
};
// By decision: if the final answer obeys it, and if not.
const WITHDRAWALS = {
  unsupported_retract: ["Withdrawn", "To be withdrawn, but still there"],
  uncertain_abstain: ["Withdrawn or marked as unsure", "To be marked as unsure, but still stated"],
};

const checklist = (checks) => lines(checks.map(({ rule, passed }) => [tag(passed ? "passed" : "failed"), rule]));

function withdrawn({ decisions, checks }) {
  // The verifier's first check is that there is an answer. One for each decision follows.
  const line = ({ claim, decision }, at) =>
    decision in WITHDRAWALS && el("p", { class: "headline" }, `${WITHDRAWALS[decision][checks[at + 1].passed ? 0 : 1]}: `, el("mark", {}, claim.detail));
  const found = decisions.map(line).filter(Boolean);
  return found.length ? found : el("p", { class: "headline" }, "Nothing was withdrawn.");
}

function outcome(state) {
  const { contract, budget, final, attempts } = state;
  const time = `${seconds(budget.seconds)} of ${seconds(budget.most_seconds)}`;
  const spent = note(`Budget: ${budget.calls} of ${budget.most_calls} calls, ${time}. The only evidence is the model's own answers.`);
  if (budget.ran_out) return panel(`Out of ${budget.ran_out}`, null, el("p", {}, "It did not get to the end, so there is no result yet."), spent);
  if (!contract) return panel("No result yet", null, spent);
  const [word, meaning] = CONTRACTS[contract];
  const answer = attempts.length > 0 && [el("div", { class: "eyebrow" }, "The answer now"), el("p", { class: "verbatim rewritten", dir: "auto" }, final.text.trim())];
  return panel("What was withdrawn", word && tag(word), withdrawn(state), answer, el("p", {}, meaning), spent);
}

function commitments({ commitments: all, claims }) {
  const row = ({ origin, detail }) => [
    tag(origin),
    detail,
    !claims.some((claim) => claim.detail === detail) && el("span", { class: "quiet" }, "not checked"),
  ];
  return all.length ? lines(all.map(row)) : note("None found.");
}

function attempt({ turn_id, text, told, checks }, index) {
  const failed = checks.filter((check) => !check.passed).length;
  return el(
    "article",
    { class: "candidate" },
    el("div", { class: "row" }, el("h4", {}, `Attempt ${index + 1}`), tag(failed ? "failed" : "passed"), scopeLink(turn_id)),
    el("p", { class: "verbatim asked", tabindex: 0 }, told),
    passage(text.trim() || "(no text)"),
  );
}

export function retractionView({ state, arriving, doing }) {
  if (!state.budget) return [];
  const { draft, cards, decisions, attempts, final, checks } = state;
  const rewriting = doing.startsWith("Reconciling") && arriving;
  const unchanged = final && !attempts.length && note("Every commitment was kept, so the draft stands.");
  return [
    outcome(state),
    state.is_follow_up && followUpWarning(),
    panel("1. Draft", draft && scopeLink(draft.turn_id), passage((draft ?? arriving)?.text.trim())),
    draft && panel("2. Commitments", null, commitments(state)),
    cards.length > 0 && [
      panel("3. Probes and scores", null, evidenceCards(cards)),
      panel("4. Decisions", null, lines(decisions.map(({ claim, decision }) => [tag(decision), claim.detail]))),
    ],
    (final || rewriting) &&
      panel("5. Reconciliation", null, unchanged, el("div", { class: "several" }, attempts.map(attempt)), rewriting && passage(arriving.text)),
    checks.length > 0 && panel("6. Verifier", attempts.length > 0 && scopeLink(draft.turn_id, "Diff with the draft", final.turn_id), checklist(checks)),
  ];
}
