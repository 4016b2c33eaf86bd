"""A budget ended the thinking."""

from collections.abc import Iterator

from proxy.analysis.case import Case
from proxy.analysis.check import check
from proxy.analysis.thinking.thinking_budget import budget_in, thinking_cut_in
from proxy.records import Flag

_QUOTED_BEFORE = 100


@check("thinking_cut", "Thinking cut", bit=27, needs={"whole_reply"})
def thinking_cut(case: Case) -> Iterator[Flag]:
    for thinking in case.thinking:
        round_ = case.turn.rounds[thinking.round]
        if not (cut := thinking_cut_in(round_)):
            continue
        budget = budget_in(round_.settings)
        if not budget and case.turn.had("wind_up"):
            continue  # that was no budget, and the assist says so
        ended = f"A budget of {budget:,} tokens ended" if budget else "A budget on the server seems to have ended"
        if not cut.closed:
            detail = (
                f"{ended} the thinking with no closing sentence, which can derail the answer. {case.fix('bare cut')}"
            )
        elif budget:
            detail = (
                f"{ended} the thinking. For more, raise it in the frontend, or adaptive.first_budget if that set it."
            )
        else:
            detail = f"{ended} the thinking. {case.fix('server budget')}"
        start = max(0, cut.at - _QUOTED_BEFORE)
        if start:
            start = round_.reasoning.find(" ", start - 1, cut.at) + 1 or start
        yield thinking.flag("note", detail, start, len(round_.reasoning.rstrip()))
