"""Every middleware, in the order in which its hooks run."""

from proxy.middleware.base import Middleware
from proxy.middleware.context_window import ContextWindow
from proxy.middleware.end_circles import EndCircles
from proxy.middleware.follow_through import FollowThrough
from proxy.middleware.lost_cache import LostCache
from proxy.middleware.offer_tools import OfferTools
from proxy.middleware.prompt_notes import PromptNotes
from proxy.middleware.prompt_progress import PromptProgress
from proxy.middleware.repair_text_calls import RepairTextCalls
from proxy.middleware.require_reasoning import RequireReasoning
from proxy.middleware.resample import Resample
from proxy.middleware.review import Review
from proxy.middleware.rewrite_history import ApplyEdits, RememberEdits, RememberUnsourced
from proxy.middleware.run_tools import RunTools
from proxy.middleware.self_check import SelfCheck
from proxy.middleware.spare_slot import SpareSlot
from proxy.middleware.stabilize import Stabilize
from proxy.middleware.stop_loops import StopLoops
from proxy.middleware.thinking_budget import ThinkingBudget
from proxy.middleware.token_probs import TokenProbs
from proxy.middleware.tool_history import ApplyToolHistory, RememberToolHistory
from proxy.middleware.tool_results import ToolResults
from proxy.middleware.unsourced_details import UnsourcedDetails
from proxy.middleware.verify_claims import VerifyClaims
from proxy.middleware.warn import Warn
from proxy.middleware.wind_up import WindUp
from proxy.middleware.written_calls import WrittenCalls

ORDER: list[type[Middleware]] = [
    ContextWindow,
    LostCache,
    ApplyToolHistory,
    ApplyEdits,
    PromptNotes,
    ToolResults,
    ThinkingBudget,
    OfferTools,
    RepairTextCalls,
    RunTools,
    EndCircles,
    WindUp,
    PromptProgress,
    TokenProbs,
    WrittenCalls,
    StopLoops,
    Stabilize,
    SpareSlot,
    Review,
    FollowThrough,
    VerifyClaims,
    Resample,
    SelfCheck,
    UnsourcedDetails,
    Warn,
    RequireReasoning,
    RememberEdits,
    RememberUnsourced,
    RememberToolHistory,
]
