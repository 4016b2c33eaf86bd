"""A turn's risk in words."""

from proxy.records import ClaimRisk, RiskLevel, RiskSignals, Turn

WORDS: dict[RiskLevel, str] = {"low": "no sign of guessing", "medium": "worth checking", "high": "likely a guess"}
_CHECKS = {
    "split_vote": "Asked again, it gave different answers.",
    "contradicted": "Asked again, it contradicted a claim.",
}


def is_risky(turn: Turn) -> bool:
    return turn.risk_signals is not None and turn.risk_signals.level == "high"


def guessed_claim(turn: Turn) -> ClaimRisk | None:
    """The riskiest claim that has a measured fact."""
    claims = turn.risk_signals.claims if turn.risk_signals else []
    return next((claim for claim in claims if claim.first), None)


def explain(signals: RiskSignals, claim: ClaimRisk | None = None) -> str:
    """The signals as a sentence or two, for one claim or else for the riskiest."""
    claim = claim or next(iter(signals.claims), None)
    parts = []
    if claim and claim.probability is not None:
        parts.append(f"first wrote “{claim.word}” at {_percent(claim.probability)}")
        if claim.rivals:
            parts.append("nearly wrote " + " or ".join(f"“{rival}”" for rival in claim.rivals[:2]))
    if signals.admission:
        parts.append("admitted while thinking that it does not know")
    elif signals.doubts:
        times = {1: "once", 2: "twice"}.get(signals.doubts, f"{signals.doubts} times")
        parts.append(f"voiced doubt {times} while thinking (“{signals.doubt}”)")
    elif signals.doubts == 0:
        parts.append("voiced no doubt while thinking")
    listed = " and ".join(parts) if len(parts) < 3 else f"{parts[0]}, {parts[1]}, and {parts[2]}"
    return " ".join([*([f"It {listed}."] if parts else []), *(_CHECKS[check] for check in signals.checks)])


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else "under 1%"
