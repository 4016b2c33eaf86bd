"""The one warning of a risky turn. Its code says what gave the guess away."""

from proxy.analysis.case import Case
from proxy.analysis.text.hedging import HEDGE
from proxy.records import ClaimRisk, Flag, Severity, Spot


def warning_code(case: Case) -> str | None:
    turn, review = case.turn, case.config.review
    if not (signals := turn.risk_signals) or signals.level != "high":
        return None
    if signals.checks or is_unlikely(case, signals.claims[0]):
        return "low_confidence"
    if turn.confidence is not None and turn.confidence < review.unsure_below:
        return "overconfident"
    return "guessed" if signals.doubts or signals.admission else "low_confidence"


def is_unlikely(case: Case, claim: ClaimRisk) -> bool:
    return claim.probability is not None and claim.probability < case.config.review.unlikely_below


def severity_of(case: Case, claim: ClaimRisk) -> Severity:
    """A claim that is hedged has warned its reader already."""
    answer = case.turn.rounds[claim.spot.round].answer
    return "note" if HEDGE.search(answer, claim.spot.start, claim.spot.end) else "warning"


def flag_at(case: Case, spot: Spot, severity: Severity, detail: str) -> Flag:
    passage = case.passage(spot.round, spot.part)
    assert passage
    return passage.flag(severity, detail, spot.start, spot.end)
