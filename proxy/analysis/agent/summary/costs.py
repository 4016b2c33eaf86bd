"""What an agent's work cost, how full its context got, and where its client compacted the history."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from proxy.analysis.text.wording import counted
from proxy.records import Round, Turn

# A history otherwise only grows, but for a reminder that a client takes out again.
_SHRUNK_TO, _LEAST_FALL = 0.8, 500
# How clients introduce the summary that stands in for a history.
_RESUMES = re.compile(
    r"\s*(?:This session is being continued from a previous conversation|Another language model started to solve)"
)


@dataclass(slots=True)
class Cost:
    """Null where nothing was reported. `seconds` includes the tools' time, but not pauses between turns."""

    seconds: float | None
    model_seconds: float | None
    prompt_tokens: int | None
    cached_tokens: int | None
    completion_tokens: int | None
    text: str = ""


@dataclass(slots=True)
class Compaction:
    """It came before this `round`, counted from 0 through the whole summary, and this `step` if one follows."""

    round: int
    step: int | None
    tokens_before: int | None
    tokens_after: int | None
    text: str


@dataclass(slots=True)
class ContextUse:
    size: int | None = None
    peak: int | None = None
    # Each round's prompt, in tokens.
    prompts: list[int | None] = field(default_factory=list)
    compactions: list[Compaction] = field(default_factory=list)
    text: str = "How full the context got was not reported."


def cost_of(turns: Sequence[Turn]) -> Cost:
    rounds = [round_ for turn in turns for round_ in turn.rounds]
    cost = Cost(
        _seconds(turn.duration_s for turn in turns),
        _seconds(round_.duration_s for round_ in rounds),
        _total(round_.usage.prompt_tokens for round_ in rounds),
        _total(round_.usage.cached_tokens for round_ in rounds),
        _total(round_.usage.completion_tokens for round_ in rounds),
    )
    time = counted(len(rounds), "round") + (f" in {_duration(cost.seconds)}" if cost.seconds else "")
    time += f", of which the model took {_duration(cost.model_seconds)}" if cost.seconds and cost.model_seconds else ""
    cached = f" ({cost.cached_tokens:,} from the cache)" if cost.cached_tokens else ""
    parts = [f"read {counted(cost.prompt_tokens, 'token')}{cached}"] if cost.prompt_tokens else []
    parts += [f"wrote {counted(cost.completion_tokens, 'token')}"] if cost.completion_tokens else []
    counts = sum(bool(round_.usage.prompt_tokens or round_.usage.completion_tokens) for round_ in rounds)
    who = "It" if counts == len(rounds) else f"In the {counted(counts, 'round')} with token counts, it"
    cost.text = f"{time}. " + (f"{who} {' and '.join(parts)}." if parts else "Tokens were not counted.")
    return cost


def context_of(turns: Sequence[Turn]) -> ContextUse:
    use, step, steps = ContextUse(), 1, sum(len(round_.tool_calls) for turn in turns for round_ in turn.rounds)
    # A sub-agent in the same conversation has a system prompt and a history of its own.
    latest: dict[tuple[str, str | None], int] = {}
    dropped: dict[tuple[str, str | None], float] = {}
    for turn in turns:
        thread, marked = (turn.model, turn.prompt_hash), turn.meta.get("compacted_before_rounds")
        for number, round_ in enumerate(turn.rounds):
            before, tokens = latest.get(thread), round_.usage.prompt_tokens or None
            is_told = (isinstance(marked, list) and number in marked) or (not number and _RESUMES.match(turn.user_text))
            kept = (before or 0) - (0 if number else dropped.pop(thread, 0))
            has_shrunk = tokens and not round_.truncation and tokens < min(kept * _SHRUNK_TO, kept - _LEAST_FALL)
            if is_told or has_shrunk:
                sizes = f": the prompt went from {before:,} to {tokens:,} tokens" if before and tokens else ""
                following, text = step if step <= steps else None, f"The client compacted the history{sizes}."
                use.compactions.append(Compaction(len(use.prompts), following, before, tokens, text))
            use.prompts.append(tokens)
            step += len(round_.tool_calls)
            if tokens:
                latest[thread] = tokens
                if (held := tokens + (round_.usage.completion_tokens or 0)) > (use.peak or 0):
                    use.peak, use.size = held, turn.context_size
        # Templates leave out the thinking of earlier turns, which is no compaction.
        dropped[thread] = sum(map(_most_thinking_tokens, turn.rounds))
    if use.peak:
        limit = (
            f" of {use.size:,} tokens ({use.peak / use.size:.0%})" if use.size else " tokens; its limit is not known"
        )
        use.text = f"The context reached {use.peak:,}{limit}."
    return use


def _most_thinking_tokens(round_: Round) -> float:
    return round_.usage.reasoning_tokens or len(round_.reasoning) / 2


def _total(counts: Iterable[int | None]) -> int | None:
    known = [count for count in counts if count is not None]
    return sum(known) if known else None


def _seconds(times: Iterable[float | None]) -> float | None:
    known = [max(time, 0) for time in times if time is not None]
    return round(sum(known), 3) if known else None


def _duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 90 else f"{seconds / 60:.0f} min"
