// Each step of a retraction.

import { el } from "../../lib/dom.js";
import { seconds } from "../../lib/format.js";
import { evidenceCards, lines, note, panel, passage, scopeLink, tag } from "./cards.js";

const CONTRACTS = {
  contract_satisfied: ["passed", "Contract satisfied", "The final answer obeys the decisions. That does not make it true."],
  contract_failed: ["failed", "Contract failed", "Not every check of the verifier passed."],
  nothing_to_check: [null, "Nothing to check", "The draft has no commitment that can be checked, so nothing was verified."],
};

const checklist = (checks) => lines(checks.map(({ rule, passed }) => [tag(passed ? "passed" : "failed"), rule]));

function outcome({ contract, budget }) {
  const [word, title, meaning] = CONTRACTS[contract] ?? [null, "No result yet", ""];
  const time = `${seconds(budget.seconds)} of ${seconds(budget.most_seconds)}`;
  return panel(
    title,
    word && tag(word),
    meaning && el("p", {}, meaning),
    note(`Budget: ${budget.calls} of ${budget.most_calls} calls, ${time}. The only evidence is the model's own answers.`),
  );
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
    panel("1. Draft", draft && scopeLink(draft.turn_id), passage((draft ?? arriving)?.text.trim())),
    draft && panel("2. Commitments", null, commitments(state)),
    cards.length > 0 && [
      panel("3. Probes and scores", null, evidenceCards(cards)),
      panel("4. Decisions", null, lines(decisions.map(({ claim, decision }) => [tag(decision), claim.detail]))),
    ],
    (final || rewriting) &&
      panel("5. Reconciliation", null, unchanged, el("div", { class: "several" }, attempts.map(attempt)), rewriting && passage(arriving.text)),
    final && panel("6. Final answer", attempts.length > 0 && scopeLink(draft.turn_id, "Diff with the draft", final.turn_id), passage(final.text.trim())),
    checks.length > 0 && panel("7. Verifier", null, checklist(checks)),
  ];
}
