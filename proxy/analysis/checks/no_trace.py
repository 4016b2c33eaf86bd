"""Receipts are on, and the turn said or did something with no reasoning."""

from collections.abc import Iterator

from proxy.analysis.case import Case
from proxy.analysis.check import EVERY_ROUND, check
from proxy.analysis.thinking.missing_reasoning import NO_TRACE, NO_TRACE_LABEL, lacks_trace, no_trace_flag
from proxy.records import Flag


@check(NO_TRACE, NO_TRACE_LABEL, bit=13, rereads=EVERY_ROUND, optional=False)
def no_trace(case: Case) -> Iterator[Flag]:
    turn = case.turn
    # A later round may yet reason. But a reply that was withheld for the lack has its receipt already.
    is_due = turn.receipt or (case.config.receipts.mode != "off" and turn.status != "awaiting_tools")
    if is_due and lacks_trace(turn):
        yield no_trace_flag(turn)
