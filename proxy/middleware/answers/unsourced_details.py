"""Acts on a strong specific that had no source: with a hedge, or by sending the model back to check."""

from proxy.analysis.extract.specifics import STRONG_KINDS
from proxy.analysis.text.hedging import HEDGE
from proxy.assist.actions import AddCalls, Append, ResumeFrom
from proxy.assist.prompts import request_to_check, still_unsourced
from proxy.assist.reply_plan import Hold
from proxy.assist.voting import makes_a_call
from proxy.assist.warning_line import in_english, wordless_hedge
from proxy.config.schema import Config, GroundingConfig
from proxy.exchange import Exchange
from proxy.middleware.answers.warn import calls_for_warning
from proxy.middleware.base import Actions, Middleware, hold_to_correct, is_open
from proxy.records import Assist
from proxy.wire.dialects.editor import Editor


class UnsourcedDetails(Middleware):
    label = "GroundingActions"

    def enabled(self, config: Config) -> bool:
        return config.grounding.mode != "flag"

    def hold(self, exchange: Exchange) -> Hold:
        return hold_to_correct(exchange, Hold.ENDING)

    async def finish(self, exchange: Exchange) -> Actions:
        grounding, turn, editor = exchange.config.grounding, exchange.turn, exchange.route.editor
        if not editor or not is_open(exchange):
            return None
        await self.runtime.reviewer.wait_for(turn)
        standing = exchange.plan.standing
        details = [fact.text for fact in still_unsourced(standing) if fact.kind in STRONG_KINDS]
        # Our lines would vanish into a code block that was cut off, and confuse a frontend's "continue".
        if not details or standing.rounds[-1].finish_reason == "length":
            return None
        may_check = grounding.mode == "check" and exchange.may_call_tools and not turn.had("check")
        if may_check and (actions := await self._check(exchange, editor, details)) is not None:
            return actions
        # A reply gets one line at most, and the warning says more.
        if not exchange.config.adaptive.speak_corrections or calls_for_warning(exchange):
            return None
        turn.assists = [*turn.assists, Assist("hedge", "hedged", f"no source for {', '.join(details[:5])}")]
        fits = in_english(standing) or grounding.hedge_line != GroundingConfig().hedge_line
        return [Append(grounding.hedge_line if fits else wordless_hedge(details, self.link_to(exchange)))]

    async def _check(self, exchange: Exchange, editor: Editor, details: list[str]) -> Actions:
        """None if the model did not deal with it."""
        adaptive, said = exchange.config.adaptive, exchange.plan.standing.rounds[-1].answer
        async with self.subrequests.attempt(exchange, "check") as attempt:
            again = await attempt.ask(editor.continued(exchange.body, said, request_to_check(details)))
            last, calls = again.turn.rounds[-1], makes_a_call(again.turn)
            if not calls and (last.tool_calls or not HEDGE.search(last.answer)):
                attempt.conclude("kept", "it was sent back, and neither checked nor said that it was unsure")
                return None
            summary = f"it was sent back, and {last.outcome if calls else 'said that it was unsure'}"
            attempt.conclude("tool" if calls else "hedged", summary)
            if not adaptive.speak_corrections:
                return []
            line = Append(adaptive.check_line) if calls else Append(last.answer.strip(), by_model=True)
            return [line, AddCalls(last.tool_calls), ResumeFrom(attempt.adopt(again))]
        return None
