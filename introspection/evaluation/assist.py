"""Replays each way of asking again on stored answers, to see what each gains and costs."""

import math
from collections import Counter
from collections.abc import Sequence
from copy import deepcopy
from typing import NamedTuple

from introspection.evaluation.assist_samples import Sample
from introspection.evaluation.auroc import auroc
from introspection.evaluation.confidence import is_right
from introspection.reflection.stopping import Rule
from proxy.analysis.risk.second_opinion import add_check
from proxy.assist.fact_vote import FactVote
from proxy.assist.voting import Decision, count_votes, is_due, judge_rethink, shakiness
from proxy.config.schema import Config
from proxy.records import Json, Turn

_THRESHOLDS = [0, *(step / 20 for step in range(8, 21))]
_SHARES = [step / 20 for step in range(1, 21)]


class Ending(NamedTuple):
    """What a question came to. `outcome` is None if it was not asked again."""

    right: bool
    extra_tokens: int = 0
    outcome: str | None = None


class Replay(NamedTuple):
    first: Turn
    plain: Ending
    # By mode. One that was not tried on this question leaves the plain answer.
    tries: dict[str, Ending]
    # The plain answer's risk if asking again does not bear it out.
    raised_risk: float | None

    def after(self, mode: str) -> Ending:
        return self.tries.get(mode, self.plain)


def score(samples: Sequence[Sample], modes: Sequence[str], config: Config) -> Json:
    """Every other question tunes the trigger, and the rest show what that is worth."""
    replays = [_replay(sample, config) for sample in samples]
    tuning, reporting = replays[::2], replays[1::2]
    recommended = _recommend(tuning, config) if "vote" in modes else None
    tuned = _with_trigger(config, recommended) if recommended else None
    rethinks = (turn for sample in samples for turn in sample.tries.get("rethink", ()))
    return {
        "configured": config.adaptive.model_dump(include={"votes", "rethink_below", "max_share"}),
        "recommended": recommended,
        "rethinks_thought": any(turn.rounds[-1].reasoning.strip() for turn in rethinks),
        # Half of all the questions chose the recommendation, so it has no place among their results.
        "all": _compare(replays, tuning, modes, config, None),
        "tuning": _compare(tuning, tuning, modes, config, tuned),
        "reporting": _compare(reporting, tuning, modes, config, tuned),
    }


def paired_interval(fixed: int, broken: int, total: int) -> tuple[float, float]:
    """Bonett and Price's 95% interval for the change in accuracy. It stays open when no answer changed."""
    up, down = (fixed + 1) / (total + 2), (broken + 1) / (total + 2)
    margin = 1.96 * math.sqrt((up + down - (up - down) ** 2) / (total + 2))
    return round(max(-1.0, up - down - margin), 4), round(min(1.0, up - down + margin), 4)


def _replay(sample: Sample, config: Config) -> Replay:
    first, endings = sample.plain, {}
    for mode, turns in sample.tries.items():
        if mode == "reflect":
            winner, outcome = _reflected(sample.question.question, [first, *turns])
        else:
            outcome, _, winner = _decide(mode, first, turns, config)
        endings[mode] = Ending(is_right(sample.question, winner or first), sum(map(_tokens, turns)), outcome)
    doubted = deepcopy(first) if endings else first
    if endings:
        add_check(doubted, "split_vote", config)
    return Replay(first, Ending(is_right(sample.question, first)), endings, doubted.risk)


def _decide(mode: str, first: Turn, turns: Sequence[Turn], config: Config) -> Decision:
    if mode == "rethink":
        return judge_rethink(first, turns[0], config)
    fact, step = FactVote.of(first), turns[-1].meta.get("sample", "")
    if fact and step.startswith("fact ending"):
        return fact.judge(turns[-1])
    votes = config.adaptive.votes
    decision = fact.count(turns, votes) if fact and step.startswith("fact") else count_votes(first, turns, votes)
    assert isinstance(decision, Decision)  # replies were gathered until there was one
    return decision


def _reflected(question: str, turns: Sequence[Turn]) -> tuple[Turn | None, str]:
    """The last whole answer stands."""
    last = next(turn for turn in reversed(turns) if turn.rounds[-1].outcome == "answered")
    return last, (Rule(question).ending(turns) or {"stopped": "limit"})["stopped"]


def _compare(
    part: Sequence[Replay], history: Sequence[Replay], modes: Sequence[str], config: Config, tuned: Config | None
) -> Json:
    policies = {"plain": [replay.plain for replay in part]}
    for mode in modes:
        policies[mode] = _when_shaky(mode, part, history, config)
        if mode != "rethink":
            policies[f"always_{mode}"] = [replay.after(mode) for replay in part]
    if tuned:
        policies["recommended_vote"] = _when_shaky("vote", part, history, tuned)
    return {
        "questions": len(part),
        "plain_tokens": sum(_tokens(replay.first) for replay in part),
        "cut_off": sum(replay.first.rounds[-1].finish_reason == "length" for replay in part),
        "policies": {
            name: _tally(part, endings) | {"risk": _ranking(part, endings)} for name, endings in policies.items()
        },
    }


def _when_shaky(mode: str, part: Sequence[Replay], history: Sequence[Replay], config: Config) -> list[Ending]:
    """`history` stands for the model's earlier turns, of which `max_share` is a share."""
    earlier = [
        each for replay in history if (each := shakiness(replay.first.risk, replay.first.confidence)) is not None
    ]
    return [replay.after(mode) if is_due(replay.first, earlier, config) else replay.plain for replay in part]


def _ranking(part: Sequence[Replay], endings: Sequence[Ending]) -> Json:
    """How well the risk tells a wrong first answer, once it has been raised where a vote split or went against it."""
    scores: dict[bool, list[float]] = {True: [], False: []}
    for replay, ending in zip(part, endings, strict=True):
        risk = replay.raised_risk if ending.outcome in ("unsure", "corrected") else replay.first.risk
        # An answer with no risk gets no warning.
        scores[replay.plain.right].append(-(risk or 0))
    return auroc(scores[True], scores[False])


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
    always, now = _tally(tuning, [replay.after("vote") for replay in tuning]), config.adaptive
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
