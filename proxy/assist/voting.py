"""When a reply is asked for again, how, and what the answers decide. The proxy and the evaluation both go by this."""

from collections.abc import Sequence
from typing import Final, Literal, NamedTuple

from proxy.analysis.agreement.compare import compare
from proxy.analysis.confidence import probability
from proxy.analysis.risk.wording import is_risky
from proxy.config.schema import AdaptiveConfig, Config
from proxy.records import Json, Outcome, Turn
from proxy.upstream.route import Route

FEWEST_FOR_A_SHARE = 50
# The outcome, as the record spells it, of an answer that stood up to being asked again.
CONFIRMED: Final = "held"
_SHAKY_RUN = 3


class Decision(NamedTuple):
    """`winner` is the answer that takes the first answer's place."""

    outcome: Outcome
    summary: str
    winner: Turn | None = None


def is_shaky(turn: Turn, config: Config) -> bool:
    return is_risky(turn) or (turn.confidence is not None and turn.confidence < config.adaptive.rethink_below)


def shakiness(risk: float | None, confidence: float | None) -> float | None:
    """What turns are ranked by, for `max_share`."""
    return 1 - confidence if risk is None and confidence is not None else risk


def is_due(turn: Turn, earlier: Sequence[float], config: Config) -> bool:
    """`earlier` is the shakiness of the model's recent turns. A small model guesses very often, hence the share."""
    if (own := shakiness(turn.risk, turn.confidence)) is None or not is_shaky(turn, config):
        return False
    ahead = sum(other >= own for other in earlier)
    return len(earlier) < FEWEST_FOR_A_SHARE or ahead <= config.adaptive.max_share * len(earlier)


def resampled(body: Json, mode: Literal["vote", "rethink"], adaptive: AdaptiveConfig, route: Route) -> Json:
    """The request for another answer."""
    body = route.reseeded(body)
    if mode == "rethink":
        return route.with_budget(body, adaptive.deep_budget)
    assert route.editor  # a request that cannot be edited is not asked again
    sampling = route.editor.sampling(body)
    given = sampling.get("temperature")
    warmth = max(given, adaptive.vote_temperature) if isinstance(given, int | float) else adaptive.vote_temperature
    return route.editor.with_sampling(
        body, {"temperature": warmth} | ({"top_k": 40} if sampling.get("top_k") == 1 else {})
    )


def count_votes(first: Turn, more: Sequence[Turn], votes: int) -> Decision | None:
    """None while the votes still to come could change the result."""
    question, to_come, majority = first.user_text, votes - len(more), (votes + 1) // 2 + 1
    asked = len(more) + 1
    callers = [turn for turn in more if makes_a_call(turn)]
    if len(callers) > votes / 2:
        return Decision("tool", f"{len(callers)} of {len(more)} more answers reached for a tool", callers[0])
    answers = [turn for turn in more if is_whole_answer(turn)]
    others = [turn for turn in answers if compare(question, first.answer, turn.answer) != "same"]
    backing = 1 + len(answers) - len(others)
    if backing >= majority:
        return Decision(CONFIRMED, f"{backing} of {asked} answers agree")
    camps = [[b for b in others if b is a or compare(question, a.answer, b.answer) == "same"] for a in others]
    largest = max(camps, key=len, default=[])
    if len(largest) >= majority:
        winner = max(largest, key=lambda turn: turn.confidence or 0)
        if compare(question, first.answer, winner.answer) == "different":
            return Decision("corrected", f"{len(largest)} of {asked} answers agree on something else", winner)
        return Decision("kept", "the other answers are worded differently, but contradict nothing")
    if max(backing, len(largest)) + to_come >= majority or len(callers) + to_come > votes / 2:
        return None
    return Decision("unsure", f"no majority among {asked} answers")


def judge_rethink(first: Turn, second: Turn, config: Config) -> Decision:
    if makes_a_call(second):
        return Decision("tool", "the rethink reached for a tool", second)
    if not is_whole_answer(second):
        return Decision("kept", "the rethink gave no whole answer")
    relation = compare(first.user_text, first.answer, second.answer)
    if relation != "different":
        same = relation == "same"
        return (
            Decision(CONFIRMED, "the same answer again") if same else Decision("kept", "the second contradicts nothing")
        )
    limit = config.review.unlikely_below
    is_weak = second.fact_confidence is not None and second.fact_confidence < limit
    if second.confidence is None or is_weak or is_shaky(second, config) or _has_shaky_run(second, limit):
        return Decision("kept", "the second answer differs, but was not sure either")
    # The gain counts on whichever score made the first answer shaky.
    pairs = ((first.confidence, second.confidence), (first.fact_confidence, second.fact_confidence))
    weak_fact = first.fact_confidence is not None and first.fact_confidence < limit
    gains = [after - before for before, after in pairs[: 1 + weak_fact] if before is not None and after is not None]
    if not gains or max(gains) < config.adaptive.min_gain:
        return Decision("kept", "the second answer differs, but was not enough surer")
    return Decision("corrected", "the second answer differs, and was surer", second)


def makes_a_call(turn: Turn) -> bool:
    last = turn.rounds[-1]
    is_broken = any(flag.code == "bad_tool_call" for flag in turn.flags)
    return bool(last.tool_calls) and last.finish_reason != "length" and not is_broken


def is_whole_answer(turn: Turn) -> bool:
    last = turn.rounds[-1]
    return bool(turn.answer.strip()) and not last.tool_calls and not last.error and last.finish_reason != "length"


def _has_shaky_run(turn: Turn, limit: float) -> bool:
    answer = (probability(token) for token in turn.rounds[-1].tokens if token.part == "answer")
    return "!" * _SHAKY_RUN in "".join("!" if p is not None and p < limit else " " for p in answer)
