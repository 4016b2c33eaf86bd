"""Asks the server for token probabilities, and scores the answer by them."""

from proxy.analysis.confidence import mean_confidence
from proxy.exchange import Exchange
from proxy.middleware.base import Middleware


class TokenProbs(Middleware):
    async def prepare(self, exchange: Exchange) -> None:
        thoughts = exchange.config.thoughts
        fields = exchange.dialect.ask_for_probs(exchange.body, exchange.server.profile, thoughts.top_tokens)
        if fields is None:
            exchange.why_no_probs = "unsupported"
        elif not thoughts.token_probs or not (exchange.record or exchange.config.adaptive.enabled):
            exchange.why_no_probs = "off"
        elif exchange.turn.kind == "background":
            exchange.why_no_probs = "background"
        elif exchange.upstream.has_refused(exchange.shape):
            exchange.why_no_probs = "refused"
        else:
            exchange.added |= fields

    async def finish(self, exchange: Exchange) -> None:
        exchange.turn.confidence = mean_confidence(exchange.turn.rounds)
