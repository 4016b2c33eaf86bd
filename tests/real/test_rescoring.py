"""A replay's token-by-token scores, on real files."""

import asyncio
import subprocess

import pytest

from introspection.launcher.programs import pinned_program
from tests.support.jobs import parting_for, run_job
from tests.support.real_server import fetched

pytestmark = pytest.mark.real
PLAIN = {"chat_template_kwargs": {"enable_thinking": False}, "max_tokens": 12, "seed": 1}


@pytest.fixture(scope="session")
def q4_model(llama_model, tmp_path_factory):
    file = tmp_path_factory.mktemp("q4") / "q4.gguf"
    command = [fetched(pinned_program, "llama-quantize"), "--allow-requantize", llama_model, file, "Q4_0", "1"]
    subprocess.run(command, check=True, capture_output=True)
    return file


async def test_a_file_agrees_with_itself_and_less_with_its_q4(start_tap, each_llama_url, start_current_llama, q4_model):
    q4_url = await asyncio.to_thread(start_current_llama, model=q4_model)
    tap = await start_tap(each_llama_url, config=f'[upstreams.q4]\nurl = "{q4_url}"')
    # So hot that its tokens are far from the top few.
    wild = await tap.record("Name three colours.", temperature=3, top_k=0, top_p=1, min_p=0, **PLAIN)
    assert min(token["logprob"] or 0 for token in wild["rounds"][0]["tokens"]) < -8
    await tap.record("What is 2+2?", temperature=0, stream=False, **PLAIN)
    # The stream loses the ids around the closing tag.
    await tap.record("Name a city.", temperature=0, max_tokens=16, thinking_budget_tokens=6, logit_bias=[[2, False]])

    async def parting(place, **params):
        job = await run_job(tap, "replay", change={"upstream": place, "max_tokens": 1}, **params)
        return parting_for(tap, job)

    itself, q4 = await parting(each_llama_url), await parting("q4")
    assert (itself["replies"], itself["not_scored"]) == (3, [])
    assert itself["tokens"] == q4["tokens"] >= 12 and itself["unmeasured"] > 0
    assert itself["same_top"] > 0.9 and abs(itself["change_per_token"]) < 0.03
    assert q4["same_top"] < 0.9 and q4["places"][0]["a_top"]["text"] != q4["places"][0]["b_top"]["text"]
    bounded = await parting(each_llama_url, score_tokens=2)
    assert bounded["tokens"] == 6 and bounded["past_limit"] >= 12
