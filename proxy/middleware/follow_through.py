"""Nudges a model that announced a step and called no tool."""

from proxy.analysis.text.sentences import Prose
from proxy.analysis.tool_use.announcements import announced_actions
from proxy.assist.prompts import NUDGE
from proxy.assist.voting import makes_a_call
from proxy.exchange import Exchange
from proxy.middleware.base import Middleware

# Only a step that the reply ends on is still to be taken.
_ENDING = 300


class FollowThrough(Middleware):
    async def finish(self, exchange: Exchange) -> None:
        turn, adaptive, editor = exchange.turn, exchange.config.adaptive, exchange.editor
        if not adaptive.follow_through or not editor or not exchange.is_open(("chat", "agent")):
            return
        said = turn.rounds[-1].answer
        if not exchange.may_call_tools or turn.rounds[-1].finish_reason == "length" or turn.had("follow_through"):
            return
        actions = announced_actions(Prose(said), exchange.request.tools)
        # Asking for a step that is only claimed could take it a second time.
        if not any(not action.claimed and action.end > len(said.rstrip()) - _ENDING for action in actions):
            return
        async with self.looks.attempt(exchange, "follow_through") as attempt:
            look = await attempt.ask(editor.continued(exchange.body, said, NUDGE))
            if not makes_a_call(look.turn):
                attempt.conclude("kept", "it was nudged, and still made no usable call")
                return
            attempt.conclude("tool", f"it was nudged, and then {look.turn.rounds[-1].outcome}")
            if adaptive.speak_corrections:
                attempt.adopt(look)
                exchange.delivery.calls = turn.rounds[-1].tool_calls
