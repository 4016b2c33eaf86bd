"""Turns with no reasoning: flagged, held, and audited."""

import asyncio
import json

import anthropic
import ollama
import openai
import pytest
from click.testing import CliRunner

from proxy.assist.prompts import ELICIT
from tests.support.clients import hear
from tests.support.messages import CONVERSATION_APIS, assistant, result, user
from tests.support.personalities import LMStudio
from tests.support.script import DROP, Call, Gate, Raw, Reply, eventually, raw_json
from thinktap.cli import main

HOLD = "receipts.mode = 'hold'\n"
BARE, TRACED = Reply("First."), Reply("Second.", "Let me see.")
everywhere = pytest.mark.parametrize(("api", "stream"), [(a, s) for a in CONVERSATION_APIS for s in (True, False)])


async def waiting(tap):
    async def listed():
        return (await tap.get("/api/approvals")).json()["approvals"]

    [approval] = await eventually(listed)
    return approval


async def decide(tap, option):
    approval = await waiting(tap)
    choice = "reject" if option is None else approval["options"][option]["id"]
    (
        await tap.http.post(f"{tap.viewer_url}/api/approvals/{approval['id']}", json={"choice": choice})
    ).raise_for_status()


def audit(tap):
    ran = CliRunner().invoke(main, ["audit", "--json", "--data-dir", str(tap.data_dir)])
    return ran.exit_code, [each["verdict"] for each in json.loads(ran.output)["conversations"]]


@pytest.mark.parametrize(
    ("fields", "usage", "why"),
    [
        ({}, {}, "absent"),
        ({"chat_template_kwargs": {"enable_thinking": False}}, {}, "switched off"),
        ({"headers": {"X-Thinktap-Meta": '{"thinking_hidden": true}'}}, {}, "hidden by the provider, which gave no"),
        ({}, {"completion_tokens_details": {"reasoning_tokens": 412}}, "hidden by the provider, which counted 412"),
    ],
)
@pytest.mark.parametrize("review", ["true", "false"])
async def test_the_flag_says_why(tap, upstream, fields, usage, why, review):
    tap.configure(f"receipts.mode = 'flag'\nreview.enabled = {review}")
    upstream.queue(raw_json({"choices": [{"message": {"content": "Hi."}, "finish_reason": "stop"}], "usage": usage}))
    turn = await tap.record(stream=False, **fields)
    [flag] = turn["flags"]
    assert (flag["code"], turn["receipt"], turn["delivered"]) == ("no_trace", "tainted", None)
    assert why in flag["detail"]


async def test_what_needs_no_receipt(tap, upstream):
    upstream.queue(BARE, TRACED, Reply("", "Still thinking", cut_off=True), BARE, raw_json({"error": "no"}, 500))
    turns = [await tap.record()]
    tap.configure(HOLD)
    turns += [await tap.record(), await tap.record(), await tap.record(headers={"X-Thinktap-Kind": "background"})]
    failed = await tap.ask()
    assert (failed.status_code, failed.json()) == (500, {"error": "no"})
    assert [turn["receipt"] for turn in (*turns, await tap.turn(failed))] == [None] * 5
    assert audit(tap) == (0, ["unchecked", "accepted", "accepted", "accepted"])


async def test_an_approval_clears_the_audit_and_outlives_a_review_and_a_restart(tap, upstream):
    tap.configure("receipts.mode = 'flag'")
    upstream.queue(BARE)
    url = f"/api/turns/{(await tap.record())['id']}"
    assert audit(tap) == (1, ["tainted"])
    await tap.http.patch(tap.viewer_url + url, json={"receipt": "rejected"})
    assert audit(tap) == (1, ["tainted"])
    await tap.http.patch(tap.viewer_url + url, json={"receipt": "approved"})
    CliRunner().invoke(main, ["review", "--data-dir", str(tap.data_dir), "--config", str(tap.config_path)])
    await tap.restart()
    assert audit(tap) == (0, ["accepted"])
    assert (await tap.get(url)).json()["decided_at"]


@everywhere
@pytest.mark.parametrize(("option", "text"), [(0, "First."), (1, "Second.")])
async def test_the_client_gets_the_approved_reply(tap, upstream, api, stream, option, text):
    tap.configure(HOLD)
    upstream.queue(BARE, TRACED)
    heard, _ = await asyncio.gather(hear(tap, api, stream, "Go"), decide(tap, option))
    assert heard.text == text
    turn = await eventually(lambda: settled(tap))
    [second] = await tap.turns(parent_id=turn["id"])
    assert (
        [turn["receipt"], second["receipt"]][option] == "approved" != [turn["receipt"], second["receipt"]][1 - option]
    )
    assert (turn["answer"], turn["delivered"]) == ("First.", [None, "Second."][option])
    assert audit(tap) == (0, ["accepted"])


async def settled(tap):
    turn = await tap.only_turn()
    return turn["receipt"] != "pending" and turn


@everywhere
async def test_a_rejection_is_an_error_that_sdks_raise(tap, upstream, api, stream):
    tap.configure(HOLD)
    upstream.queue(BARE, TRACED)
    with pytest.raises((ollama.ResponseError, openai.APIError, anthropic.APIError), match="a person rejected it"):
        await asyncio.gather(hear(tap, api, stream, "Go"), decide(tap, None))
    turn = await eventually(lambda: settled(tap))
    assert (turn["receipt"], turn["delivered"], turn["assists"][0]["outcome"]) == ("rejected", "", "rejected")


async def test_nothing_is_sent_while_it_waits_and_a_hang_up_ends_the_wait(tap, upstream):
    tap.configure(HOLD + "adaptive.keepalive_s = 0.05")
    upstream.queue(BARE, raw_json({"error": "busy"}, 503))
    async with tap.asking(headers={"X-Thinktap-Kind": "agent"}) as live:
        approval = await waiting(tap)
        await live.sees(b": thinktap")
        assert b"First" not in live.body
        assert len(approval["options"]) == 1 and "busy" in approval["reason"]
        await eventually(lambda: audit(tap) == (1, ["pending"]))
        assert await tap.metric("thinktap_approvals_waiting") == 1
        url = f"{tap.viewer_url}/api/approvals/{approval['id']}"
        assert (await tap.http.post(url, json={"choice": "other"})).status_code == 400
    assert (await eventually(lambda: settled(tap)))["assists"][0]["outcome"] == "cancelled"
    assert (await tap.http.post(url, json={"choice": "reject"})).status_code == 404


@pytest.mark.parametrize("stream", [True, False])
async def test_a_time_out(tap, upstream, stream):
    tap.configure(HOLD + "receipts.wait_s = 0.1")
    upstream.queue(Reply("First.", calls=[Call("delete_all")]), TRACED)
    response = await tap.ask(stream=stream, tools=["delete_all"])
    assert b"receipts.wait_s" in response.content
    assert b"First" not in response.content and b"delete_all" not in response.content
    assert response.status_code == (200 if stream else 403)
    assert (await tap.turn(response, "interrupted"))["receipt"] == "tainted"


async def test_a_reply_that_breaks_off_stays_withheld(tap, upstream):
    tap.configure(HOLD)
    upstream.queue(Reply(["First", gate := Gate(), DROP]))
    async with tap.asking() as live:
        await gate.reached()
        gate.open()
        await live.sees(b"broke off")
        assert b"First" not in live.body


async def test_a_failure_of_ours_withholds(tap, upstream, monkeypatch):
    monkeypatch.setattr("proxy.middleware.thinking.require_reasoning.lacks_trace", lambda turn: 1 / 0)
    tap.configure(HOLD)
    upstream.queue(BARE)
    body = (await tap.ask()).content
    assert b"could not be checked" in body and b"First" not in body


@pytest.mark.parametrize("part", ["reasoning", "answer"])
async def test_a_reply_flows_once_it_shows_reasoning(tap, upstream, part):
    tap.configure(HOLD)
    gate = Gate()
    inline = Reply(["<think>", "Hmm", ",", gate, "</think>", "Yes."])
    upstream.queue(Reply("Yes.", ["Hmm", ",", gate]) if part == "reasoning" else inline)
    async with tap.asking() as live:
        await live.sees(b"Hmm")
        gate.open()
        await live.sees(b"[DONE]")


async def test_a_request_that_cannot_be_held_is_not_passed_on(tap, upstream, monkeypatch):
    tap.configure(HOLD)
    unreadable = await tap.http.post(f"{tap.proxy_url}/v1/chat/completions", content=b'{"messages": [] // none\n}')
    monkeypatch.setattr("proxy.recorder.kind_of", None)
    assert (unreadable.status_code, (await tap.ask()).status_code, upstream.asked) == (400, 500, [])


async def test_a_reply_that_cannot_be_read_stays_withheld(tap, upstream):
    tap.configure(HOLD)
    upstream.queue(Raw(b"First.", headers={"Content-Encoding": "compress"}))
    response = await tap.ask()
    assert (response.status_code, response.json()["error"]["type"]) == (500, "receipt_unchecked")


@pytest.mark.parametrize(("stream", "amend"), [(True, "amended_events"), (False, "amended_body")])
async def test_a_rejected_reply_never_stands_in_for_its_replacement(tap, upstream, monkeypatch, stream, amend):
    tap.configure(HOLD)
    monkeypatch.setattr(f"proxy.http.relay.{amend}", None)
    upstream.queue(BARE, TRACED)
    response, _ = await asyncio.gather(tap.ask(stream=stream), decide(tap, 1))
    assert "receipt_unchecked" in response.text and "First" not in response.text


@everywhere
@pytest.mark.parametrize(
    ("written", "calls", "ending"), [("", [], "stop"), (" <function=search></function>", ["search"], "tool_calls")]
)
async def test_a_replacement_has_its_own_calls_and_ending(tap, upstream, api, stream, written, calls, ending):
    tap.configure(f"{HOLD}tools.rescue = true")
    upstream.queue(Reply(calls=[Call("erase")]), Reply(f"Second.{written}", "Let me see."))
    heard, _ = await asyncio.gather(hear(tap, api, stream, "Go", tools=["erase", "search"]), decide(tap, 1))
    assert (heard.text, heard.calls, heard.ending) == ("Second.", calls, ending)


async def test_an_empty_think_block_is_no_trace(tap, upstream):
    tap.configure(HOLD + "receipts.wait_s = 0.1")
    upstream.queue(Reply(["<think>", "\n", "</", "think>", "First."]), TRACED)
    assert b"First" not in (await tap.ask()).content


async def test_an_approved_call_goes_on_as_one_turn_and_is_not_held_again(tap, upstream):
    tap.configure(HOLD)
    call = Call("search", id="second")
    upstream.queue(Reply(calls=[Call("delete_all")]), Reply(calls=[call]), Reply("Done."))
    tools = ["search", "delete_all"]
    heard, _ = await asyncio.gather(hear(tap, "chat", True, "Go", tools=tools), decide(tap, 1))
    assert heard.calls == ["search"]
    heard = await hear(tap, "chat", True, [user("Go"), assistant("", call), result(call, "ok")], tools=tools)
    assert (heard.text, len((await tap.turn(await tap.only_turn(), "complete"))["rounds"])) == ("Done.", 3)


@pytest.mark.parametrize("personality", [LMStudio()])
async def test_elicit_asks_in_the_same_words_each_time(tap, upstream):
    tap.configure("receipts = { mode = 'flag', elicit = true }")
    upstream.queue(Reply("<think>Easy.</think>Four."), BARE)
    assert (await tap.record("2+2?"))["receipt"] is None
    assert (await tap.record([user("2+2?"), assistant("Four."), user("3+3?")]))["user_text"] == "3+3?"
    first, second = (asked.json["messages"] for asked in upstream.asked)
    assert first == second[:1] == [user(f"2+2?\n\n{ELICIT}")]
    assert second[2] == user(f"3+3?\n\n{ELICIT}")
