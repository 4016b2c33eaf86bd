"""Follow-through, the grounding modes and reminders."""

import pytest

from proxy.config.schema import GroundingConfig
from tests.support.clients import hear
from tests.support.messages import assistant, user
from tests.support.script import Call, Reply

HEDGE = GroundingConfig().hedge_line
PRICE, TOOLS = "It costs $499.", {"tools": ["web_search"]}


@pytest.mark.parametrize(
    ("answer", "options"),
    [
        ("Shall I search the web for that?", TOOLS),
        ("Let me know if you need anything else!", TOOLS),
        ("Let me search the web for that.", {}),
        ("Let me search the web for that.", TOOLS | {"tool_choice": "none"}),
    ],
)
async def test_replies_that_are_not_nudged(tap, upstream, answer, options):
    tap.configure("adaptive.follow_through = true")
    upstream.queue(Reply(answer))
    assert (await tap.record(**options))["assists"] == []


async def test_a_nudge_is_given_once_and_a_second_refusal_stays_unseen(tap, upstream):
    tap.configure("adaptive.follow_through = true")
    upstream.queue(*[Reply("Let me search the web for that.")] * 2)
    assert (await hear(tap, "chat", True, "Price?", **TOOLS)).text == "Let me search the web for that."
    turn = await tap.only_turn()
    assert ([flag["code"] for flag in turn["flags"]], turn["assists"][0]["outcome"]) == (["promised_tool"], "kept")
    assert [child["origin"] for child in await tap.turns(parent_id=turn["id"])] == ["follow_through"]


@pytest.mark.parametrize(
    ("answer", "kind"), [("It boils at 100 °C.", "chat"), ("It is about $499, I think.", "chat"), (PRICE, "agent")]
)
async def test_replies_that_are_not_hedged(tap, upstream, answer, kind):
    tap.configure("grounding.mode = 'hedge'")
    upstream.queue(Reply(answer))
    assert HEDGE.encode() not in (await tap.ask(headers={"X-Thinktap-Kind": kind})).content


@pytest.mark.parametrize(
    ("second", "ending", "calls"),
    [
        (Reply(calls=[Call("web_search")]), "Let me check that.", ["web_search"]),
        (Reply("I am not sure of that price."), "I am not sure of that price.", []),
        (Reply("It costs $499, full stop."), HEDGE, []),
    ],
)
async def test_check(tap, upstream, second, ending, calls):
    tap.configure("grounding.mode = 'check'")
    upstream.queue(Reply(PRICE), second)
    heard = await hear(tap, "chat", True, "Price?", **TOOLS)
    assert (heard.text, heard.calls) == (f"{PRICE}\n\n{ending}", calls)
    assert "$499" in upstream.asked[1].json["messages"][-1]["content"]


async def test_the_model_sees_no_hedge_but_a_reminder_that_never_changes_and_is_no_source(tap, upstream):
    tap.configure("grounding.mode = 'hedge'\ngrounding.remind = true")
    first = f"<think>Hm.</think>\n\n{PRICE}"
    upstream.queue(Reply(first), Reply("Yes, $499."), Reply("Bye."))
    history = [
        user("Price?"),
        assistant((await tap.ask("Price?", stream=False)).json()["choices"][0]["message"]["content"]),
        user("Sure?"),
    ]
    second = await tap.record(history)
    assert [flag["code"] for flag in second["flags"]] == ["ungrounded"]
    await tap.restart()
    await tap.ask([*history, assistant(second["delivered"]), user("Bye.")])
    _, sent, later = (asked.json["messages"] for asked in upstream.asked)
    assert (sent[1]["content"], later[:3], later[3]["content"]) == (first, sent, "Yes, $499.")
    assert sent[2]["content"].startswith("Sure?\n\n[") and "$499" in sent[2]["content"]
