"""What every view leads with for a turn."""

from proxy.analysis.risk.wording import WORDS, explain
from proxy.records import Json, RiskSignals, Turn


def headline(turn: Turn) -> str:
    """Empty for a turn that has no risk."""
    return _words(turn.risk, turn.risk_signals)


def headline_and_reason(turn: Turn) -> str:
    return f"{headline(turn)}. {explain(turn.risk_signals)}".strip() if turn.risk_signals else ""


def headline_fields(risk: float | None, signals: RiskSignals | None) -> Json:
    return {
        "risk": risk,
        "risk_level": signals.level if signals else None,
        "risk_words": _words(risk, signals),
        "risk_reason": explain(signals) if signals else "",
    }


def claim_lines(turn: Turn) -> list[Json]:
    """The claims of a long answer in the order of `risk_signals`, each with its own words and reason."""
    signals = turn.risk_signals
    if signals is None or len(signals.claims) < 2:
        return []
    return [
        {
            "text": turn.rounds[claim.spot.round].answer[claim.spot.start : claim.spot.end].strip(),
            "level": claim.level,
            "words": WORDS[claim.level],
            # Doubts and votes are the whole turn's, and are said once.
            "reason": explain(RiskSignals(claim.level, checks=["contradicted"] if claim.contradicted else []), claim),
            "spot": claim.spot,
        }
        for claim in signals.claims
        if claim.spot.round < len(turn.rounds)
    ]


def _words(risk: float | None, signals: RiskSignals | None) -> str:
    if signals is None:
        return ""
    # Weights that were fitted on another model give an order, but no chance.
    return WORDS[signals.level] + (f" ({risk:.0%} risk)" if signals.calibrated and risk is not None else "")
