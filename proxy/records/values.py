"""The values that the fields of a record can take."""

from typing import Annotated, Any, Literal

from pydantic import Field

Json = dict[str, Any]
Api = Literal[
    "chat",
    "completions",
    "native",
    "responses",
    "messages",
    "ollama_chat",
    "ollama_generate",
    "lmstudio_chat",
    "gemini",
]
Kind = Literal["chat", "agent", "structured", "background"]
Status = Literal["complete", "awaiting_tools", "cancelled", "interrupted", "error"]
Part = Literal["thinking", "answer", "tool_call", "other"]
Probs = Literal["raw", "post_sampling", "off", "background", "unsupported", "refused", "absent"]
Severity = Literal["warning", "note"]
Basis = Literal["behaviour", "account"]
Verdict = Literal["backed", "unsourced", "hedged", "from_memory"]
SourceKind = Literal["system", "user", "tool", "arithmetic"]
AssistKind = Literal[
    "vote",
    "rethink",
    "follow_through",
    "verify_claims",
    "stop_loops",
    "wind_up",
    "check",
    "hedge",
    "warn",
    "recall",
    "self_check",
    "replacement",
    "tools",
    "rescue",
    "no_tools",
    "stabilize",
]
CacheCause = Literal[
    "system_line",
    "system_edited",
    "tools_changed",
    "tools_reordered",
    "history_rewritten",
    "history_compacted",
    "thinking_dropped",
    "background",
    "other_client",
    "reloaded",
    "no_rollback",
    "cache_off",
    "unknown",
]
StepOutcome = Literal["worked", "failed", "unknown"]
RunKind = Literal["tests", "build", "lint"]
RiskLevel = Literal["low", "medium", "high"]
Rating = Literal["good", "bad"]
Receipt = Literal["tainted", "pending", "approved", "rejected"]
Decision = Literal["approved", "rejected", "timed_out", "hung_up", "stopped"]
Outcome = Literal[
    "held",
    "corrected",
    "unsure",
    "tool",
    "kept",
    "answered",
    "hedged",
    "failed",
    "timed_out",
    "yielded",
    "cancelled",
    "given",
    "ended",
    "approved",
    "rejected",
]
Logprob = Annotated[float, Field(le=0, gt=-9999)]
Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=0, lt=2**53)]
Seconds = Annotated[float, Field(ge=0, lt=1e10)]
WHY_NO_PROBS: dict[Probs, str] = {
    "off": "thoughts.token_probs is off",
    "background": "background requests never ask for them",
    "unsupported": "this server gives none on this API",
    "refused": "the server refused the request for them",
    "absent": "the server sent none",
}
