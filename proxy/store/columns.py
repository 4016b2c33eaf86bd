"""Which field of a record is in which table."""

TURN_COLUMNS = (
    "id",
    "agent",
    "conversation",
    "model",
    "kind",
    "origin",
    "parent_id",
    "status",
    "label",
    "prompt_hash",
    "confidence",
    "fact_confidence",
    "duration_s",
    "reviewed",
)
DETAIL_COLUMNS = (
    "flags",
    "meta",
    "upstream",
    "model_file",
    "context_size",
    "shortened",
    "user_text",
    "answer",
    "delivered",
    "highlight",
    "specifics",
    "names",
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
    "settings",
    "tool_calls",
    "reasoning",
    "answer",
)
JSON_COLUMNS = frozenset(
    {"flags", "specifics", "names", "assists", "meta", "usage", "timings", "settings", "tool_calls"}
)
