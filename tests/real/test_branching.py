"""What a branch is sent, against the ids that the server itself gives."""

import pytest

from tests.support.jobs import run_job

pytestmark = pytest.mark.real
ASKED = [{"role": "user", "content": "Name three colours."}]


async def run(tap, kind, **params):
    job = await run_job(tap, kind, **params)
    assert job["error"] is None
    return await tap.turn(job["state"]["turn_id"])


def tokens(turn):
    return turn["rounds"][0]["tokens"]


def ids(turn, count):
    return [token["id"] for token in tokens(turn)[:count]]


def sent(turn):
    return turn["rounds"][0]["context"]["messages"][0]


@pytest.fixture
async def tap(start_tap, each_llama_url):
    return await start_tap(each_llama_url)


async def test_a_branch_and_its_branch_are_sent_exactly_their_parents_ids(tap, each_llama_url):
    parent = await run(
        tap, "generate", prompt=ASKED[0]["content"], thinking=False, max_tokens=10, temperature=0, seed=7
    )
    chat = {"messages": ASKED, "chat_template_kwargs": {"enable_thinking": False}}
    text = (await tap.http.post(f"{each_llama_url}/apply-template", json=chat)).json()["prompt"]
    prompt = (await tap.http.post(f"{each_llama_url}/tokenize", json={"content": text, "add_special": True})).json()[
        "tokens"
    ]
    assert len(prompt) == parent["rounds"][0]["usage"]["prompt_tokens"]
    other = tokens(parent)[3]["alternatives"][1]
    child = await run(tap, "branch", turn_id=parent["id"], index=3, alternative=1, max_tokens=4)
    assert sent(child) == [*prompt, *ids(parent, 3), other["id"]]
    assert (ids(child, 4), tokens(child)[3]["logprob"]) == ([*ids(parent, 3), other["id"]], other["logprob"])
    assert (child["parent_id"], child["meta"]["branch"]["why"]) == (parent["id"], [])
    assert {"temperature": 0, "seed": 7}.items() <= child["rounds"][0]["settings"].items()
    typed = await run(tap, "branch", turn_id=child["id"], index=4, text=" 紫 and", max_tokens=2)
    assert sent(typed)[: len(prompt) + 4] == [*prompt, *ids(child, 4)]
    assert " 紫 and" in typed["answer"] and typed["meta"]["branch"]["why"] == []


async def test_a_clients_streamed_turn_inside_and_after_its_thinking(tap, request):
    parent = await tap.record(ASKED, thinking_budget_tokens=6, max_tokens=18, temperature=0, logit_bias=[[2, False]])
    parts = [token["part"] for token in tokens(parent)]
    inside = await run(tap, "branch", turn_id=parent["id"], index=2, alternative=0)
    assert inside["meta"]["branch"]["why"] == []
    assert sent(inside)[-3:] == [*ids(parent, 2), tokens(parent)[2]["alternatives"][0]["id"]]
    assert inside["rounds"][0]["reasoning"]
    if "b9222" in request.node.name:  # b11549 starts a budget only at a think tag that it generates itself.
        assert inside["answer"], "the parent's budget ends the thinking"
    at = parts.index("answer") + 1
    after = await run(tap, "branch", turn_id=parent["id"], index=at, max_tokens=2)
    assert after["meta"]["branch"]["approximate"] and after["meta"]["branch"]["unchanged"]
    assert [token["text"] for token in tokens(after)[: at + 1]] == [token["text"] for token in tokens(parent)[: at + 1]]


async def test_a_raw_prompt(tap):
    parent = await run(tap, "generate", prompt="One, two, three,", raw=True, max_tokens=4, temperature=0)
    child = await run(tap, "branch", turn_id=parent["id"], index=2, max_tokens=1)
    assert (sent(child)[-3:], child["meta"]["branch"]["why"]) == (ids(parent, 3), [])


async def test_a_character_of_several_tokens_is_sent_once_or_not_at_all(tap, each_llama_url):
    async def text_sent(turn):
        return (await tap.http.post(f"{each_llama_url}/detokenize", json={"tokens": sent(turn)})).json()["content"]

    parent = await run(tap, "generate", prompt="紫紫紫紫紫紫", raw=True, max_tokens=6, temperature=0)
    assert tokens(parent)[0]["text"] == "紫"
    assert await text_sent(await run(tap, "branch", turn_id=parent["id"], index=0, max_tokens=1)) == "紫" * 7
    typed = await run(tap, "branch", turn_id=parent["id"], index=0, text="紫", max_tokens=3)
    at = [token["text"] for token in tokens(typed)].index("紫")
    assert await text_sent(await run(tap, "branch", turn_id=typed["id"], index=at + 1, max_tokens=1)) == "紫" * 8
    replaced = await run(tap, "branch", turn_id=typed["id"], index=at, text="a", max_tokens=1)
    assert await text_sent(replaced) == "紫" * 6 + "a"
