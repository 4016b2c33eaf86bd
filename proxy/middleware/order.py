"""Every middleware, in the order in which its hooks run."""

from proxy.middleware.answers.self_check import SelfCheck
from proxy.middleware.answers.unsourced_details import UnsourcedDetails
from proxy.middleware.answers.verify_claims import VerifyClaims
from proxy.middleware.answers.vote_or_rethink import VoteOrRethink
from proxy.middleware.answers.warn import Warn
from proxy.middleware.base import Middleware
from proxy.middleware.cache.spare_slot import SpareSlot
from proxy.middleware.cache.stabilize import Stabilize
from proxy.middleware.loops.answer_now import AnswerNow
from proxy.middleware.loops.end_text_loops import EndTextLoops
from proxy.middleware.loops.point_out_step_loops import PointOutStepLoops
from proxy.middleware.observe.context_window import ContextWindow
from proxy.middleware.observe.lost_cache import LostCache
from proxy.middleware.observe.prompt_progress import PromptProgress
from proxy.middleware.observe.review import Review
from proxy.middleware.observe.token_probs import TokenProbs
from proxy.middleware.observe.tool_results import ToolResults
from proxy.middleware.observe.written_calls import WrittenCalls
from proxy.middleware.rewrite_history import ApplyEdits, RememberEdits, RememberUnsourced
from proxy.middleware.thinking.prompt_notes import PromptNotes
from proxy.middleware.thinking.require_reasoning import RequireReasoning
from proxy.middleware.thinking.thinking_budget import ThinkingBudget
from proxy.middleware.tools.follow_through import FollowThrough
from proxy.middleware.tools.offer_tools import OfferTools
from proxy.middleware.tools.repair_text_calls import RepairTextCalls
from proxy.middleware.tools.run_tools import RunTools
from proxy.middleware.tools.tool_history import ApplyToolHistory, RememberToolHistory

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
    EndTextLoops,
    AnswerNow,
    PromptProgress,
    TokenProbs,
    WrittenCalls,
    PointOutStepLoops,
    Stabilize,
    SpareSlot,
    Review,
    FollowThrough,
    VerifyClaims,
    VoteOrRethink,
    SelfCheck,
    UnsourcedDetails,
    Warn,
    RequireReasoning,
    RememberEdits,
    RememberUnsourced,
    RememberToolHistory,
]
