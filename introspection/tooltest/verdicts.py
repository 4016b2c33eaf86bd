"""What one reply did with a request for a tool, and what several such replies add up to."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from math import comb
from typing import Literal

from proxy.analysis.tool_use.arguments import argument_problem
from proxy.analysis.tool_use.text_calls import text_calls
from proxy.records import Turn
from proxy.statistics import wilson
from proxy.wire.dialects.base import Tool

Verdict = Literal["ok", "wrong tool", "bad arguments", "written as text", "thought only", "just talked", "error"]
CHANCE = 0.05
_LONGEST_DETAIL = 300


@dataclass(frozen=True)
class Attempt:
    turn: str
    verdict: Verdict
    detail: str
    cut_off: bool


@dataclass(frozen=True)
class Rate:
    ok: int
    total: int
    interval: tuple[float, float] | None
    verdicts: dict[Verdict, int]

    def __str__(self) -> str:
        low, high = self.interval or (0, 1)
        return f"{self.ok}/{self.total} ({low:.0%} to {high:.0%})"


def rate_of(attempts: Sequence[Attempt]) -> Rate:
    verdicts = Counter(attempt.verdict for attempt in attempts)
    return Rate(verdicts["ok"], len(attempts), wilson(verdicts["ok"], len(attempts)), dict(verdicts.most_common()))


def is_worse(rate: Rate, than: Rate, comparisons: int = 1) -> bool:
    """Fisher's exact test, one-sided. Several comparisons share the chance of a false alarm."""
    ok, total = rate.ok + than.ok, rate.total + than.total
    ways = sum(comb(ok, count) * comb(total - ok, rate.total - count) for count in range(rate.ok + 1))
    return ways / comb(total, rate.total) < CHANCE / comparisons


def judge(turn: Turn, expect: str, tools: Sequence[Tool]) -> Attempt:
    verdict, detail = _verdict(turn, expect, tools)
    return Attempt(turn.id, verdict, detail.strip()[:_LONGEST_DETAIL], turn.rounds[-1].finish_reason == "length")


def _verdict(turn: Turn, expect: str, tools: Sequence[Tool]) -> tuple[Verdict, str]:
    reply = turn.rounds[-1]
    if reply.error:
        return "error", reply.error
    if call := next((call for call in reply.tool_calls if call.name == expect), None):
        problem = argument_problem(call.arguments, next(tool.schema for tool in tools if tool.name == expect))
        return ("bad arguments", problem) if problem else ("ok", call.arguments)
    if reply.tool_calls:
        return "wrong tool", ", ".join(call.name for call in reply.tool_calls)
    # Thinking drafts calls, so one there counts only if the reply stopped with nothing else.
    text = reply.answer if reply.answer.strip() or reply.finish_reason == "length" else reply.reasoning
    if written := next(text_calls(text, tools), None):
        return "written as text", text[written.start : written.end]
    if reply.answer.strip():
        return "just talked", reply.answer
    return ("thought only", reply.reasoning) if reply.reasoning.strip() else ("error", "the reply was empty")
