"""Which field of a record is in which table."""

from proxy.store.fields import columns_saved

REVIEW_COLUMNS = ("fact_confidence", "risk", "reviewed", *columns_saved("review"))
TURN_COLUMNS = ("id", *columns_saved("always"), "confidence", "duration_s", *REVIEW_COLUMNS)
# What a person may change, and a later save must not undo.
MARK_COLUMNS = columns_saved("first")
DETAIL_COLUMNS = (
    "flags",
    "meta",
    "upstream",
    "server",
    "model_file",
    "context_size",
    "shortened",
    "user_text",
    "answer",
    "delivered",
    "undelivered",
    "highlight",
    "specifics",
    "names",
    "risk_signals",
    "assists",
)
ROUND_COLUMNS = (
    "api",
    "upstream_id",
    "finish_reason",
    "error",
    "first_token_s",
    "duration_s",
    "probs",
    "usage",
    "timings",
    "truncation",
    "time",
    "cache_loss",
    "settings",
    "tool_calls",
    "reasoning",
    "answer",
)
JSON_COLUMNS = frozenset(
    {"flags", "specifics", "names", "assists", "meta", "usage", "timings", "truncation", "settings", "tool_calls"}
    | {"time", "cache_loss", "risk_signals"}
)
