"""Runs the checks on a turn's new rounds. It calls no model and changes no reply."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from proxy.analysis.case import Case
from proxy.analysis.checks.own_patterns import own_check
from proxy.analysis.checks.registry import CHECKS
from proxy.analysis.grounding.facts import LATER_ROUNDS, Facts
from proxy.analysis.risk.assess import assess
from proxy.analysis.thinking.highlight import highlight
from proxy.analysis.thinking.missing_reasoning import NO_TRACE, taint
from proxy.records import Flag, as_dismissed


def review(case: Case, on_failure: Callable[[str], None]) -> None:
    """Gives the turn new flags, facts, risk and highlight, and changes no list in place, so it may be a shallow copy.

    `on_failure` is called while a step's error is handled.
    """

    @contextmanager
    def guarded(step: str) -> Iterator[None]:
        try:
            yield
        except Exception:
            on_failure(step)

    turn = case.turn
    with guarded("highlight"):
        turn.highlight = highlight(turn.rounds)
    if "sources" not in case.missing or not turn.reviewed:
        with guarded("facts"):
            facts = case.back(LATER_ROUNDS).once(Facts)
            turn.specifics, turn.names = facts.specifics, facts.names
            scores = [fact.probability for fact in (*turn.specifics, *turn.names) if fact.probability is not None]
            turn.fact_confidence = min(scores, default=None)
        with guarded("risk"):
            assess(case)
    flags: list[Flag] = []
    for check in (*CHECKS.values(), *map(own_check, case.config.review.patterns)):
        with guarded(check.code):
            flags += check(case)
    case.forget()
    turn.flags, turn.reviewed = as_dismissed(in_order(flags), turn.flags), True
    if any(flag.code == NO_TRACE for flag in flags):
        taint(turn)


def in_order(flags: list[Flag]) -> list[Flag]:
    return sorted(flags, key=lambda flag: (flag.severity != "warning", flag.code != NO_TRACE))
