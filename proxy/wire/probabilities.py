"""Token probabilities in each shape that servers send them."""

import math
from typing import Any

from proxy.records import Alternative, Json, Token
from proxy.wire.loose_json import as_count, as_object, as_objects, as_text

# Servers write "impossible" or "unknown" as -9999, -1e38 or minus infinity.
_NOT_A_MEASUREMENT = -9999


def _logprob(entry: Json) -> float | None:
    value = entry.get("logprob")
    if type(value) is float and _NOT_A_MEASUREMENT < value <= 0:
        return value
    if isinstance(value, int | float):
        return min(float(value), 0.0) if _NOT_A_MEASUREMENT < value < 1e-3 else None
    value = entry.get("prob")
    return math.log(value) if isinstance(value, int | float) and 0 < value <= 1 else None


def read_entries(entries: Any) -> list[Token]:
    """Tokens, not yet assigned to a part. This runs for every token, so it is written for speed."""
    tokens = []
    for entry in as_objects(entries):
        text, token_id, logprob = as_text(entry.get("token")), as_count(entry.get("id")), _logprob(entry)
        top = as_objects(entry.get("top_logprobs") or entry.get("top_probs"))
        if logprob == 0 and not top:
            logprob = None  # speculative decoding reports drafted tokens like this
        alternatives = []
        for other in top:
            other_id, other_text = other.get("id"), other.get("token")
            chosen = other_text == text if token_id is None or other_id is None else other_id == token_id
            if not chosen and (other_logprob := _logprob(other)) is not None:
                alternatives.append(Alternative(as_text(other_text), other_logprob, as_count(other_id)))
        tokens.append(Token(text, "other", 0, logprob, token_id, alternatives))
    return tokens


def entries_of(logprobs: Json) -> Any:
    """The entries of a choice's `logprobs`, which the completions API gives as parallel lists."""
    if "tokens" not in logprobs:
        return logprobs.get("content")
    texts = logprobs["tokens"] or []
    tops = logprobs.get("top_logprobs") or [None] * len(texts)
    return [
        {
            "token": text,
            "logprob": logprob,
            "top_logprobs": [{"token": other, "logprob": value} for other, value in as_object(top).items()],
        }
        for text, logprob, top in zip(texts, logprobs.get("token_logprobs") or [], tops, strict=False)
    ]
