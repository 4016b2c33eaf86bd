import asyncio
import json

import pytest

from tests.support.script import Reply


@pytest.fixture(autouse=True)
def _no_signals(monkeypatch):
    """A command runs in a thread beside the scripted server, and only the main thread can have signals."""
    monkeypatch.setattr("thinktap.runtime.run_job.stop_signal", asyncio.Event)


def test_a_retraction_and_a_claim_check_on_the_real_server(run, llama_url):
    server = ("--upstream", llama_url, "--samples", 2, "--most", 1, "--json")
    draft = ("What is the capital of France?", "--max-tokens", 10, "--temperature", 0)
    state = json.loads(run("retract", *draft, *server).stdout)["state"]
    assert state["contract"] in ("contract_satisfied", "contract_failed")
    job = json.loads(run("claims", state["draft"]["turn_id"], *server).stdout)
    [card] = job["state"]["cards"]
    assert (job["status"], job["calls"], card["claim"]["detail"]) == ("done", 2, "Paris")
    assert all(answer["text"] for answer in card["answers"])


async def test_a_failed_contract_is_printed_as_failed(run, upstream):
    upstream.queue(*map(Reply, ["It was Ada Byron.", "Jean Nouvel", "Ada Byron", "Ada Byron \x1b[2J"]))
    result = await asyncio.to_thread(run, "retract", "Who built it?", "--samples", 1, "--upstream", upstream.url)
    for words in ("  withdraw  ", "FAILED  The retracted", "Contract FAILED", "4 of 18 calls", "not truth"):
        assert words in result.stdout
    assert "\x1b" not in result.stdout
    assert "_" not in result.stdout
    assert result.stdout.startswith("To be withdrawn, but still there: Ada Byron")


async def test_a_retraction_that_is_out_of_calls_says_how_to_go_on(run, upstream):
    upstream.queue(*map(Reply, ["It was Ada Byron.", "Jean Nouvel", "I am not sure."]))
    server = ("--upstream", upstream.url)
    result = await asyncio.to_thread(run, "retract", "Who built it?", "--samples", 1, "--most-calls", 2, *server)
    assert (result.exit_code, "FAILED" in result.stdout, "--resume" in result.stderr) == (0, False, True)
    resumed = await asyncio.to_thread(run, "retract", "--resume", "last", *server)
    assert resumed.stdout.startswith("Withdrawn: Ada Byron")


async def test_the_evaluation(run, upstream, tmp_path):
    file = tmp_path / "questions.jsonl"
    file.write_text('{"question": "When did it open?", "answers": ["1889"]}\n' * 5)
    upstream.queue(*map(Reply, ["It was 1889.", "1889"] * 2 + ["It was 1901.", "1920"] * 2 + ["I don't know."]))
    arguments = ("eval", "claims", file, "--samples", 1, "--upstream", upstream.url, "--json")
    result = json.loads((await asyncio.to_thread(run, *arguments)).stdout)
    assert (result["right"], result["checked"], result["calls"]) == (2, 4, 9)
    assert {name: score["auroc"] for name, score in result["with_confidence"].items()} == {
        "claim_consistency": 1,
        "confidence": 0.5,
    }
    assert [score["wrong"] for score in result["with_every_signal"].values()] == [2, 2, 2]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["claims"], "give either"),
        (["claims", "nosuch"], "nosuch"),
        (["claims", "a", "--samples", 0], "samples"),
        (["retract", "Why?", "--turn", "a"], "give either"),
        (["retract", " "], "either a prompt or a turn"),
        (["live", "--resume", "a", "--seed", 1], "settings that it began with"),
    ],
)
async def test_refusals(run, upstream, arguments, said):
    result = await asyncio.to_thread(run, *arguments, "--upstream", upstream.url)
    assert result.exit_code
    assert said in result.stderr
