"""Decides how much of a reply waits until the middleware has finished with it."""

from proxy.exchange import Exchange
from proxy.middleware.base import Middleware


class Hold(Middleware):
    def prepare(self, exchange: Exchange) -> None:
        adaptive, kind = exchange.config.adaptive, exchange.turn.kind
        if not exchange.config.assists or not adaptive.speak_corrections or kind not in ("chat", "agent"):
            return
        may_be_replaced = adaptive.enabled and kind == "chat" and not exchange.history.tool_results
        exchange.hold = "all" if may_be_replaced and adaptive.delivery == "replace" else "ending"
