"""A specific that the model had no source for."""

from collections.abc import Iterator
from dataclasses import replace

from proxy.analysis.case import Case
from proxy.analysis.check import check
from proxy.analysis.grounding.facts import LATER_ROUNDS, Facts
from proxy.analysis.risk.wording import is_risky
from proxy.analysis.text.fiction import invites_invention
from proxy.records import Flag

_LONGEST_REQUEST = 700
_OPENING = 200


@check(
    "ungrounded",
    "Ungrounded",
    bit=12,
    needs={"sources"},
    most=20,
    rereads=LATER_ROUNDS,
    enabled=lambda case: case.config.grounding.enabled,
)
def ungrounded(case: Case) -> Iterator[Flag]:
    facts = case.once(Facts)
    for flag in facts.ungrounded():
        if _is_made_up_on_request(case):
            return
        # One unlikely figure in an answer that shows no other sign of guessing is mostly a free choice.
        is_mild = (flag.round, flag.start) in facts.doubted and case.turn.risk_signals and not is_risky(case.turn)
        yield replace(flag, severity="note") if is_mild else flag


def _is_made_up_on_request(case: Case) -> bool:
    """A tool's result is still to be reported truly, and "imagine" in a pasted document asks for nothing."""
    if case.called or not case.is_fiction:
        return False
    asked = case.turn.user_text
    return len(asked) <= _LONGEST_REQUEST or invites_invention(asked[:_OPENING], case.system)
