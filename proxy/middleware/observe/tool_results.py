"""Gives the calls of a turn's last round what came back for them."""

from dataclasses import replace

from proxy.analysis.agent.digests import note_result
from proxy.exchange import Exchange
from proxy.middleware.base import Middleware
from proxy.records import ToolCall
from proxy.wire.dialects.base import Message
from proxy.wire.redact import scrub_text


class ToolResults(Middleware):
    acts_alone = False

    async def prepare(self, exchange: Exchange) -> None:
        rounds = exchange.turn.rounds
        if rounds:
            keep = exchange.config.thoughts.keep_tool_results
            theirs = [call for call in rounds[-1].tool_calls if not call.proxied]
            results = iter(_in_call_order(theirs, exchange.history.tool_results))
            rounds[-1].tool_calls = [
                call if call.proxied or (result := next(results)) is None else answered(call, scrub_text(result), keep)
                for call in rounds[-1].tool_calls
            ]


def answered(call: ToolCall, result: str, keep: bool) -> ToolCall:
    call = replace(call, result=result if keep else None)
    note_result(call, result)
    return call


def _in_call_order(calls: list[ToolCall], results: list[Message]) -> list[str | None]:
    """By id where ids tell the calls apart, and otherwise by position."""
    by_id = {result.call_id: result.text for result in results}
    if len(by_id) == len(results) and by_id.keys() <= {call.id for call in calls}:
        return [by_id.get(call.id) for call in calls]
    return [results[index].text if index < len(results) else None for index in range(len(calls))]
