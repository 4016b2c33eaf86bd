"""Turns a well-formed call that was written as text into a real one."""

import re
from dataclasses import replace

from proxy.analysis.case import Case, Passage
from proxy.analysis.checks.bad_tool_call import meant_as_a_call
from proxy.analysis.tool_use.arguments import argument_problem
from proxy.analysis.tool_use.text_calls import TextCall, text_calls
from proxy.assist.actions import AddCalls, Retract
from proxy.assist.reply_plan import Hold
from proxy.config.schema import Config
from proxy.exchange import Exchange, Watcher
from proxy.middleware.base import Actions, Middleware
from proxy.records import Assist, new_id
from proxy.wire.call_watch import WrittenCallWatch
from proxy.wire.loose_json import load_object

# Sub-requests whose calls become the turn's own.
_ORIGINS = ("client", "tools", "follow_through", "verify_claims", "check", "replacement", "wind_up")
_WRAPPER_START = re.compile(r"(?:```(?:json|xml)?\s*)?(?:\[\s*)?\Z")
_WRAPPER_END = re.compile(r"(?:\s*[,\]])?(?:\s*```)?")


class RepairTextCalls(Middleware):
    label = "Rescue"
    on_subrequests = True

    def enabled(self, config: Config) -> bool:
        return config.tools.rescue

    def hold(self, exchange: Exchange) -> Hold:
        return Hold.ENDING if exchange.offer and exchange.offer.rescues else Hold.NOTHING

    def watch(self, exchange: Exchange) -> Watcher | None:
        editor, offer = exchange.route.editor, exchange.offer
        return WrittenCallWatch(editor, exchange.request.tools) if editor and offer and offer.rescues else None

    async def finish(self, exchange: Exchange) -> Actions:
        turn, plan = exchange.turn, exchange.plan
        if not exchange.offer or not exchange.offer.rescues or turn.origin not in _ORIGINS or exchange.reply.shortened:
            return None
        last = turn.rounds[-1]
        if turn.status != "complete" or last.tool_calls or last.finish_reason == "length" or plan.changes_reply:
            return None
        if not exchange.may_call_tools:
            return None
        case = Case(replace(turn, rounds=[last]), exchange.config, exchange.request.messages, exchange.request.tools)
        found = [call for passage in case.answers for call in _usable(case, passage)]
        cuts = [_with_wrapper(last.answer, call) for call in found]
        # A call may be stranded in the thinking. Earlier ones there are drafts.
        found = found or [call for passage in case.thinking for call in _usable(case, passage)][-1:]
        if not found:
            return None
        last.tool_calls = [replace(each.call, id=f"call_{new_id()}", rescued=True) for each in found]
        names = ", ".join(call.name for call in last.tool_calls)
        turn.assists = [
            *turn.assists,
            Assist("rescue", "tool", f"a call to {names} was written as text, and made real"),
        ]
        return [Retract(cuts), AddCalls(last.tool_calls)]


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
