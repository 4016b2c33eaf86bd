"""The reply ended early, and why."""

from collections.abc import Iterator

from proxy.analysis.case import Case, round_flag
from proxy.analysis.check import EVERY_ROUND, check
from proxy.analysis.checks.looped import loop_in
from proxy.analysis.text.endings import STOPPED_BY_SERVER, ran_to_its_end
from proxy.analysis.text.patterns import phrases
from proxy.records import Flag, Round, Severity
from proxy.upstream.fixes import LOOP_FIX

_QUOTED_END, _QUOTED_ERROR = 120, 180
# Servers stop a few tokens short of the context's size.
CONTEXT_SLACK = 8
OVERFLOW = phrases(
    r"context[ _](?:size|length|window|limit|overflow|shift|is full)|exceeds?\b.{0,40}\bcontext|prompt is too long"
)


@check("cut_off", "Cut off", bit=7, rereads=EVERY_ROUND)
def cut_off(case: Case) -> Iterator[Flag]:
    rounds = case.turn.rounds
    for number in reversed(range(len(rounds))):
        round_ = rounds[number]
        is_plain = number < len(rounds) - 1 and not round_.error and round_.finish_reason not in STOPPED_BY_SERVER
        if not is_plain and (why := _why(case, number)):
            yield _flag(case, number, *why)
            return


def _why(case: Case, number: int) -> tuple[Severity, str] | None:
    turn, round_ = case.turn, case.turn.rounds[number]
    status = turn.status if round_ is turn.rounds[-1] else "complete"
    if round_.finish_reason == "length" and any(loop_in(case, each) for each in case.passages(number, number)):
        return "warning", f"It went round in circles until it was stopped. {LOOP_FIX}"
    if round_.finish_reason in STOPPED_BY_SERVER:
        by_filter = round_.finish_reason != "length"
        return "warning", "The server's filter stopped it." if by_filter else _limit(case, round_)
    if status == "cancelled":
        return "note", "The user stopped it."
    if round_.error and OVERFLOW.search(round_.error):
        return "warning", f"The context was full: {round_.error[:_QUOTED_ERROR].rstrip('. ')}. {case.fix('context')}"
    if round_.error:
        return "warning", f"The server failed: {round_.error}"
    if status == "error":
        return "warning", "The server failed."
    if status == "interrupted" and not (round_.tool_calls and ran_to_its_end(turn, round_)):
        return "warning", "thinktap was stopped before the reply ended."
    return None


def _limit(case: Case, round_: Round) -> str:
    written, read, size = round_.usage.completion_tokens, round_.usage.prompt_tokens, case.turn.context_size
    if written is None:
        return "It reached a token limit."
    if case.max_tokens and written >= case.max_tokens:
        return f"It reached the token limit of {case.max_tokens:,}."
    if not size or read is None:
        return f"It stopped after {written:,} tokens, at a full context or the server's own token limit."
    if read + written >= size - CONTEXT_SLACK:
        return f"The context was full, at {size:,} tokens. {case.fix('context')}"
    return f"It reached the server's own token limit, after {written:,} tokens. {case.fix('token limit')}"


def _flag(case: Case, number: int, severity: Severity, detail: str) -> Flag:
    """Quotes the last words written, if there are any."""
    passage = case.passage(number, "answer") or case.passage(number, "thinking")
    if passage is None:
        return round_flag(severity, detail, number, case.turn.rounds[number].error or "")
    end = len(passage.prose.original.rstrip())
    return passage.flag(severity, detail, max(0, end - _QUOTED_END), end)
