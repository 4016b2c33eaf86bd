"""Live branching and approximate branches, on a server that takes no token ids."""

import math

import pytest

from tests.support.jobs import run_job
from tests.support.personalities import Ollama
from tests.support.script import DONE, Gate, Raw, Reply, delta, entry, finish

QUESTION = "When did the mill open?"
pytestmark = pytest.mark.parametrize("personality", [Ollama()])


def token(text, chance=0.99, **rivals):
    top = [(text, chance), *((f" {name}", share) for name, share in (rivals or {"x": 0.005}).items())]
    listed = [{"token": each, "logprob": math.log(share)} for each, share in top]
    return delta([entry(text, math.log(chance)) | {"top_logprobs": listed}], content=text)


def draft(*ending):
    """Its third and fourth tokens waver."""
    shaky = [token(" in", 0.2, during=0.22), token(" 1901", 0.1, **{"1902": 0.12})]
    return Raw(token("It"), token(" opened"), *shaky, token("."), token(" Visitors"), *ending)


WHOLE = draft(token(" came"), token("."), finish())
CALM = Raw(token(" 1887"), token("."), token(" Then"), Gate(), DONE)


async def live(tap):
    job = await run_job(tap, "live", prompt=QUESTION)
    assert job["error"] is None
    return job["state"]


async def test_an_alternative_with_less_risk_and_better_evidence_is_taken(tap, upstream):
    upstream.queue(WHOLE, draft(Gate(), DONE), *[Reply("1887")] * 3, CALM, *[Reply("1887")] * 3, Reply(" It is old."))
    state = await live(tap)
    assert state["baseline"]["text"] == "It opened in 1901. Visitors came."
    assert (state["second"]["text"], state["second"]["label"]) == ("It opened during 1887. It is old.", "corrected")
    [step] = state["interventions"]
    assert (step["before"], step["original"]["text"], step["accepted"]) == ("It opened", " in 1901.", 0)
    assert len(upstream.asked) == 10 and upstream.asked[1].hung_up
    assert not any(b"1901" in asked.body or b"1887" in asked.body for asked in upstream.asked[2:9])


@pytest.mark.parametrize(
    ("probes", "why"),
    [([Reply("1901")] * 3, "so it stands"), ([*[Reply("1950")] * 3, CALM, *[Reply("1950")] * 3], "no better evidence")],
)
async def test_otherwise_the_second_run_is_a_replay(tap, upstream, probes, why):
    upstream.queue(WHOLE, draft(Gate(), DONE), *probes, Reply(" Visitors came."))
    state = await live(tap)
    assert (state["second"]["text"], state["second"]["label"]) == (state["baseline"]["text"], "replay")
    assert why in state["interventions"][0]["why"]


async def test_it_needs_probabilities(tap, upstream):
    upstream.queue(Raw(delta(content="It opened in 1901."), finish()))
    assert "the server sent none" in (await run_job(tap, "live", prompt=QUESTION))["error"]


async def test_a_branch_by_text_is_approximate(tap, upstream):
    upstream.queue(WHOLE, Reply(" spring."))
    parent = await tap.record(QUESTION, temperature=0.3)
    job = await run_job(tap, "branch", turn_id=parent["id"], index=2, alternative=0)
    child = await tap.turn(job["state"]["turn_id"])
    assert upstream.asked[1].json["messages"][-1] == {"role": "assistant", "content": "It opened during"}
    assert (child["answer"], upstream.asked[1].json["temperature"]) == ("It opened during spring.", 0.3)
    assert child["meta"]["branch"]["approximate"]
    assert "has 8 tokens" in (await run_job(tap, "branch", turn_id=parent["id"], index=8))["error"]


async def test_a_reply_without_tokens_is_branched_between_its_stretches(tap, upstream):
    upstream.queue(Raw(delta(reasoning="Hm."), delta(content="In 1901."), finish()), Reply(" 1887."))
    parent = await tap.record(QUESTION)
    run = (await tap.get(f"/api/scope/{parent['id']}")).json()
    assert (run["summary"]["token_count"], run["tokens"][1]["repetition_pressure"]) == (None, None)
    job = await run_job(tap, "branch", turn_id="last", index=1, text="By")
    child = await tap.turn(job["state"]["turn_id"])
    assert job["params"]["turn_id"] == parent["id"], "a resume must not take another turn for the last"
    assert (child["answer"], child["meta"]["branch"]["approximate"]) == ("By 1887.", True)


@pytest.mark.parametrize(("index", "texts"), [(0, ("", "So on")), (2, ("HmSo on", "")), (3, ("Hm", "So on"))])
async def test_a_think_tag_that_is_replaced_is_gone(tap, upstream, index, texts):
    upstream.queue(Raw(*map(token, ("<think>", "Hm", "</think>", "Yes")), finish()), Reply(" on"))
    await run_job(tap, "generate", prompt=QUESTION)
    job = await run_job(tap, "branch", turn_id="last", index=index, text="So")
    [round_] = (await tap.turn(job["state"]["turn_id"]))["rounds"]
    assert (round_["reasoning"], round_["answer"]) == texts


async def test_ollama_is_told_not_to_think_in_its_own_way(tap, upstream):
    await run_job(tap, "retract", prompt="What is the capital of Australia?", samples=1)
    assert [asked.json["reasoning_effort"] for asked in upstream.asked] == ["none"] * 2
