"""The columns that are worked out from a turn when it is saved, so that counting reads no text."""

import time
from dataclasses import replace
from typing import Literal

from proxy.analysis.checks.cut_off import CONTEXT_SLACK, OVERFLOW
from proxy.analysis.checks.registry import FLAG_LABELS, flag_bits
from proxy.records import Flag, Json, Round, Turn, to_json

CutOffCause = Literal["max_tokens", "context", "limit", "filter", "failure"]
# Up to this many rounds, indexing a turn anew for each is cheap.
_SHORT_LOOP = 8


def measures(turn: Turn, stored: Json) -> Json:
    """`stored` is the turn's row, or empty. The text and tokens of the rounds that it covers are not read again."""
    added = replace(turn, rounds=turn.rounds[stored.get("round_count", 0) :])
    thoughts = [(len(r.reasoning), r.tokens_by_part()["thinking"]) for r in added.rounds if r.reasoning.strip()]
    if stored.get("thinking_chars"):
        thoughts.append((stored["thinking_chars"], stored["thinking_tokens"]))
    tokens = [count for _, count in thoughts]
    causes = (_cut_off_by(round_, turn.context_size) for round_ in reversed(turn.rounds))
    return {
        "round_count": len(turn.rounds),
        "call_count": sum(not call.withheld for round_ in turn.rounds for call in round_.tool_calls),
        "introspected": stored.get("introspected") or added.introspected,
        "thinking_chars": sum(chars for chars, _ in thoughts) or None,
        "thinking_tokens": sum(tokens) if tokens and all(tokens) else None,
        "cut_off_by": next(filter(None, causes), "failure" if turn.status == "error" else None),
        "second_look": next((each.outcome for each in turn.assists if each.kind in ("vote", "rethink")), None),
        # Its start and its duration do not give this, once the clock has been set or the machine has slept.
        "paused_at": int(time.time() * 1000) if turn.status == "awaiting_tools" else None,
        # An imported turn can wait for ever, and every search would have to read it.
        "unindexed": (turn.status, turn.origin) == ("awaiting_tools", "client") and len(turn.rounds) > _SHORT_LOOP,
    }


def flag_columns(flags: list[Flag]) -> Json:
    own = {(flag.code, flag.label, _warns(flag), flag.dismissed) for flag in flags if flag.code not in FLAG_LABELS}
    return {
        "flags": flag_bits(flag.code for flag in flags),
        "warnings": flag_bits(flag.code for flag in flags if _warns(flag)),
        "dismissed": flag_bits(flag.code for flag in flags if flag.dismissed),
        "own_flags": to_json(sorted(own)).decode(),
    }


def _warns(flag: Flag) -> bool:
    return flag.severity == "warning" and not flag.dismissed


def _cut_off_by(round_: Round, context_size: int | None) -> CutOffCause | None:
    if round_.finish_reason == "length":
        written, read = round_.usage.completion_tokens, round_.usage.prompt_tokens
        if written is not None and round_.token_limit and written >= round_.token_limit:
            return "max_tokens"
        if written is not None and read and context_size and read + written >= context_size - CONTEXT_SLACK:
            return "context"
        return "limit"
    if round_.error:
        return "context" if OVERFLOW.search(round_.error) else "failure"
    return "filter" if round_.finish_reason == "content_filter" else None
