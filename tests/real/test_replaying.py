"""A replay on the real llama-server, in each of its APIs."""

import json

import pytest

from tests.support.messages import system, user
from tests.support.process import thinktap

pytestmark = pytest.mark.real
APIS = ("chat", "responses", "messages")


async def test_greedy_replies_come_again_unless_something_is_changed(start_tap, llama_url):
    tap = await start_tap(llama_url)
    for api in APIS:
        limit = {"max_output_tokens" if api == "responses" else "max_tokens": 6}
        await tap.record([system("Be short."), user("Name three colours.")], api=api, temperature=0, **limit)
    await tap.restart()  # so that no client has just been there

    async def replayed(*change):
        ran = await thinktap(tap, "replay", "--upstream", llama_url, "--json", *change)
        assert ran.code == 0, ran.err
        pairs = json.loads(ran.out)["pairs"]
        return [[pair[side]["reasoning"] + pair[side]["answer"] for side in "ab"] for pair in pairs]

    assert [a == b != "" for a, b in await replayed()] == [True] * len(APIS)
    assert [a != b and a.startswith(b) for a, b in await replayed("--max-tokens", 3)] == [True] * len(APIS)
    wrong = await thinktap(tap, "replay", "--upstream", llama_url, "--with-model", "no-such-model")
    assert (wrong.code, "has no model 'no-such-model'" in wrong.err) == (1, True)
