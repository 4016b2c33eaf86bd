"""Runs the checks on a turn. It calls no model and changes no reply."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from proxy.analysis.case import Case, Check
from proxy.analysis.checks.bad_tool_call import bad_tool_call
from proxy.analysis.checks.broke_character import broke_character
from proxy.analysis.checks.cut_off import cut_off
from proxy.analysis.checks.date_math import date_math
from proxy.analysis.checks.guessed import guessed
from proxy.analysis.checks.leaked import leaked
from proxy.analysis.checks.looped import looped
from proxy.analysis.checks.low_confidence import low_confidence
from proxy.analysis.checks.no_answer import no_answer
from proxy.analysis.checks.overconfident import overconfident
from proxy.analysis.checks.own_patterns import own_pattern
from proxy.analysis.checks.promised_tool import promised_tool
from proxy.analysis.checks.tool_failed import tool_failed
from proxy.analysis.grounding.facts import Facts
from proxy.analysis.highlight import highlight
from proxy.analysis.missing_reasoning import lacks_trace, taint
from proxy.records import as_dismissed

CHECKS: dict[str, Check] = {
    "promised_tool": promised_tool,
    "guessed": guessed,
    "date_math": date_math,
    "leaked": leaked,
    "tool_failed": tool_failed,
    "bad_tool_call": bad_tool_call,
    "no_answer": no_answer,
    "cut_off": cut_off,
    "looped": looped,
    "broke_character": broke_character,
    "low_confidence": low_confidence,
    "overconfident": overconfident,
}
# Without what they read, these keep their earlier findings.
_NEED_THE_REQUEST = ("promised_tool", "date_math", "bad_tool_call", "broke_character")
# These would take what a shortened record lacks for something that the model left out.
_NEED_THE_WHOLE = ("promised_tool", "guessed", "date_math", "tool_failed", "bad_tool_call", "no_answer")


def review(case: Case, on_failure: Callable[[str], None]) -> None:
    """Sets the turn's flags, facts and highlight. `on_failure` is called while a step's error is handled."""

    @contextmanager
    def guarded(step: str) -> Iterator[None]:
        try:
            yield
        except Exception:
            on_failure(step)

    turn, settings = case.turn, case.config.review
    checks = CHECKS | {check.code: partial(own_pattern, check) for check in settings.patterns}
    kept = set(_NEED_THE_REQUEST) if "request" in case.missing else set()
    has_sources = "sources" not in case.missing
    if not has_sources and case.config.grounding.enabled:
        kept.add("ungrounded")
    with guarded("highlight"):
        turn.highlight = highlight(turn.rounds)
    if has_sources or not turn.reviewed:
        with guarded("facts"):
            _find_facts(case, checks, has_sources and case.config.grounding.enabled)
    flags = [flag for flag in turn.flags if flag.code in kept and flag.code not in settings.disabled]
    for code, check in checks.items():
        if code not in settings.disabled and code not in kept and not (turn.shortened and code in _NEED_THE_WHOLE):
            with guarded(code):
                flags += check(case)
    earlier, turn.flags = turn.flags, flags
    if turn.status != "awaiting_tools" and (turn.receipt or case.config.receipts.mode != "off") and lacks_trace(turn):
        taint(turn)
    turn.flags = sorted(as_dismissed(turn.flags, earlier), key=lambda flag: flag.severity != "warning")
    turn.reviewed = True


def _find_facts(case: Case, checks: dict[str, Check], grounding: bool) -> None:
    turn, facts = case.turn, Facts(case)
    turn.specifics, turn.names = facts.specifics(grounding), facts.names()
    scores = [fact.probability for fact in (*turn.specifics, *turn.names) if fact.probability is not None]
    turn.fact_confidence = min(scores, default=None)
    if grounding:
        checks["ungrounded"] = lambda _: facts.ungrounded()
