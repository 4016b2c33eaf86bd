from dataclasses import replace

import pytest

from introspection.replay.judging import replay_result
from introspection.replay.params import ReplayParams
from introspection.replay.verdict.steps import step_relation
from proxy.records import Flag, Round, ToolCall, Usage
from proxy.store.database import transaction
from proxy.store.lab.jobs import JobRecord, add_job
from proxy.store.lab.pairs import PairRow, add_pairs
from tests.support.turns import make_turn, store
from thinktap.commands.filter_options import open_store

QUESTION = "What is the capital of Australia?"


@pytest.fixture
def db(tmp_path):
    with open_store(tmp_path / "data") as opened:
        yield opened


def turn(answer="Canberra.", *codes, seconds=1.0, cached=0, probs="raw", reasoning="", error=None, **fields):
    usage, timings = Usage(100, 21, cached), {"predicted_ms": 1000 * seconds}
    round_ = Round(reasoning, answer, [], "stop", error, usage, timings, first_token_s=seconds, probs=probs)
    fields = {"model": "old", "reviewed": True, "flags": [Flag(code) for code in codes]} | fields
    return make_turn(QUESTION, rounds=[round_], **fields)


def recorded(db, *answer, count=12, **fields):
    return store(db, *(turn(*answer, **fields) for _ in range(count)))


def replayed(db, ids, *answer, wanted=None, model="new", is_unchanged=False, **fields):
    params = ReplayParams(filter=wanted or {}, change={} if is_unchanged else {"model": model})
    job = JobRecord("replay", "", params.model_dump(mode="json"))
    add_job(db, job)
    new = store(db, *(turn(*answer, model=model, origin="replay", parent_id=each, **fields) for each in ids))
    with transaction(db):
        add_pairs(db, [PairRow(job.id, at, a, 0, b) for at, (a, b) in enumerate(zip(ids, new, strict=True))])
    return replay_result(db, job.id, with_pairs=True)


def unchanged(db, ids, *answer, model="old", **fields):
    return replayed(db, ids, *answer, model=model, is_unchanged=True, **fields)


def rows(result):
    return {row.name: row for row in result.differences}


def test_a_faster_model_is_not_called_better(db):
    ids = recorded(db) + recorded(db, "Sydney.", count=2)
    result = replayed(db, ids, seconds=0.5)
    assert result.verdict == (
        "No difference in warnings can be shown on 14 turns. B starts twice as quickly and is twice as fast."
        " B answers 2 differently."
    )
    assert (result.a_name, result.b_name, result.outcome, result.worse) == ("old", "new", "no_difference", False)
    assert ([pair.a for pair in result.most_different], len(result.pairs)) == (ids[12:], 14)


def test_more_warnings_are_worse_even_if_the_recorded_ones_were_dismissed(db):
    result = replayed(db, recorded(db), "Sydney.", "ungrounded")
    assert result.worse
    assert result.verdict.startswith("B is worse on 12 turns: it has more warnings (100% against 0%).")
    dismissed = recorded(db, flags=[Flag("ungrounded", dismissed=True)])
    assert not replayed(db, dismissed, "Sydney.", "ungrounded").worse


def test_failed_requests_are_worse_and_not_free_of_warnings(db):
    result = replayed(db, recorded(db, "Sydney.", "ungrounded"), "", error="too long", status="error")
    assert (result.outcome, list(rows(result))) == ("worse", ["cut_off"])


def test_a_missing_measure_is_not_a_zero(db):
    ids = recorded(db, "Sydney.", "low_confidence", risk=0.9)
    result = replayed(db, ids, probs="unsupported", reasoning="Thinking that nobody counted.")
    assert (result.outcome, rows(result).keys() & {"risk", "thinking"}) == ("no_difference", set())
    assert "only one side had token probabilities" in result.notes[0]
    assert "risk" not in rows(replayed(db, ids))
    assert "warnings" not in rows(replayed(db, ids, reviewed=False))


def test_too_few_turns_are_no_all_clear(db):
    for count in (0, 1, 5):
        assert replayed(db, recorded(db, count=count), "Sydney.", "leaked").outcome == "untested"


def test_unfair_times_are_marked_and_a_replay_with_no_change_mends_them(db):
    ids = recorded(db, days_ago=3, seconds=4)
    result = replayed(db, ids)
    assert (rows(result)["speed"].finding, "fast" in result.verdict) == (None, False)
    assert ("another day" in rows(result)["speed"].caveat, result.pairs[0].time_marks) == (True, ["other_day"])
    unchanged(db, ids, seconds=2)
    speed = rows(replayed(db, ids))["speed"]
    assert (speed.finding, speed.change, speed.noise_text) == ("better", 2, "")


def test_a_warm_cache_spoils_only_the_time_to_the_first_token(db):
    ids = recorded(db)
    found = rows(replayed(db, ids, seconds=0.5, cached=99))
    assert (found["first_token"].finding, found["speed"].finding) == (None, "better")
    unchanged(db, ids, cached=99)
    found = rows(replayed(db, ids, seconds=0.5, cached=99))
    assert (found["first_token"].finding, found["speed"].caveat) == ("better", "")


def test_a_change_in_speed_within_the_noise_is_no_finding(db):
    ids = recorded(db)
    own = rows(unchanged(db, ids, seconds=0.5))["speed"]
    assert (own.change, own.finding, "the machine" in own.caveat) == (2, None, True)
    assert rows(replayed(db, ids, seconds=0.6))["speed"].finding is None


def test_noise_is_shown_only_if_the_same_model_made_it(db):
    ids = recorded(db)
    unchanged(db, ids, model="swapped")
    unchanged(db, recorded(db, model="other"), model="other")
    assert replayed(db, ids).noise is None
    own = unchanged(db, recorded(db, count=7), "Perth.")
    result = replayed(db, ids)
    assert (result.noise.job, rows(result)["warnings"].noise_text) == (own.job, "0 points")
    assert "with no change, A answers 7 of 7 differently" in result.verdict


def test_picked_turns_are_set_against_their_own_replay(db):
    ids, wanted = recorded(db, "Sydney.", "ungrounded"), {"flagged": True}
    assert replayed(db, ids, wanted=wanted).outcome == "untested"
    unchanged(db, ids, wanted=wanted)
    assert replayed(db, ids, wanted=wanted).outcome == "no_difference"
    assert replayed(db, ids, "Sydney.", "ungrounded", wanted=wanted).outcome == "worse"


def test_a_good_answer_is_a_reference(db):
    ids = recorded(db, rating="good")
    result = replayed(db, ids, "Sydney.")
    assert "Of 12 answers that you rated good, B agrees with 0 and departs from 12." in result.verdict
    unchanged(db, ids)
    assert (result.worse, replayed(db, ids, "Sydney.").worse) == (False, True)


def calling(*calls):
    return Round(tool_calls=[ToolCall(*call) for call in calls])


READ, WEATHER = ("read_file", '{"path": "src/a.py"}'), ("weather", '{"city": "Paris", "days": 2}')


@pytest.mark.parametrize(
    ("a", "b", "relation"),
    [
        (calling(WEATHER), calling(("weather", '{"days":2,"city":"Paris"}')), "same"),
        (calling(WEATHER, READ), calling(READ, WEATHER), "same"),
        (calling(WEATHER, READ), calling(READ), "unclear"),
        (calling(WEATHER), calling(("weather", '{"city": "Paris, France"}')), "unclear"),
        (calling(WEATHER), calling(("weather", '{"city": "Rome", "days": 2}')), "different"),
        (calling(WEATHER), calling(READ), "different"),
        (calling(WEATHER), Round(answer="Sunny."), "different"),
        (calling(READ), calling(("read_file", '{"path": "/home/x/src/a.py"}')), "unclear"),
        (calling(READ), calling(("read_file", '{"path": "src/b.py"}')), "different"),
        (calling(("bash", '{"command": "pytest"}')), calling(("bash", '{"command": "pytest -q"}')), "unclear"),
        (calling(READ), replace(calling(), error="down"), "unclear"),
    ],
)
def test_steps_are_compared_by_what_they_do(a, b, relation):
    assert step_relation("Go on.", a, b) == step_relation("Go on.", b, a) == relation
