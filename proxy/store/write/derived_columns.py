"""The columns that are worked out from a turn when it is saved, so that counting reads no text."""

from typing import Literal

from proxy.analysis.checks.cut_off import CONTEXT_SLACK, OVERFLOW
from proxy.analysis.checks.registry import FLAG_LABELS, flag_bits
from proxy.records import Flag, Json, Round, Turn, to_json

CutOffCause = Literal["max_tokens", "context", "limit", "filter", "failure"]


def measures(turn: Turn) -> Json:
    thoughtful = [round_ for round_ in turn.rounds if round_.reasoning.strip()]
    tokens = [round_.tokens_by_part()["thinking"] for round_ in thoughtful]
    causes = (_cut_off_by(round_, turn.context_size) for round_ in reversed(turn.rounds))
    return {
        "round_count": len(turn.rounds),
        "call_count": sum(len(round_.tool_calls) for round_ in turn.rounds),
        "introspected": turn.introspected,
        "thinking_chars": sum(len(round_.reasoning) for round_ in thoughtful) or None,
        "thinking_tokens": sum(tokens) if tokens and all(tokens) else None,
        "cut_off_by": next(filter(None, causes), "failure" if turn.status == "error" else None),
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
