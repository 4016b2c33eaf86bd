"""When a replay cannot score the recorded tokens, it says why and gives no figure."""

import pytest

from tests.support.jobs import parting_for, run_job
from tests.support.personalities import Generic, LlamaServer
from tests.support.script import raw_json


@pytest.mark.parametrize(
    ("recorder", "other", "config", "change", "reason"),
    [
        (LlamaServer, LlamaServer, "", {}, "vocabulary"),
        (LlamaServer, Generic, "", {}, "not_llama"),
        (LlamaServer, LlamaServer, "", {"system": "Be brief."}, "system"),
        (LlamaServer, LlamaServer, "[thoughts]\ntoken_probs = false", {}, "no_probabilities"),
        (Generic, LlamaServer, "", {}, "no_ids"),
    ],
)
async def test_the_reason_is_given(start_upstream, start_tap, recorder, other, config, change, reason):
    a, b = await start_upstream(recorder()), await start_upstream(other())
    b.pages["/detokenize"] = raw_json({"content": "quite other words"})
    tap = await start_tap(a.url, config=f'{config}\n[upstreams.other]\nurl = "{b.url}"')
    await tap.record()
    parting = parting_for(tap, await run_job(tap, "replay", change={"upstream": "other"} | change))
    assert [(each["reason"], each["replies"]) for each in parting["not_scored"]] == [(reason, 1)]
    assert (parting["same_top"], parting["change_per_token"], parting["tokens"]) == (None, None, 0)
    assert len(b.asked) == 1, "only the replay ran the model"


async def test_it_is_not_tried_without_another_model_or_when_switched_off(tap, upstream):
    await tap.record()
    assert parting_for(tap, await run_job(tap, "replay", change={"temperature": 0})) is None
    assert parting_for(tap, await run_job(tap, "replay", change={"model": "tiny"}, score_tokens=0)) is None
