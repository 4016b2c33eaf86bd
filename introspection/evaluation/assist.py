"""Replays the ways of taking a second look on stored answers, to see what each gains and costs."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from introspection.evaluation.assist_samples import Sample
from introspection.evaluation.confidence import is_right
from introspection.reflection.stopping import Rule
from proxy.assist.voting import Decision, count_votes, is_shaky, judge_rethink, steadiness
from proxy.config.schema import Config
from proxy.records import Json, Turn

_THRESHOLDS = [step / 20 for step in range(8, 21)]
_SHARES = [step / 20 for step in range(1, 21)]


class Ending(NamedTuple):
    """What a question came to. `outcome` is None if it got no second look."""

    right: bool
    extra_tokens: int = 0
    outcome: str | None = None


class Replay(NamedTuple):
    first: Turn
    plain: Ending
    vote: Ending
    rethink: Ending
    reflect: Ending | None


def score(samples: Sequence[Sample], config: Config) -> Json:
    """Every other question tunes the trigger, and the rest show what that is worth."""
    replays = [_replay(sample, config) for sample in samples]
    tuning, reporting = replays[::2], replays[1::2]
    recommended = _recommend(tuning, config)
    tuned = _with_trigger(config, recommended) if recommended else None
    return {
        "configured": config.adaptive.model_dump(include={"votes", "rethink_below", "max_share"}),
        "recommended": recommended,
        "rethinks_thought": any(sample.rethink.rounds[-1].reasoning.strip() for sample in samples),
        # Half of all the questions chose the recommendation, so it has no place among their results.
        "all": _compare(replays, tuning, config, None),
        "tuning": _compare(tuning, tuning, config, tuned),
        "reporting": _compare(reporting, tuning, config, tuned),
    }


def paired_interval(fixed: int, broken: int, total: int) -> tuple[float, float]:
    """Bonett and Price's 95% interval for the change in accuracy. It stays open when no answer changed."""
    up, down = (fixed + 1) / (total + 2), (broken + 1) / (total + 2)
    margin = 1.96 * math.sqrt((up + down - (up - down) ** 2) / (total + 2))
    return round(max(-1.0, up - down - margin), 4), round(min(1.0, up - down + margin), 4)


def _replay(sample: Sample, config: Config) -> Replay:
    first = sample.plain
    plain = Ending(is_right(sample.question, first))
    # The proxy does not compare half an answer with a whole one.
    if first.rounds[-1].outcome != "answered":
        return Replay(first, plain, plain, plain, _reflected(sample, plain))

    def ending(decision: Decision, extra: Sequence[Turn]) -> Ending:
        return Ending(is_right(sample.question, decision.winner or first), sum(map(_tokens, extra)), decision.outcome)

    so_far = (sample.votes[: count + 1] for count in range(len(sample.votes)))
    vote = next(ending(found, extra) for extra in so_far if (found := count_votes(first, extra, len(sample.votes))))
    rethink = ending(judge_rethink(first, sample.rethink, config), [sample.rethink])
    return Replay(first, plain, vote, rethink, _reflected(sample, plain))


def _reflected(sample: Sample, plain: Ending) -> Ending | None:
    """The last whole answer stands."""
    if not sample.reflections:
        return None if sample.reflections is None else plain
    turns = [sample.plain, *sample.reflections]
    last = next(turn for turn in reversed(turns) if turn.rounds[-1].outcome == "answered")
    ending = Rule(sample.question.question).ending(turns) or {"stopped": "limit"}
    return Ending(is_right(sample.question, last), sum(map(_tokens, sample.reflections)), ending["stopped"])


def _compare(part: Sequence[Replay], history: Sequence[Replay], config: Config, tuned: Config | None) -> Json:
    policies = {
        "plain": [replay.plain for replay in part],
        "vote": _when_shaky("vote", part, history, config),
        "rethink": _when_shaky("rethink", part, history, config),
        "always_vote": [replay.vote for replay in part],
    } | ({"recommended_vote": _when_shaky("vote", part, history, tuned)} if tuned else {})
    if always := [replay.reflect for replay in part if replay.reflect]:
        policies |= {"reflect": _when_shaky("reflect", part, history, config), "always_reflect": always}
    return {
        "questions": len(part),
        "plain_tokens": sum(_tokens(replay.first) for replay in part),
        "cut_off": sum(replay.first.rounds[-1].finish_reason == "length" for replay in part),
        "policies": {name: _tally(part, endings) for name, endings in policies.items()},
    }


def _when_shaky(mode: str, part: Sequence[Replay], history: Sequence[Replay], config: Config) -> list[Ending]:
    """`history` stands for the model's earlier turns, of which `max_share` is a share."""

    def steady(replay: Replay) -> float | None:
        return steadiness(replay.first.confidence, replay.first.fact_confidence, config)

    earlier = [value for replay in history if (value := steady(replay)) is not None]
    return [
        getattr(replay, mode) if is_shaky(steady(replay), earlier, config.adaptive.max_share) else replay.plain
        for replay in part
    ]


def _tally(part: Sequence[Replay], endings: Sequence[Ending]) -> Json:
    changes = Counter(ending.right - replay.plain.right for replay, ending in zip(part, endings, strict=True))
    outcomes = Counter(ending.outcome for ending in endings if ending.outcome)
    total, right, fixed, broken = len(part), sum(ending.right for ending in endings), changes[1], changes[-1]
    return {
        "right": right,
        "accuracy": round(right / total, 4),
        "difference": round((fixed - broken) / total, 4),
        "interval": paired_interval(fixed, broken, total) if outcomes else None,
        "fixed": fixed,
        "broken": broken,
        "extra_tokens": sum(ending.extra_tokens for ending in endings),
        "looked_at": round(outcomes.total() / total, 4),
        "outcomes": dict(outcomes),
    }


def _recommend(tuning: Sequence[Replay], config: Config) -> Json | None:
    """The cheapest trigger that keeps most of always-voting's gain for half its tokens. None if none gains."""
    always, now = _tally(tuning, [replay.vote for replay in tuning]), config.adaptive
    ranked = []
    for threshold in sorted({*_THRESHOLDS, now.rethink_below}):
        for share in sorted({*_SHARES, now.max_share}):
            trigger = {"rethink_below": threshold, "max_share": share}
            tally = _tally(tuning, _when_shaky("vote", tuning, tuning, _with_trigger(config, trigger)))
            # More than all of the gain would be luck, and is not worth a token.
            gain = min(tally["difference"], always["difference"])
            change = abs(threshold - now.rethink_below) + abs(share - now.max_share)
            if gain > 0 and tally["extra_tokens"] <= always["extra_tokens"] / 2:
                ranked.append(((-gain, tally["extra_tokens"], change), trigger))
    return min(ranked, key=lambda each: each[0])[1] if ranked else None


def _with_trigger(config: Config, trigger: Json) -> Config:
    return config.model_copy(update={"adaptive": config.adaptive.model_copy(update=trigger)})


def _tokens(turn: Turn) -> int:
    return sum(round_.tokens_by_part().total() for round_ in turn.rounds)
