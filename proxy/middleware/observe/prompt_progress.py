"""Asks the server how far it has read the prompt, while somebody is watching."""

from proxy.exchange import Exchange
from proxy.middleware.base import Middleware


class PromptProgress(Middleware):
    acts_alone = False

    async def prepare(self, exchange: Exchange) -> None:
        route = exchange.route
        if not self.runtime.spectators or not exchange.record or exchange.body.get("stream") is not True:
            return
        is_open = "return_progress" not in exchange.body and not route.upstream.has_refused(exchange.shape)
        if is_open and route.dialect.api in route.server.profile.apis_with_progress:
            exchange.added = exchange.added | {"return_progress": True}
