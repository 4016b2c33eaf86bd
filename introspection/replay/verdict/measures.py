"""What is measured on a pair of one-round turns. A measure that either side lacks is left out, and is never 0."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from introspection.replay.result import TimeMark, Unit
from proxy.analysis.checks.registry import FLAG_LABELS, OWN_CHECKS
from proxy.analysis.text.endings import STOPPED_BY_SERVER
from proxy.analysis.time_split import server_seconds
from proxy.records import Round, Turn

Values = Iterator[tuple[str, float, float]]


@dataclass(frozen=True)
class Measure:
    label: str
    unit: Unit
    # Which way is better. None if that is a matter of taste.
    wanted: Literal["more", "less", None]
    # A finding's whole interval must lie further from no change than this.
    least: float = 0

    @property
    def is_time(self) -> bool:
        """Its values are logarithms, so that their difference is a ratio."""
        return self.unit in ("seconds", "tokens_per_s")


# A replay runs no tool, and the others are about the set-up.
_NEVER_COMPARED = {"tool_failed", "no_trace", "cache_lost", "thinking_cut"}
_HAVE_OWN_MEASURE = {"bad_tool_call", "cut_off"}
_KINDS = {code: label for code, label in FLAG_LABELS.items() if code not in _NEVER_COMPARED} | {
    OWN_CHECKS: "Own checks"
}
_USE_PROBABILITIES = {"low_confidence", "overconfident", "guessed", "ungrounded", "garbled"}
# The other checks read the rest of the turn as well, which a replayed round does not have.
_READ_ONE_ROUND = {"prompt_truncated", "garbled", "bad_format", "wrong_language", "leaked", "bad_tool_call", "cut_off"}
_READ_ONE_ROUND |= {"broke_character", OWN_CHECKS}
# A machine's speed drifts by about this much with its load and its temperature.
_DRIFT = math.log(1.2)
_SAME_CACHE = 0.2
_FEWEST_TIMED_TOKENS = 4

MEASURES = {
    "warnings": Measure("Any warning", "share", "less"),
    **{f"warning:{code}": Measure(_KINDS[code], "share", "less") for code in _KINDS if code not in _HAVE_OWN_MEASURE},
    "risk": Measure("Risk", "risk", "less", least=0.02),
    "valid_calls": Measure("Valid tool calls", "share", "more"),
    "cut_off": Measure("Cut off or failed", "share", "less"),
    "reference": Measure("Differs from a good answer", "share", "less"),
    "thinking": Measure("Thinking tokens", "tokens", None),
    "first_token": Measure("Time to first token", "seconds", "less", _DRIFT),
    "speed": Measure("Speed", "tokens_per_s", "more", _DRIFT),
}
# What makes each time unfair to compare.
SPOILED_BY: dict[str, set[TimeMark]] = {"first_token": {"other_day", "other_cache"}, "speed": {"other_day"}}


def answer_values(a: Turn, b: Turn, *, whole: bool) -> Values:
    """`whole` is whether the recorded turn has just this round."""
    first, second = a.rounds[0], b.rounds[0]
    yield "cut_off", _is_cut_off(first), _is_cut_off(second)
    if first.error or second.error:
        return
    if (ours := _thinking_tokens(first)) is not None and (theirs := _thinking_tokens(second)) is not None:
        yield "thinking", ours, theirs
    if not all(turn.reviewed and turn.is_reviewable for turn in (a, b)):
        return
    codes = set(_KINDS if whole and not first.tool_calls and not second.tool_calls else _READ_ONE_ROUND)
    if not has_same_evidence(a, b):
        codes -= _USE_PROBABILITIES
    elif whole and a.risk is not None and b.risk is not None:
        yield "risk", a.risk, b.risk
    of_a, of_b = _warnings(a) & codes, _warnings(b) & codes
    yield "warnings", bool(of_a), bool(of_b)
    for code in codes - _HAVE_OWN_MEASURE:
        yield f"warning:{code}", code in of_a, code in of_b
    # A call that was left as text has the warning, and no entry among the calls.
    bad_a, bad_b = "bad_tool_call" in of_a, "bad_tool_call" in of_b
    if (first.tool_calls or bad_a) and (second.tool_calls or bad_b) and not any(map(_is_cut_off, (first, second))):
        yield "valid_calls", not bad_a, not bad_b


def has_same_evidence(a: Turn, b: Turn) -> bool:
    """A side that has probabilities, or was asked again, can get warnings that the other never could."""
    first, second = ((each.probs if each.probs in ("raw", "post_sampling") else None) for each in a.rounds + b.rounds)
    return first == second and not any(turn.risk_signals and turn.risk_signals.checks for turn in (a, b))


def time_values(a: Turn, b: Turn) -> Values:
    first, second = a.rounds[0], b.rounds[0]
    if first.error or second.error:
        return
    if first.first_token_s and second.first_token_s:
        yield "first_token", math.log(first.first_token_s), math.log(second.first_token_s)
    for speed in (_speed_by_server, _speed_by_clock):
        if (ours := speed(first)) and (theirs := speed(second)):
            yield "speed", math.log(ours), math.log(theirs)
            return


def time_marks(a: Turn, b: Turn) -> list[TimeMark]:
    marks: list[TimeMark] = []
    if a.started_at.astimezone().date() != b.started_at.astimezone().date():
        marks.append("other_day")
    first, second = _cached_share(a.rounds[0]), _cached_share(b.rounds[0])
    if (first is None) != (second is None) or abs((first or 0) - (second or 0)) > _SAME_CACHE:
        marks.append("other_cache")
    elif first and second and first < 1 and second < 1 and not 0.5 <= (1 - first) / (1 - second) <= 2:
        marks.append("other_cache")  # of a long prompt, 99% and 90% cached are far apart
    return marks


def _warnings(turn: Turn) -> set[str]:
    """Dismissed ones count, since nobody has gone through the replay's."""
    codes = (flag.code for flag in turn.flags if flag.severity == "warning")
    return {code if code in FLAG_LABELS else OWN_CHECKS for code in codes}


def _is_cut_off(round_: Round) -> bool:
    return bool(round_.error) or round_.finish_reason in STOPPED_BY_SERVER


def _thinking_tokens(round_: Round) -> int | None:
    counted = round_.usage.reasoning_tokens or round_.tokens_by_part()["thinking"]
    return None if round_.reasoning.strip() and not counted else counted


def _cached_share(round_: Round) -> float | None:
    cached, prompt = round_.usage.cached_tokens, round_.usage.prompt_tokens
    return cached / prompt if cached is not None and prompt else None


def _speed_by_server(round_: Round) -> float | None:
    return _speed(round_, server_seconds(round_, "predicted_ms"))


def _speed_by_clock(round_: Round) -> float | None:
    return _speed(round_, round_.first_token_s and round_.duration_s and round_.duration_s - round_.first_token_s)


def _speed(round_: Round, seconds: float | None) -> float | None:
    """The first token comes with the reading of the prompt."""
    tokens = round_.usage.completion_tokens or 0
    return (tokens - 1) / seconds if seconds and seconds > 0 and tokens >= _FEWEST_TIMED_TOKENS else None
