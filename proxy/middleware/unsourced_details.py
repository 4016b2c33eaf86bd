"""Acts on a strong specific that had no source: with a hedge, or by sending the model back to check."""

from proxy.analysis.extract.specifics import STRONG_KINDS
from proxy.analysis.text.hedging import HEDGE
from proxy.assist.prompts import request_to_check, still_unsourced
from proxy.assist.voting import makes_a_call
from proxy.exchange import Exchange
from proxy.middleware.base import Middleware
from proxy.records import Assist
from proxy.wire.dialects.editor import Editor


class GroundingActions(Middleware):
    async def finish(self, exchange: Exchange) -> None:
        grounding, turn, delivery = exchange.config.grounding, exchange.turn, exchange.delivery
        if grounding.mode == "flag" or not exchange.editor or not exchange.is_open():
            return
        details = [fact.text for fact in still_unsourced(delivery.standing) if fact.kind in STRONG_KINDS]
        # Our lines would vanish into a code block that was cut off, and confuse a frontend's "continue".
        if not details or delivery.standing.rounds[-1].finish_reason == "length":
            return
        may_check = grounding.mode == "check" and exchange.may_call_tools and not turn.had("check")
        if may_check and await self._check(exchange, exchange.editor, details):
            return
        if exchange.config.adaptive.speak_corrections:
            delivery.paragraphs.append(grounding.hedge_line)
            turn.assists = [*turn.assists, Assist("hedge", "hedged", f"no source for {', '.join(details[:5])}")]

    async def _check(self, exchange: Exchange, editor: Editor, details: list[str]) -> bool:
        """Whether the model dealt with it."""
        delivery, adaptive = exchange.delivery, exchange.config.adaptive
        said = delivery.standing.rounds[-1].answer
        async with self.looks.attempt(exchange, "check") as attempt:
            look = await attempt.ask(editor.continued(exchange.body, said, request_to_check(details)))
            last, calls = look.turn.rounds[-1], makes_a_call(look.turn)
            if not calls and (last.tool_calls or not HEDGE.search(last.answer)):
                attempt.conclude("kept", "it was sent back, and neither checked nor said that it was unsure")
                return False
            summary = f"it was sent back, and {last.outcome if calls else 'said that it was unsure'}"
            attempt.conclude("tool" if calls else "hedged", summary)
            if adaptive.speak_corrections:
                attempt.adopt(look)
                delivery.paragraphs.append(adaptive.check_line if calls else last.answer.strip())
                delivery.calls = last.tool_calls
                delivery.own = delivery.own if calls else slice(delivery.own.start, len(delivery.parts))
            return True
        return False
