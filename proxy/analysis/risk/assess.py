"""Gives a turn its risk."""

from dataclasses import replace

from proxy.analysis.case import Case
from proxy.analysis.risk.model import Weights
from proxy.analysis.risk.shipped import SHIPPED
from proxy.analysis.risk.signals import Signals, read_signals
from proxy.records import ClaimRisk, RiskSignals, Turn

# Set by hand: an answer that the model does not stand by is at least this risky, whatever its tokens say.
_DISPUTED = 0.8


def assess(case: Case) -> None:
    """What asking again showed before still counts."""
    turn, earlier = case.turn, case.turn.risk_signals
    found = read_signals(case)
    judged = [(each, weights) for each in found if (weights := _weights_for(case, each))]
    turn.risk = turn.risk_signals = None
    if judged:
        claims = sorted((_claim(each, weights, len(judged)) for each, weights in judged), key=_riskiest_first)
        signals = RiskSignals(claims[0].level, claims, calibrated=all(weights.model for _, weights in judged))
        if doubts := found[0].doubts:
            signals.doubts, signals.doubt, signals.admission = doubts.number, doubts.commonest, doubts.admission
        turn.risk, turn.risk_signals = claims[0].risk, signals
    if earlier and earlier.checks:
        dispute(turn, earlier)


def dispute(turn: Turn, shown: RiskSignals) -> None:
    """Raises the risk for the `checks` of `shown`, and for its contradicted claims. It changes no list in place."""
    signals = turn.risk_signals or RiskSignals("high")
    claims = signals.claims
    for disputed in (claim for claim in shown.claims if claim.contradicted):
        same = next((claim for claim in claims if _overlap(claim, disputed)), disputed)
        raised = replace(same, risk=max(same.risk, _DISPUTED), level="high", contradicted=True)
        claims = [raised, *(claim for claim in claims if claim is not same)]
    checks = list(dict.fromkeys([*signals.checks, *shown.checks]))
    turn.risk = max(turn.risk or 0, _DISPUTED)
    turn.risk_signals = replace(
        signals, level="high", claims=sorted(claims, key=_riskiest_first), checks=checks, calibrated=False
    )


def _overlap(one: ClaimRisk, other: ClaimRisk) -> bool:
    return one.spot.round == other.spot.round and one.spot.start < other.spot.end and other.spot.start < one.spot.end


def _riskiest_first(claim: ClaimRisk) -> tuple[bool, bool, float]:
    return not claim.contradicted, claim.level != "high", -claim.risk


def _weights_for(case: Case, signals: Signals) -> Weights | None:
    own = (each for each in case.config.review.risk_weights if each.model == case.turn.model)
    evidence = signals.features.evidence
    return next((each for each in (*own, *SHIPPED) if each.evidence == evidence), None)


def _claim(signals: Signals, weights: Weights, claims: int) -> ClaimRisk:
    risk = weights.risk(signals.features)
    claim = ClaimRisk(signals.claim.spot, risk, weights.level(risk, claims))
    if guess := signals.guess:
        claim.fact, claim.word, claim.first = guess.word.fact, guess.word.text, guess.first
        claim.probability, claim.rivals = round(guess.probability, 4), guess.rivals
    return claim
