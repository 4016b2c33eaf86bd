"""Recall and the self-check."""

import pytest

from proxy.assist.prompts import problem_in
from tests.support.clients import hear
from tests.support.messages import CONVERSATION_APIS, assistant, result, system, user
from tests.support.script import Call, Reply, dumps, eventually


def thinking(conclusion):
    return Reply("Noted.", f"The user asks me to pick. So the answer is {conclusion}.")


@pytest.mark.parametrize("api", CONVERSATION_APIS)
async def test_recall_gives_the_agents_last_conclusions_and_repeats_them_unchanged(tap, upstream, api):
    tap.configure("agents.pupil.thoughts.recall = 2")
    upstream.queue(*map(thinking, ["apples", "pears", "plums", "a secret", "figs", "dates"]))
    pupil = {"api": api, "prefix": "/agent/pupil", "headers": {"X-Thinktap-Kind": "agent"}}
    assert (await tap.record("One", **pupil))["assists"] == []
    await tap.record("Two", **pupil)
    await tap.record("Three", **pupil)
    await tap.record("Other", api=api, prefix="/agent/other")
    turn = await tap.record("Four", **pupil)
    await tap.restart()
    await tap.record([user("Four"), assistant("Noted."), user("Five")], **pupil)
    other, fourth, fifth = (asked.json.get("messages") or asked.json["input"] for asked in upstream.asked[3:])
    assert other == [user("Other")] and fifth[:1] == fourth
    words = ("apples", "pears", "plums", "secret", "figs", "asks me")
    assert [word for word in words if word in fourth[0]["content"]] == ["pears", "plums"]
    assert [word for word in words if word in fifth[2]["content"]] == ["plums", "figs"]
    assert turn["user_text"] == "Four"
    assert len(await tap.turns(introspected=True)) == 4


async def test_a_tool_loop_keeps_its_note_and_deleting_the_turn_deletes_it(tap, upstream):
    tap.configure("thoughts.recall = 1")
    call = Call("search")
    upstream.queue(thinking("apples"), Reply(calls=[call]), Reply("Done."))
    await tap.record("One")
    await tap.record("Two", tools=["search"])
    turn = await tap.turn(
        await tap.ask([user("Two"), assistant("", call), result(call, "x")], tools=["search"]), "complete"
    )
    assert upstream.asked[1].json["messages"] == upstream.asked[2].json["messages"][:1]
    assert len(turn["assists"]) == 1
    with tap.database() as db:
        await eventually(lambda: db.execute("SELECT count(*) FROM edits").fetchone() == (1,))
        await tap.http.delete(f"{tap.viewer_url}/api/turns/{turn['id']}")
        assert db.execute("SELECT count(*) FROM edits").fetchone() == (0,)


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("api", CONVERSATION_APIS)
async def test_a_fault_found_cold_replaces_the_answer(tap, upstream, api, stream):
    tap.configure("adaptive.self_check = true")
    upstream.queue(Reply("It is 5.", "My own thoughts."), Reply("Problem: 2+2 is not 5."), Reply("It is 4."))
    messages = [system("Be kind."), user("Earlier."), assistant("Yes."), user("2+2?")]
    heard = await hear(tap, api, stream, messages, tools=["search"], extra_headers={"X-Thinktap-Kind": "agent"})
    assert heard.text == "It is 4."
    cold = dumps(upstream.asked[1].json).decode()
    assert "It is 5." in cold and not any(text in cold for text in ("Be kind", "Earlier", "own thoughts", "search"))
    turn = await tap.only_turn()
    assert (turn["answer"], turn["delivered"], turn["assists"][0]["outcome"]) == ("It is 5.", "It is 4.", "corrected")
    assert await tap.turns(introspected=True)


@pytest.mark.parametrize(
    ("replies", "outcome"),
    [
        ([Reply("Fine.")], "held"),
        ([Reply("Bananas.")], "kept"),
        ([Reply("Problem: too short."), Reply("It is", cut_off=True)], "kept"),
    ],
)
async def test_otherwise_the_answer_stands(tap, upstream, replies, outcome):
    tap.configure("adaptive.self_check = true")
    upstream.queue(Reply("It is 4."), *replies)
    assert (await hear(tap, "chat", True, "2+2?")).text == "It is 4."
    assert (await tap.only_turn())["assists"][0]["outcome"] == outcome


@pytest.mark.parametrize(
    ("verdict", "problem"),
    [("**Fine**", ""), ("No problems.", ""), ("**Problem:** it is\nwrong", "it is wrong"), ("Problem: none", None)],
)
def test_verdicts(verdict, problem):
    assert problem_in(verdict) == problem
