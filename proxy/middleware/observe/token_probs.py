"""Asks the server for token probabilities, and scores the answer by them."""

from functools import cached_property

from cachetools import LRUCache

from proxy.analysis.confidence import Confidence
from proxy.exchange import Exchange
from proxy.middleware.base import Middleware

_MOST_OPEN_TURNS = 256


class TokenProbs(Middleware):
    on_subrequests = True
    acts_alone = False

    @cached_property
    def _so_far(self) -> LRUCache[str, Confidence]:
        """For each turn that waits for tools, so that a round costs the same however many came before."""
        return LRUCache(_MOST_OPEN_TURNS)

    async def prepare(self, exchange: Exchange) -> None:
        thoughts, adaptive, route = exchange.config.thoughts, exchange.config.adaptive, exchange.route
        fields = route.dialect.ask_for_probs(exchange.body, route.server.profile, thoughts.top_tokens)
        if fields is None:
            exchange.why_no_probs = "unsupported"
        elif not thoughts.token_probs or not (exchange.record or adaptive.enabled or adaptive.warn):
            exchange.why_no_probs = "off"
        elif exchange.turn.kind == "background":
            exchange.why_no_probs = "background"
        elif route.upstream.has_refused(exchange.shape):
            exchange.why_no_probs = "refused"
        else:
            exchange.added = exchange.added | fields

    async def finish(self, exchange: Exchange) -> None:
        turn = exchange.turn
        confidence = self._so_far.pop(turn.id, Confidence()).over(turn.rounds)
        turn.confidence = confidence.mean
        if turn.status == "awaiting_tools":
            self._so_far[turn.id] = confidence
