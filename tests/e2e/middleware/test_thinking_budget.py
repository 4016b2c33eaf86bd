import pytest

from proxy.assist.prompts import CLOSING_SENTENCE
from tests.support.personalities import Generic
from tests.support.script import Reply, raw_json

BUDGET = "adaptive.enabled = true\nadaptive.first_budget = 8"


class Vllm(Generic):
    def pages(self):
        return {"/v1/models": raw_json({"data": [{"id": self.model, "owned_by": "vllm"}]})}


async def sent(tap, upstream, **fields):
    tap.configure(BUDGET)
    upstream.queue(Reply("Hello."))
    await tap.ask(**fields)
    return upstream.asked[-1].json


async def test_only_our_budget_gets_our_closing_sentence(tap, upstream):
    assert (await sent(tap, upstream))["reasoning_budget_message"] == CLOSING_SENTENCE
    assert (await sent(tap, upstream, reasoning_budget_message="Stop."))["reasoning_budget_message"] == "Stop."
    assert "reasoning_budget_message" not in await sent(tap, upstream, thinking_budget_tokens=5)


async def test_a_messages_request_keeps_only_a_real_budget_or_no_thinking(tap, upstream):
    ours = {"type": "enabled", "budget_tokens": 8}
    assert (await sent(tap, upstream, api="messages", thinking={"type": "adaptive"}))["thinking"] == ours
    for own in ({"type": "enabled", "budget_tokens": 99}, {"type": "disabled"}):
        assert (await sent(tap, upstream, api="messages", thinking=own))["thinking"] == own


@pytest.mark.parametrize(("own", "budget"), [({}, 8), ({"thinking_token_budget": 99}, 99)])
async def test_vllm_has_its_own_name_for_it(start_tap, upstream, own, budget):
    upstream.personality = Vllm()
    body = await sent(await start_tap(upstream_url=upstream.url), upstream, **own)
    assert {name: body[name] for name in body if "budget" in name} == {"thinking_token_budget": budget}
