import asyncio
import json
import tomllib

import pytest

from tests.support.script import Reply

# A model that is far surer than the shipped weights expect, even when it is wrong.
ANSWERS = [("Lyon", 0.99 - number / 500) for number in range(15)] + [
    ("Metz", 0.5 + number / 100) for number in range(15)
]


@pytest.fixture
def config(tmp_path):
    (path := tmp_path / "config.toml").write_text("# mine\n")
    return path


def rated(number, wrong):
    thinking = "Maybe it is. " * (2 * wrong) + " ".join(
        f"Mill {each} stands by river {each * 7}." for each in range(40)
    )
    round_ = {"answer": "It is in Lyon.", "reasoning": thinking}
    turn = {"started_at": "2026-03-01T12:00:00Z", "user_text": f"Where is mill {number}?", "rounds": [round_]}
    return json.dumps(turn | {"model": "mine", "rating": "bad" if wrong else "good"}) + "\n"


async def test_from_questions(run, upstream, config, tmp_path):
    file = tmp_path / "questions.jsonl"
    rows = (json.dumps({"question": f"Where is mill {number}?", "answers": ["Lyon"]}) for number in range(30))
    file.write_text("\n".join(rows))
    upstream.queue(*(Reply(f"It is in {city}", probs={city: chance}) for city, chance in ANSWERS))
    ran = await asyncio.to_thread(run, "calibrate", file, "--upstream", upstream.url, "--config", config, "--json")
    [result] = json.loads(ran.stdout)
    assert (result["evidence"], result["saved"], result["shipped"]["warned_wrong"]) == ("probabilities", True, 0)
    assert result["held_out"]["brier"] < result["shipped"]["brier"]
    assert sum(band["replies"] for band in result["held_out"]["reliability"]) == 30
    assert tomllib.loads(config.read_text())["review"]["risk_weights"] == [result["weights"]]


def test_from_ratings_twice_and_then_in_use(run, config):
    run("import", "-", input="".join(rated(number, number % 2) for number in range(40)))
    assert "Fitted, held out" in run("calibrate", "--config", config, "--dry-run").stdout
    assert config.read_text() == "# mine\n"
    for _ in range(2):
        assert "Saved in" in run("calibrate", "--config", config).stdout
    [weights] = tomllib.loads(config.read_text())["review"]["risk_weights"]
    assert (weights["model"], weights["evidence"]) == ("mine", "thinking")
    run("review", "--config", config)
    turns = [json.loads(line) for line in run("export").stdout.splitlines()]
    assert {(turn["rating"], turn["risk_signals"]["level"], turn["risk_signals"]["calibrated"]) for turn in turns} == {
        ("good", "low", True),
        ("bad", "high", True),
    }


def test_too_few_ratings_change_nothing(run, config):
    run("import", "-", input=rated(0, False).replace('"good"', "null"))
    assert "no turn is rated" in run("calibrate", "--config", config).stderr
    run("import", "-", input=rated(1, True) + rated(2, False))
    assert "Too few to fit" in run("calibrate", "--config", config).stdout
    assert config.read_text() == "# mine\n"


async def test_a_contradicted_claim_makes_the_turn_risky_for_good(run, upstream):
    run("import", "-", input=rated(0, False))
    run("review")
    assert json.loads(run("show", "last", "--json").stdout)["risk_signals"]["level"] == "low"
    turn_id = json.loads(run("show", "last", "--json").stdout)["id"]
    upstream.queue(Reply("Metz"), Reply("Nice"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("thinktap.runtime.run_job.stop_signal", asyncio.Event)
        await asyncio.to_thread(run, "claims", turn_id, "--samples", 2, "--upstream", upstream.url)
    for _ in range(2):
        turn = json.loads(run("show", turn_id, "--json").stdout)
        [flag] = turn["flags"]
        assert (turn["risk_signals"]["level"], flag["code"], flag["severity"]) == ("high", "low_confidence", "warning")
        assert "contradicted" in flag["detail"]
        run("review")
