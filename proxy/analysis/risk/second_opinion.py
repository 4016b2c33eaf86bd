"""Brings a reviewed turn's risk and flags up to date with what asking the model again showed."""

from typing import Literal

from proxy.analysis.case import Case
from proxy.analysis.checks.guessed import guessed
from proxy.analysis.checks.low_confidence import low_confidence
from proxy.analysis.checks.overconfident import overconfident
from proxy.analysis.review import in_order
from proxy.analysis.risk.assess import dispute
from proxy.config.schema import Config
from proxy.records import ClaimRisk, RiskSignals, Spot, Turn, as_dismissed

_CHECKS = (low_confidence, overconfident, guessed)


def add_check(
    turn: Turn, check: Literal["split_vote", "contradicted"], config: Config | None = None, claim: Spot | None = None
) -> None:
    """`claim` is the sentence that was contradicted. The caller stores the turn."""
    case = Case(turn, config or Config())
    if not turn.reviewed or (turn.risk is None and case.is_fiction):
        return
    claims = [ClaimRisk(claim, 0, "high", contradicted=True)] if claim else []
    dispute(turn, RiskSignals("high", claims, checks=[check]))
    others = [flag for flag in turn.flags if all(flag.code != each.code for each in _CHECKS)]
    turn.flags = as_dismissed(in_order([*others, *(flag for each in _CHECKS for flag in each(case))]), turn.flags)
