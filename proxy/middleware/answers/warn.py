"""Adds one line to a chat reply that is likely a guess."""

from proxy.analysis.risk.wording import is_risky
from proxy.assist.actions import Append
from proxy.assist.reply_plan import Hold
from proxy.assist.warning_line import guess_line
from proxy.config.schema import Config
from proxy.exchange import Exchange
from proxy.middleware.base import Actions, Middleware, hold_to_correct, is_open
from proxy.records import Assist


class Warn(Middleware):
    def enabled(self, config: Config) -> bool:
        return _is_on(config)

    def hold(self, exchange: Exchange) -> Hold:
        return hold_to_correct(exchange, Hold.ENDING)

    async def finish(self, exchange: Exchange) -> Actions:
        turn, plan = exchange.turn, exchange.plan
        if not exchange.route.editor or not is_open(exchange) or plan.all_calls:
            return None
        await self.runtime.reviewer.wait_for(turn)
        is_hedged = any(assist.outcome == "hedged" for assist in turn.assists)
        # Our line would confuse a frontend's "continue".
        if is_hedged or plan.standing.rounds[-1].finish_reason == "length" or not calls_for_warning(exchange):
            return None
        line = guess_line(plan.standing, _votes_differ(exchange), self.link_to(exchange))
        turn.assists = [*turn.assists, Assist("warn", "hedged", "the reader was told that it is likely a guess")]
        return [Append(line)]


def calls_for_warning(exchange: Exchange) -> bool:
    return _is_on(exchange.config) and (is_risky(exchange.plan.standing) or _votes_differ(exchange))


def _is_on(config: Config) -> bool:
    return config.adaptive.warn and config.adaptive.speak_corrections


def _votes_differ(exchange: Exchange) -> bool:
    return any(assist.outcome == "unsure" for assist in exchange.turn.assists)
