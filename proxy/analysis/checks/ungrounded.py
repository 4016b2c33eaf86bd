"""A specific that the model had no source for."""

from collections.abc import Iterator

from proxy.analysis.case import Case
from proxy.analysis.check import check
from proxy.analysis.grounding.facts import LATER_ROUNDS, Facts
from proxy.records import Flag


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
    return case.once(Facts).ungrounded()
