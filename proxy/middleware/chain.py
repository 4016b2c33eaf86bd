"""The order of the middleware. One that fails is logged and counted, and the others still run."""

import logging

from proxy.exchange import Exchange
from proxy.middleware.base import Middleware
from proxy.middleware.token_probs import TokenProbs
from proxy.middleware.tool_results import ToolResults
from proxy.runtime import Runtime

log = logging.getLogger(__name__)

ORDER: list[type[Middleware]] = [
    ToolResults,
    TokenProbs,
]


class Chain:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._members = [member(runtime) for member in ORDER]

    def prepare(self, exchange: Exchange) -> None:
        for member in self._members:
            try:
                member.prepare(exchange)
            except Exception:
                self._failed(member)

    async def finish(self, exchange: Exchange) -> None:
        for member in self._members:
            try:
                await member.finish(exchange)
            except Exception:
                self._failed(member)

    def _failed(self, member: Middleware) -> None:
        name = type(member).__name__
        log.exception("%s failed; the reply is not affected.", name)
        self._runtime.metrics.middleware_failures.labels(name).inc()
