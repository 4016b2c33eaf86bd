"""Reviews a turn once it has ended."""

import asyncio

from proxy.analysis.case import Case
from proxy.analysis.review import review
from proxy.exchange import Exchange
from proxy.middleware.base import Middleware

# Past this many characters, review takes long enough to be felt by other streams.
_QUICK_SIZE = 20_000


class Review(Middleware):
    async def finish(self, exchange: Exchange) -> None:
        turn, request = exchange.turn, exchange.request
        if not turn.is_reviewable or not exchange.config.review.enabled:
            return
        case = Case(turn, exchange.config, request.messages, request.tools, request.max_tokens)
        produced = sum(len(round_.reasoning) + len(round_.answer) for round_ in turn.rounds)
        if produced + len(exchange.raw_body) // 4 > _QUICK_SIZE:
            await asyncio.to_thread(review, case, self.runtime.check_failed)
        else:
            review(case, self.runtime.check_failed)
