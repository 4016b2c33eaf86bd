"""Seeded simulations of the whole way from pairs of turns to a verdict."""

import math
import random
from datetime import UTC, datetime

import pytest

from introspection.replay.judging import judge
from introspection.replay.pairs import Pair
from introspection.replay.params import ReplayParams
from introspection.replay.verdict.paired import Paired
from introspection.replay.verdict.tally import tally
from introspection.replay.verdict.totals import Totals
from proxy.records import Flag, Round, ToolCall, Turn, Usage
from proxy.store.lab.pairs import PairRow

NOW = datetime(2026, 1, 1, 12, tzinfo=UTC)
CODES = ("low_confidence", "ungrounded", "leaked", "bad_format", "wrong_language", "bad_tool_call")


def reply(rng, name, trouble, *, calls=False, pace=1.0):
    """`trouble` is the chance of each kind of warning."""
    round_ = Round(
        "Hm.",
        "Yes.",
        [ToolCall("look", "{}")] * calls,
        "length" if rng.random() < trouble else "stop",
        usage=Usage(completion_tokens=300, reasoning_tokens=rng.randint(1, 200)),
        timings={"predicted_ms": 1000 * pace * rng.lognormvariate(0, 0.2)},
        first_token_s=pace * rng.lognormvariate(0, 0.4),
    )
    flags = [Flag(code) for code in CODES if rng.random() < trouble]
    return Turn(NOW, "Is it?", [round_], name, flags=flags, reviewed=True, risk=min(1, trouble + rng.random() / 3))


def replay(rng, turns, *, rounds=1, b_trouble=1.0, flagged=False, with_own_replay=False):
    """In a loop, a model does well or badly throughout. The machine's speed drifts a little between the two runs."""
    pairs, pace = [], rng.uniform(0.9, 1.1)
    while len(pairs) < turns * rounds:
        name, hard = str(len(pairs)), rng.uniform(0.05, 0.4)
        of_a, of_b, again = (hard * rng.choice((0.2, 1.8) if rounds > 1 else (1,)) for _ in range(3))
        for number in range(rounds):
            a = reply(rng, name, of_a, calls=rounds > 1)
            if a.flagged or not flagged:
                b = reply(rng, "b", of_b * b_trouble, calls=rounds > 1, pace=pace)
                pairs.append((Pair(len(pairs), number, rounds, a, b), with_own_replay and reply(rng, "c", again)))
    params = ReplayParams(filter={"flagged": True} if flagged else {}, change={"model": "b"})
    return judge("job", params, Totals(pairs), tally([]))


EQUAL = {
    "chat": {"turns": 40},
    "tool loops": {"turns": 15, "rounds": 5},
    "flagged turns": {"turns": 40, "flagged": True, "with_own_replay": True},
}


@pytest.mark.parametrize("runs", [120, pytest.param(1000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("case", EQUAL)
def test_equal_models_are_called_different_at_most_one_time_in_twenty(case, runs):
    rng = random.Random(case)
    results = (replay(rng, **EQUAL[case]) for _ in range(runs))
    different = sum(any(row.finding for row in result.differences) for result in results)
    print(f"{case}: {different} of {runs}")
    assert different <= 0.05 * runs


@pytest.mark.parametrize("runs", [50, pytest.param(500, marks=pytest.mark.slow)])
def test_a_model_with_a_third_of_the_trouble_is_found_better(runs):
    rng = random.Random(1)
    outcomes = [replay(rng, 40, b_trouble=1 / 3).outcome for _ in range(runs)]
    print(f"better: {outcomes.count('better')} of {runs}")
    assert outcomes.count("better") >= 0.9 * runs
    assert replay(rng, 40, b_trouble=2.5).worse
    assert replay(rng, 40, b_trouble=1 / 3, flagged=True, with_own_replay=True).outcome == "better"


def test_flagged_turns_flatter_any_replay_so_alone_they_show_nothing():
    result = replay(random.Random(1), 100, flagged=True)
    warnings = result.differences[0]
    assert (warnings.a, warnings.interval[1] < 0) == (1, True)
    assert (result.outcome, warnings.finding, warnings.is_fair) == ("untested", None, False)
    assert "replay them with no change" in result.notes[0]


@pytest.mark.parametrize("turns", [3, 8, 40])
@pytest.mark.parametrize("of_shares", [False, True])
def test_intervals_hold_the_true_change(turns, of_shares):
    rng, held = random.Random(turns), 0
    for _ in range(1000):
        values = Paired()
        for _ in range(turns):
            values.add(*((rng.random() < mean if of_shares else rng.gauss(mean)) for mean in (0.1, 0.3)))
            values.end_turn()
        low, high = values.interval(of_shares=of_shares)
        held += low <= 0.2 <= high
    assert 930 <= held <= (1000 if of_shares else 970)


def test_the_sign_test_is_exact():
    assert Paired(ups=9, downs=2).chance == pytest.approx(2 * (1 + 11 + 55) / 2**11)
    assert math.isclose(Paired(ups=5000, downs=5000).chance, 1)


def votes(a, b):
    return [PairRow("job", at, str(at), 0, vote=vote) for at, vote in enumerate("a" * a + "b" * b)]


def chance_of_a_winner(share_for_b, most_votes):
    """Exactly, for someone who looks after every vote and stops at the first winner."""
    going, won = {0: 1.0}, 0
    for count in range(1, most_votes + 1):
        going = {b: going.get(b, 0) * (1 - share_for_b) + going.get(b - 1, 0) * share_for_b for b in range(count + 1)}
        won += sum(going.pop(b) for b in list(going) if going[b] and tally(votes(count - b, b)).winner)
    return won


def test_the_tally_may_be_read_after_every_vote():
    assert chance_of_a_winner(0.5, 60) <= 0.05
    assert chance_of_a_winner(0.8, 50) >= 0.9


def test_the_tally_says_how_far_it_is():
    assert tally(votes(0, 5)).words.endswith("at least 3 more.")
    assert (tally(votes(0, 7)).winner, tally(votes(0, 8)).winner, tally(votes(8, 0)).winner) == (None, "b", "a")
    assert "neither" in tally(votes(30, 30)).words
    one_loop = tally(PairRow("job", at, "turn", at, vote="b") for at in range(20))
    assert (one_loop.b, one_loop.winner) == (20, None)
