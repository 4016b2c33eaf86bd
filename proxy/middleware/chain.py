"""The order of the middleware. One that fails is logged and counted, and the others still run."""

from proxy.exchange import Exchange
from proxy.middleware.base import Middleware
from proxy.middleware.review import Review
from proxy.middleware.token_probs import TokenProbs
from proxy.middleware.tool_results import ToolResults
from proxy.runtime import Runtime

ORDER: list[type[Middleware]] = [
    ToolResults,
    TokenProbs,
    Review,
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
        self._runtime.middleware_failed(type(member).__name__)
