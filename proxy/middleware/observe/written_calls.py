"""Records the calls that an agent such as Cline or aider reads from the reply's text, and what came of them.

Only the record changes. The client's request and its reply stay as they are.
"""

from proxy.exchange import Exchange
from proxy.middleware.base import Middleware
from proxy.middleware.observe.tool_results import answered
from proxy.wire.redact import scrub_text

# A replay's step is read like the one that it is compared with.
_ORIGINS = ("client", "replay")


class WrittenCalls(Middleware):
    on_subrequests = True
    acts_alone = False

    async def prepare(self, exchange: Exchange) -> None:
        history, rounds = exchange.history, exchange.turn.rounds
        if history.client and history.written_result and rounds:
            keep, calls = exchange.config.thoughts.keep_tool_results, rounds[-1].tool_calls
            results = history.client.answered([c for c in calls if c.in_text], scrub_text(history.written_result))
            rounds[-1].tool_calls = [
                *(call for call in calls if not call.in_text),
                *(call if result is None else answered(call, result, keep) for call, result in results),
            ]

    async def finish(self, exchange: Exchange) -> None:
        turn, client = exchange.turn, exchange.history.client
        last = turn.rounds[-1]
        if turn.origin not in _ORIGINS:
            return
        if client and turn.kind == "agent" and turn.status == "complete" and not last.tool_calls:
            last.tool_calls = client.calls(last.answer)
            if turn.origin == "client" and client.waits_for(last.tool_calls):
                turn.status = "awaiting_tools"
