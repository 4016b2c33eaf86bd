"""The order of the middleware. One that fails is logged and counted, and the others still run."""

from proxy.assist.subrequests import Looks
from proxy.exchange import Exchange
from proxy.middleware.base import Middleware
from proxy.middleware.follow_through import FollowThrough
from proxy.middleware.hold import Hold
from proxy.middleware.offer_tools import OfferTools
from proxy.middleware.prompt_notes import Notes
from proxy.middleware.repair_text_calls import Rescue
from proxy.middleware.require_reasoning import Receipts
from proxy.middleware.resample import SecondLook
from proxy.middleware.review import Review
from proxy.middleware.rewrite_history import ApplyEdits, RememberEdits
from proxy.middleware.run_tools import RunTools
from proxy.middleware.self_check import SelfCheck
from proxy.middleware.thinking_budget import Budget
from proxy.middleware.token_probs import TokenProbs
from proxy.middleware.tool_history import ApplyToolHistory, RememberToolHistory
from proxy.middleware.tool_results import ToolResults
from proxy.middleware.unsourced_details import GroundingActions
from proxy.runtime import Runtime

ORDER: list[type[Middleware]] = [
    ApplyToolHistory,
    ApplyEdits,
    Notes,
    ToolResults,
    Budget,
    Hold,
    OfferTools,
    Rescue,
    RunTools,
    TokenProbs,
    Review,
    FollowThrough,
    SecondLook,
    SelfCheck,
    GroundingActions,
    Receipts,
    RememberEdits,
    RememberToolHistory,
]

# A nudge, a check or a replacement may end in a call to one of our tools, whose answer is then finished afresh.
_MOST_PASSES = 4


class Chain:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        looks = Looks(runtime, self.prepare, self.finish)
        self._members = [member(runtime, looks) for member in ORDER]

    async def prepare(self, exchange: Exchange) -> None:
        for member in self._members:
            try:
                await member.prepare(exchange)
            except Exception:
                self._failed(member)

    async def finish(self, exchange: Exchange) -> None:
        for _ in range(_MOST_PASSES):
            for member in self._members:
                try:
                    await member.finish(exchange)
                except Exception:
                    self._failed(member)
            if not exchange.has_own_calls:
                break

    def _failed(self, member: Middleware) -> None:
        self._runtime.middleware_failed(type(member).__name__)
