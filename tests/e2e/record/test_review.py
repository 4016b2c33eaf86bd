"""Review as a client meets it: flags, the two confidences, metrics and rates."""

import json
from dataclasses import replace

import pytest

from proxy.analysis.checks.registry import CHECKS
from tests.support.messages import assistant, result, system, user
from tests.support.script import Call, Raw, Reply, data, eventually, finish

QUESTION = "When was the Orvane bridge built?"


def warnings(turn):
    return sorted({flag["code"] for flag in turn["flags"] if flag["severity"] == "warning"})


def guess(answer=("It", " was", " built", " in", " 18", "74", "."), **probs):
    """The thinking's year is one unlikely token. The answer copies it in two sure ones."""
    return Reply(list(answer), ["Maybe", " 1874", "."], probs={"1874": 0.12} | probs)


async def test_a_fact_is_scored_where_it_was_first_guessed(tap, upstream):
    upstream.queue(guess())
    turn = await tap.record(QUESTION)
    assert (turn["confidence"], turn["fact_confidence"]) == (pytest.approx(0.9), pytest.approx(0.12))
    assert turn["specifics"][0]["first"] == {"round": 0, "part": "thinking", "start": 6, "end": 10}
    assert warnings(turn) == ["low_confidence", "ungrounded"]
    flag = turn["flags"][0]
    assert (flag["evidence"], flag["part"], flag["start"]) == ("1874", "thinking", 6)
    assert "rival1" in flag["detail"]


@pytest.mark.parametrize(
    ("messages", "verdict"),
    [
        ([system("The bridge dates from 1874."), user(QUESTION)], "backed"),
        ([user("Tell me of it."), assistant("It dates from 1874."), user(QUESTION)], "from_memory"),
    ],
)
async def test_what_was_copied_from_the_prompt_is_not_scored(tap, upstream, messages, verdict):
    upstream.queue(guess())
    turn = await tap.record(messages)
    assert (turn["fact_confidence"], turn["specifics"][0]["verdict"], warnings(turn)) == (None, verdict, [])


@pytest.mark.parametrize(
    ("question", "answer", "probs", "expected"),
    [
        (QUESTION, "It was built by Anna Veltri long ago.", {"Veltri": 0.1}, ["low_confidence"]),
        (QUESTION, "I think it was built by Anna Veltri long ago.", {"Veltri": 0.1}, []),
        (QUESTION, "It is the Orvane bridge indeed.", {"Orvane": 0.1}, []),
        ("Write a short story.", "It was built by Anna Veltri long ago.", {"Veltri": 0.1}, []),
        ("How are you?", "Oh, quite very merry today!", dict.fromkeys(["quite", "very", "merry"], 0.1), []),
        (QUESTION, "By Anna Veltri", dict.fromkeys(["By", "Anna", "Veltri"], 0.1), ["low_confidence"]),
        (QUESTION, "Perhaps Anna Veltri", dict.fromkeys(["Perhaps", "Anna", "Veltri"], 0.4), []),
    ],
)  # fmt: skip
async def test_unlikely_tokens(tap, upstream, question, answer, probs, expected):
    upstream.queue(Reply(answer, probs=probs))
    assert warnings(await tap.record(question)) == expected


async def test_forced_tokens_count_in_neither_score(tap, upstream):
    upstream.queue(Reply("It was built in 1874", probs={"1874": 1e-5}))
    turn = await tap.record(QUESTION, grammar="root ::= .*")
    assert (turn["confidence"], turn["fact_confidence"], warnings(turn)) == (pytest.approx(0.9), None, [])


async def test_a_tool_loop_is_reviewed_and_counted_once_and_keeps_only_an_errors_first_line(tap, upstream):
    call = Call("save_note")
    upstream.queue(Reply(calls=[call]))
    upstream.queue(Reply("Done, I saved the note."))
    await tap.ask("Save it.", tools=["save_note"])
    history = [user("Save it."), assistant("", call), result(call, "Error: disk full\nprivate second line")]
    turn = await tap.record(history, tools=["save_note"])
    assert (warnings(turn), turn["rounds"][0]["tool_calls"][0]["error"]) == (["tool_failed"], "Error: disk full")
    assert b"private second" not in tap.stored_bytes()
    names = ("turns_total", "flagged_turns_total", "flags_total", "turn_duration_seconds_count")
    assert [await tap.metric(f"thinktap_{name}") for name in names] == [1, 1, 1, 1]
    assert await tap.metric("thinktap_tokens_total", part="answer") == 5


async def test_an_abandoned_turn_is_reviewed_when_it_expires(start_tap, upstream):
    tap = await start_tap(upstream.url, config="thoughts.tool_wait_minutes = 0.002")
    upstream.queue(Reply(calls=[Call("no_such_tool")]))
    turn = await tap.turn(await tap.ask(tools=["clock"]), "interrupted")
    assert warnings(turn) == ["bad_tool_call"]
    assert await eventually(lambda: tap.metric("thinktap_flags_total", flag="bad_tool_call")) == 1


async def test_checks_can_be_switched_off_and_added_for_one_agent(tap, upstream):
    tap.configure("""
        [agents.shop.review]
        disabled = ["ungrounded"]
        patterns = [{ code = "sorry", pattern = "(?i)(a+)+b|sorry" }]
    """)
    for prefix, expected in (("", ["ungrounded"]), ("/agent/shop", ["sorry"])):
        upstream.queue(Reply(f"é Sorry, it costs $499. {'a' * 40}"))
        turn = await tap.record("How much is it?", prefix=prefix)
        assert warnings(turn) == expected
    assert (turn["flags"][0]["evidence"], turn["flags"][0]["start"]) == ("Sorry", 2)
    assert [summary["id"] for summary in await tap.turns(flag="sorry")] == [turn["id"]]


async def test_background_requests_are_not_reviewed(tap, upstream):
    upstream.queue(Reply("It costs $499."))
    turn = await tap.record(headers={"X-Thinktap-Kind": "background"})
    assert (turn["reviewed"], turn["flags"]) == (False, [])


async def test_a_check_that_raises_is_counted_and_the_others_still_run(tap, upstream, monkeypatch):
    monkeypatch.setitem(CHECKS, "guessed", replace(CHECKS["guessed"], find=lambda case: 1 / 0))
    upstream.queue(Reply("It costs $499."))
    assert warnings(await tap.record()) == ["ungrounded"]
    assert await tap.metric("thinktap_middleware_failures_total", middleware="Review.guessed") == 1


async def test_rates_have_counts_and_intervals(tap, upstream):
    for agent, answer in (("a", "It costs $499."), ("a", "Hello there."), ("b", "Hello there.")):
        upstream.queue(Reply(answer))
        await tap.record(prefix=f"/agent/{agent}")
    stats = json.loads((await tap.get("/api/stats", by="agent")).content)
    first = stats["groups"][0]
    assert (stats["turns"], stats["flagged"], first["key"], first["flag_rate"]) == (3, 1, "a", 0.5)
    assert first["flags"]["ungrounded"] == {"count": 1, "rate": 0.5, "interval": [0.0945, 0.9055]}
    assert len(await tap.turns(flagged="true")) == 1


async def test_a_search_that_the_server_ran_is_a_source_that_we_cannot_see(tap, upstream):
    upstream.queue(Reply("It costs $499."))
    body = {"input": "How much is it?", "tools": [{"type": "web_search"}]}
    turn = await tap.turn(await tap.http.post(f"{tap.proxy_url}/v1/responses", json=body))
    assert [(flag["code"], flag["severity"]) for flag in turn["flags"]] == [("ungrounded", "note")]


@pytest.mark.parametrize(
    ("given", "answer", "expected"),
    [
        ("The machine has 16 cores.", "It has 16 GB of memory.", ["ungrounded"]),
        ("The discount is 15%.", "The discount is 5%.", ["ungrounded"]),
        ("You are Ada, 30 years old.", "Water boils at 100 °C.", []),
        ("Be brief.", "Got it, setting that for you!", ["promised_tool"]),
        ("Be brief.", "Sure, setting a reminder is easy in most apps.", []),
    ],
)
async def test_a_short_system_prompt_and_a_short_reply(tap, upstream, given, answer, expected):
    upstream.queue(Reply(answer))
    assert warnings(await tap.record([system(given), user("Well?")], tools=["set_reminder"])) == expected


async def test_a_further_choice_goes_through_every_middleware(tap, upstream):
    choices = [{"index": index, "delta": {"content": "It costs $499."}, "finish_reason": "stop"} for index in (0, 1)]
    upstream.queue(Raw(data({"choices": choices}), finish()))
    await tap.record(n=2)
    [child] = await eventually(lambda: tap.turns(origin="choice"))
    assert (warnings(child), await tap.metric("thinktap_middleware_failures_total")) == (["ungrounded"], 0)
