"""What the first page takes up, and what it leaves out."""

from datetime import UTC, datetime, timedelta

import pytest

from proxy.records import CacheLoss, Flag, Round, TimeSplit
from tests.support.messages import user
from tests.support.script import Call, Reply, raw_json
from tests.support.turns import make_turn, store
from thinktap.commands.filter_options import open_store

MIDNIGHT = datetime.now(UTC) - timedelta(hours=12)


def flagged(code, question="Hello?", severity="warning", dismissed=False, **fields):
    return make_turn(question, flags=[Flag(code, severity, "Why.", dismissed=dismissed)], reviewed=True, **fields)


def slow(seconds, cause="system_line", **fields):
    loss = CacheLoss(cause, "", 900, seconds, line="Now: 14:03", pattern="Now: <time>")
    return make_turn(rounds=[Round(time=TimeSplit(prompt_s=seconds), cache_loss=loss)], **fields)


@pytest.fixture
def after(tap):
    async def after(*turns):
        with open_store(tap.data_dir) as db:
            store(db, *turns)
        found = (await tap.get("/api/overview", midnight=MIDNIGHT.isoformat())).raise_for_status().json()
        return [(item["key"], item["turns"]) for item in found["items"]]

    return after


async def test_one_cause_is_one_item_and_judged_turns_are_none(after):
    left_out = [{"dismissed": True}, {"severity": "note"}, {"rating": "good"}, {"kind": "background"}]
    left_out += [{"origin": "replay"}, {"origin": "reflect"}, {"days_ago": 8}, {"days_ago": -3}]
    codes = ("garbled", "false_claim", "low_confidence")
    assert await after(*(flagged(code, **fields) for code in codes for fields in left_out)) == []
    many = [flagged("garbled", model=f"m{n % 2}") for n in range(40)]
    assert await after(*many, flagged("false_claim", origin="import")) == [("garbled", 40), ("false_claim", 1)]


async def test_monday_still_has_friday_but_not_thursday(after):
    friday = [flagged("garbled", days_ago=3), flagged("false_claim", days_ago=4)]
    assert await after(*friday) == await after(make_turn()) == [("garbled", 1)]
    assert await after(make_turn(days_ago=1)) == []


async def test_the_riskiest_questions_once_each_and_older_records_too(after):
    older = flagged("guessed", "Older?")
    assert await after(older) == [(older.id, 1)]
    turns = [flagged("low_confidence", f"{n % 5}?", risk=0.5 + n / 100) for n in range(10)]
    assert await after(*turns) == [(turn.id, 2) for turn in turns[:4:-1]] + [(older.id, 1)]


async def test_a_slip_counts_only_while_it_recurs(after):
    assert await after(flagged("leaked"), flagged("leaked")) == []
    assert await after(flagged("leaked")) == [("leaked", 3)]
    assert await after(*(make_turn() for _ in range(20))) == []


async def test_a_little_lost_time_is_a_trifle(after):
    assert await after(slow(1), slow(90, "system_edited"), slow(90, agent="a", rating="good")) == []
    assert await after(slow(20)) == [("system_line ", 0)]


async def test_a_server_that_fails_recovers_and_goes_away(tap, upstream, after):
    upstream.queue(raw_json({"error": {"message": "out of memory"}}, 500))
    await tap.ask()
    assert await after() == [("failing", 1)]
    await tap.ask()
    assert ("failing", 1) not in await after()
    await upstream.stop()
    await tap.ask()
    [away, *_] = (await tap.get("/api/overview")).json()["items"]
    assert away["text"] == f"The model server at {upstream.url} is not answering."


async def test_a_store_that_cannot_write_comes_first_until_it_can(tap, after):
    await after(flagged("garbled"))
    with tap.database() as db:
        db.execute("CREATE TRIGGER full BEFORE INSERT ON rounds BEGIN SELECT * FROM missing; END")
        await tap.ask()
        first, *_ = (await tap.get("/api/overview")).json()["items"]
        assert first["text"].startswith("Turns are not being stored: ")
        db.execute("DROP TRIGGER full")
    await tap.ask()
    assert "store" not in dict(await after())


async def test_an_agent_in_a_loop_is_stuck_for_as_long_as_it_runs(tap, upstream):
    async def said():
        await tap.written()
        return [item["text"] for item in (await tap.get("/api/overview")).json()["items"] if item["topic"] == "agent"]

    messages, tools = [user("Fix it.")], [{"type": "function", "function": {"name": "bash", "parameters": {}}}]
    for step in range(8):
        call = Call("bash", '{"command": "make"}', f"call_{step}")
        upstream.queue(Reply(calls=[call]))
        await tap.ask(messages, tools=tools, prefix="/agent/luna")
        made = {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        messages.append({"role": "assistant", "tool_calls": [made]})
        messages.append({"role": "tool", "tool_call_id": call.id, "content": "Error: no rule to make the target"})
    assert await said() == ["luna is stuck in a loop, and still running."]
    upstream.queue(Reply("I give up."))
    await tap.ask(messages, tools=tools, prefix="/agent/luna")
    assert await said() == ["luna got stuck in a loop."]
