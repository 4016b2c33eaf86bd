"""Nudges a model that announced a step and called no tool."""

from proxy.analysis.text.sentences import Prose
from proxy.analysis.tool_use.announcements import announced_actions
from proxy.assist.actions import AddCalls, ResumeFrom
from proxy.assist.prompts import NUDGE
from proxy.assist.reply_plan import Hold
from proxy.assist.voting import makes_a_call
from proxy.config.schema import Config
from proxy.exchange import Exchange
from proxy.middleware.base import Actions, Middleware, hold_to_correct, is_open

# Only a step that the reply ends on is still to be taken.
_ENDING = 300


class FollowThrough(Middleware):
    def enabled(self, config: Config) -> bool:
        return config.adaptive.follow_through

    def hold(self, exchange: Exchange) -> Hold:
        return hold_to_correct(exchange, Hold.ENDING, ("chat", "agent"))

    async def finish(self, exchange: Exchange) -> Actions:
        turn, editor = exchange.turn, exchange.route.editor
        if not editor or not is_open(exchange, ("chat", "agent")):
            return None
        said = turn.rounds[-1].answer
        if not exchange.may_call_tools or turn.rounds[-1].finish_reason == "length" or turn.had("follow_through"):
            return None
        announced = announced_actions(Prose(said), exchange.request.tools)
        # Asking for a step that is only claimed could take it a second time.
        if not any(not each.claimed and each.end > len(said.rstrip()) - _ENDING for each in announced):
            return None
        async with self.subrequests.attempt(exchange, "follow_through") as attempt:
            nudged = await attempt.ask(editor.continued(exchange.body, said, NUDGE))
            if not makes_a_call(nudged.turn):
                attempt.conclude("kept", "it was nudged, and still made no usable call")
                return None
            attempt.conclude("tool", f"it was nudged, and then {nudged.turn.rounds[-1].outcome}")
            if exchange.config.adaptive.speak_corrections:
                last = attempt.adopt(nudged)
                return [AddCalls(last.tool_calls), ResumeFrom(last)]
        return None
