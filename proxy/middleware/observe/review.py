"""Reviews a turn after each round."""

import asyncio

from proxy.analysis.case import Case
from proxy.config.schema import Config
from proxy.conversation.text_agents.reading import as_tool_loop
from proxy.exchange import Exchange
from proxy.middleware.base import Middleware

# A client's reply waits this long. After that it ends, and the flags follow.
_DEADLINE_S = 0.05


class Review(Middleware):
    on_subrequests = True
    acts_alone = False

    def enabled(self, config: Config) -> bool:
        return config.review.enabled

    async def finish(self, exchange: Exchange) -> None:
        turn, request = exchange.turn, exchange.request
        if turn.is_reviewable:
            messages = as_tool_loop(request.messages, exchange.history.client)
            case = Case(turn, exchange.config, messages, request.tools, request.max_tokens)
            reviewing = self.runtime.reviewer.start(case, len(exchange.raw_body))
            await asyncio.wait([reviewing], timeout=_DEADLINE_S if turn.origin in ("client", "choice") else None)
