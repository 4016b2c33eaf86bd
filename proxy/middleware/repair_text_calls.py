"""Turns a well-formed call that was written as text into a real one."""

import re
from dataclasses import replace

from proxy.analysis.case import Case, Passage
from proxy.analysis.checks.bad_tool_call import meant_as_a_call
from proxy.analysis.tool_use.arguments import argument_problem
from proxy.analysis.tool_use.text_calls import TextCall, text_calls
from proxy.exchange import Exchange
from proxy.middleware.base import Middleware
from proxy.records import Assist, new_id
from proxy.wire.loose_json import load_object

# Looks whose calls become the turn's own.
_ORIGINS = ("client", "tools", "follow_through", "check", "replacement")
_WRAPPER_START = re.compile(r"(?:```(?:json|xml)?\s*)?(?:\[\s*)?\Z")
_WRAPPER_END = re.compile(r"(?:\s*[,\]])?(?:\s*```)?")


class Rescue(Middleware):
    async def finish(self, exchange: Exchange) -> None:
        turn, delivery = exchange.turn, exchange.delivery
        if not exchange.offer or not exchange.offer.rescues or turn.origin not in _ORIGINS or exchange.reply.shortened:
            return
        last = turn.rounds[-1]
        if turn.status != "complete" or last.tool_calls or last.finish_reason == "length" or delivery.changes_reply:
            return
        if not exchange.may_call_tools:
            return
        case = Case(replace(turn, rounds=[last]), exchange.config, exchange.request.messages, exchange.request.tools)
        found = [call for passage in case.answers for call in _usable(case, passage)]
        delivery.cuts = [_with_wrapper(last.answer, call) for call in found]
        # A call may be stranded in the thinking. Earlier ones there are drafts.
        found = found or [call for passage in case.thinking for call in _usable(case, passage)][-1:]
        if not found:
            return
        last.tool_calls = [replace(each.call, id=f"call_{new_id()}", rescued=True) for each in found]
        delivery.retracted, delivery.calls = True, last.tool_calls
        names = ", ".join(call.name for call in last.tool_calls)
        turn.assists = [
            *turn.assists,
            Assist("rescue", "tool", f"a call to {names} was written as text, and made real"),
        ]
        if not exchange.is_look:
            turn.status = "awaiting_tools"


def _usable(case: Case, passage: Passage) -> list[TextCall]:
    schemas = {tool.name: tool.schema for tool in case.tools}
    return [
        found
        for found in text_calls(passage.prose.original, case.tools)
        if found.call.name in schemas
        and load_object(found.call.arguments.encode()) is not None
        and not argument_problem(found.call.arguments, schemas[found.call.name])
        and meant_as_a_call(case, passage, found)
    ]


def _with_wrapper(text: str, found: TextCall) -> str:
    """The call as written, with a code fence or a list's brackets around it."""
    opening, closing = (
        _WRAPPER_START.search(text, max(0, found.start - 40), found.start),
        _WRAPPER_END.match(text, found.end),
    )
    assert opening and closing  # both match the empty string
    return text[opening.start() : closing.end()]
