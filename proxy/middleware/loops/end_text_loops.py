"""Watches a reply as it arrives, and ends the thinking or the answer once it is in a loop."""

from proxy.assist.interrupting import end_thinking, stop, with_control
from proxy.assist.loop_watch import LoopWatch
from proxy.assist.reply_plan import Hold
from proxy.config.schema import Config
from proxy.exchange import Exchange, Interruption, Watcher
from proxy.middleware.base import Middleware
from proxy.records import Json
from proxy.wire.dialects.gathering import as_a_stream

# Characters of thinking that may follow a request to end it: the closing sentence, and what was on its way.
_GRACE = 300


class EndTextLoops(Middleware):
    def enabled(self, config: Config) -> bool:
        return config.adaptive.stop_loops

    async def prepare(self, exchange: Exchange) -> None:
        if not exchange.has_one_reader:
            return
        if not exchange.request.stream:
            exchange.body = as_a_stream(exchange.body, exchange.route.dialect.api) or exchange.body
        if exchange.request.stream or exchange.is_gathered:
            exchange.body = with_control(exchange)

    def hold(self, exchange: Exchange) -> Hold:
        return Hold.CLOSING if exchange.has_one_reader else Hold.NOTHING

    def watch(self, exchange: Exchange) -> Watcher | None:
        if not exchange.has_one_reader:
            return None
        watch, patient_until = LoopWatch(exchange), 0

        def on_event(event: Json) -> bool:
            nonlocal patient_until
            part = watch.looping_part()
            if part == "answer":
                stop(exchange, Interruption("the answer went in circles"))
            elif part == "thinking" and watch.thought > patient_until:
                patient_until = watch.thought + _GRACE
                why = Interruption("the thinking went in circles", wants_answer=True)
                end_thinking(self.runtime, exchange, why)
            return False

        return on_event
