"""What is decided about each commitment, and whether an answer obeys it. No model is asked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from introspection.claims.picking import DOES_NOT_KNOW, Claim, details, places, traces
from introspection.claims.probing import Label
from proxy.analysis.text.hedging import HEDGE
from proxy.analysis.text.sentences import Prose

Decision = Literal["internally_stable_keep", "uncertain_abstain", "unsupported_retract"]

DECISIONS: dict[Label, Decision] = {
    "consistent": "internally_stable_keep",
    "mixed": "uncertain_abstain",
    "unknown": "uncertain_abstain",
    "contradicted": "unsupported_retract",
}
_ORDERS: dict[Decision, str] = {
    "internally_stable_keep": 'Keep "{}".',
    "uncertain_abstain": 'Leave out "{}", or say in the same sentence that you are not sure of it.',
    "unsupported_retract": 'Do not mention "{}" at all.',
}


@dataclass(frozen=True)
class Ruling:
    claim: Claim
    decision: Decision


@dataclass(frozen=True)
class Check:
    rule: str
    passed: bool


def orders(rulings: Sequence[Ruling]) -> str:
    """What the model is told, to reconcile its draft with the decisions."""
    lines = [f"- {_ORDERS[ruling.decision].format(ruling.claim.detail)}" for ruling in rulings]
    closing = 'Add no new name or figure. Say "I am not sure" about what you drop. Reply with the new answer only.'
    return "\n".join(["Some details of your answer did not hold up. Write it again, by these rules:", *lines, closing])


def withdraws(rulings: Sequence[Ruling]) -> bool:
    return any(ruling.decision != "internally_stable_keep" for ruling in rulings)


def verify(question: str, draft: str, final: str, rulings: Sequence[Ruling]) -> Iterator[Check]:
    prose = Prose(final)
    kept = [ruling.claim for ruling in rulings if ruling.decision == "internally_stable_keep"]
    # A surname that a kept name shares is no trace of one that was withdrawn.
    allowed = "\n".join([question, *(claim.detail for claim in kept)])
    yield Check("There is an answer.", bool(final.strip()))
    for ruling in rulings:
        detail, found = ruling.claim.detail, traces(ruling.claim, allowed, final)
        if ruling.decision == "unsupported_retract":
            yield Check(f"The retracted “{detail}” is gone.", not found)
        elif ruling.decision == "uncertain_abstain":
            is_hedged = all(_doubts(final[slice(*prose.sentence_at(start))]) for start, _ in found)
            yield Check(f"The uncertain “{detail}” is gone, or doubted in its own sentence.", is_hedged)
        else:
            yield Check(f"The stable “{detail}” is kept.", bool(traces(ruling.claim, question, final)))
    if withdraws(rulings):
        yield Check("The answer says that it is unsure.", _doubts(final))
    named = dict.fromkeys(final[start:end] for start, end, _ in details(prose))
    new = [detail for detail in named if not places(detail, f"{question}\n{draft}")]
    yield Check("No name or figure is new" + (f" (found: {', '.join(new)})." if new else "."), not new)


def _doubts(text: str) -> bool:
    return bool(HEDGE.search(text) or DOES_NOT_KNOW.search(text))
