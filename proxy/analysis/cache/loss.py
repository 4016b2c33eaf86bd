"""Decides whether a server read again what it had seen, why, and what that cost."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from proxy.analysis.cache.causes import FIXES
from proxy.analysis.cache.comparison import Comparison, Difference
from proxy.analysis.time_split import server_seconds
from proxy.records import CacheLoss, Round

LEAST_TOKENS, LEAST_SECONDS = 128, 0.5
# Ollama reports up to a few tenths of a second of loading for a model that is in memory.
_LEAST_LOAD_S = 0.5
# Characters only roughly tell where in the tokens a difference lies.
_SLACK, _SLACK_TOKENS = 0.25, 48
# Families with sliding-window or recurrent layers, whose cache cannot be cut back to an earlier token.
_NO_ROLLBACK = re.compile(
    r"gemma[-_ ]?[234]|gpt-oss|qwen3[-_.]?(?:coder-)?next|qwen3\.[56]|mamba|jamba|rwkv|lfm2|nemotron-h|falcon-h1"
    r"|granite-?4\.\d-h",
    re.IGNORECASE,
)
_ONCE = "A restart costs this once. If you did not restart it, its log says why it stopped."
_TEMPLATE_SETTINGS = ("chat_template_kwargs", "reasoning_effort", "think", "lora", "id_slot")


class Other(NamedTuple):
    """A turn that ran on the same server between the two requests."""

    agent: str
    model: str
    kind: str


@dataclass
class Previous:
    turn_id: str
    round: Round
    # False if it is only the client's latest request, in what was taken for another conversation.
    is_linked: bool
    ended_at: float
    others: Sequence[Other] = field(default_factory=list)


class Served(NamedTuple):
    model: str
    model_file: str
    # A hosted server's time includes the network's, and its cache follows rules of its own.
    is_hosted: bool
    was_restarted: bool


def may_matter(round_: Round) -> bool:
    """Quick, and false for most rounds."""
    usage = round_.usage
    read = (usage.prompt_tokens or 0) - (usage.cached_tokens or 0)
    return read >= LEAST_TOKENS and round_.time is not None and round_.time.prompt_s >= LEAST_SECONDS


def find_loss(now: Round, previous: Previous, comparison: Comparison | None, served: Served) -> CacheLoss | None:
    total, counted = now.usage.prompt_tokens or 0, now.usage.cached_tokens
    if not now.time or (counted is None and served.is_hosted) or (not comparison and not previous.is_linked):
        return None
    seen = _seen_tokens(now, previous.round, comparison)
    scale = total / comparison.size if comparison else 0
    change = comparison.difference if comparison else None
    # How much the server could have kept.
    common = min(seen, change.at * scale) if change else seen
    cached = counted if counted is not None else 0 if _read_it_all(now, total - common) else common
    tokens = round(seen - cached)
    seconds = now.time.prompt_s * tokens / max(1, total - cached)
    if tokens < LEAST_TOKENS or seconds < LEAST_SECONDS:
        return None

    if now.truncation and now.truncation.dropped_messages:
        change = Difference("history_compacted", "The server dropped the oldest messages to fit its context.", 0)
    elif not change or common - cached > max(seen - common, _SLACK * common + _SLACK_TOKENS):
        possible = comparison.possible if comparison and counted is not None else []
        nearest = min(possible, key=lambda each: abs(each.at * scale - cached), default=None)
        if nearest and abs(nearest.at * scale - cached) <= _SLACK * cached + _SLACK_TOKENS:
            change = nearest
        elif previous.is_linked and not served.is_hosted:
            change = _by_the_server(now, previous, comparison, served)
        else:
            return None
    if not previous.is_linked and comparison and not comparison.has_history and change.cause != "system_line":
        return None  # a new conversation may well have other instructions
    return CacheLoss(
        change.cause,
        change.summary,
        tokens,
        round(seconds, 2),
        change.fix or FIXES[change.cause],
        change.line,
        change.was,
        change.pattern,
        counted is None or server_seconds(now, "prompt_ms") is None,
        previous.turn_id,
    )


def _seen_tokens(now: Round, before: Round, comparison: Comparison | None) -> float:
    total, earlier = now.usage.prompt_tokens or 0, before.usage.prompt_tokens
    if not comparison:
        return earlier if earlier and earlier <= total else 0
    scale = total / comparison.size
    if not earlier:  # it was stopped or failed, perhaps before the server had read it
        return comparison.seen * scale if before.first_token_s is not None else 0
    most = min(total, earlier + min(comparison.reply * scale, before.usage.completion_tokens or 0))
    return min(most, comparison.seen * scale) if comparison.difference or comparison.possible else most


def _read_it_all(now: Round, new_tokens: float) -> bool:
    """For a server with no count of cached tokens. Reading a token never takes longer than writing one."""
    reading, writing = server_seconds(now, "prompt_ms"), server_seconds(now, "predicted_ms")
    written = now.usage.completion_tokens or 0
    if not reading or not writing or written < 2:
        return False
    # The first token is written as the prompt is read, and the factor allows for a busy machine.
    return reading > 2 * (new_tokens + _SLACK_TOKENS) * writing / (written - 1)


def _by_the_server(now: Round, previous: Previous, comparison: Comparison | None, served: Served) -> Difference:
    """The prompt does not explain it."""
    is_empty, before = not now.usage.cached_tokens, previous.round
    if now.settings.get("cache_prompt") is False:
        return Difference("cache_off", "The request told the server not to use its cache.", 0)
    if served.was_restarted:
        return Difference("reloaded", "The server was restarted since the previous request.", 0, fix=_ONCE)
    swapped = next((other.model for other in previous.others if other.model != served.model), None)
    if is_empty and now.time and now.time.loading_s + (now.time.waiting_s if swapped else 0) >= _LEAST_LOAD_S:
        after = f", after {swapped[:60]} had run" if swapped else ""
        return Difference("reloaded", f"The model was loaded again{after}.", 0)
    if not comparison:
        return Difference("unknown", "The cause is unknown, since the requests are not stored whole to compare.", 0)
    if name := next((key for key in _TEMPLATE_SETTINGS if now.settings.get(key) != before.settings.get(key)), None):
        return Difference("unknown", f"The cause is unknown. The messages begin as before, but {name} changed.", 0)
    if others := [other for other in previous.others if other.model == served.model]:
        other = next((each for each in others if each.kind != "background"), others[0])
        whose = f" from {other.agent[:40]}" if other.agent else ""
        if other.kind == "background":
            return Difference("background", f"A background request{whose} ran in between and took the slot.", 0)
        return Difference("other_client", f"Another conversation{whose} ran in between and took the slot.", 0)
    if (comparison.difference or comparison.possible) and _NO_ROLLBACK.search(f"{served.model} {served.model_file}"):
        summary = "Only the end of the prompt changed, but this kind of model cannot roll its cache back to there."
        return Difference("no_rollback", summary, 0)
    summary = "The cause is unknown: the prompt begins as before, and no other request was recorded in between."
    return Difference("unknown", summary, 0)
