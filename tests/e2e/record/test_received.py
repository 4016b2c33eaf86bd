"""Every view says what the client got, and how long it waited."""

import asyncio
import json
from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner

from introspection.mcp_server.listings import conversation_trace, recent_thoughts, search_thoughts
from introspection.mcp_server.measurement import introspect
from proxy.records import Assist, ToolCall
from proxy.store.read.filters import TurnFilter
from proxy.store.read.tool_usage import tool_usage
from proxy.store.read.turns import load_turn
from proxy.transfer.sft_export import TrainingSet
from tests.e2e.middleware.test_receipts import HOLD, TRACED, decide, settled, waiting
from tests.support.clients import hear
from tests.support.messages import CONVERSATION_APIS, assistant, result, user
from tests.support.script import Call, Gate, Reply, eventually
from tests.support.turns import make_turn, store
from thinktap.cli import main
from thinktap.commands.filter_options import open_store

VOTE = "adaptive = { enabled = true, always = true, speak_corrections = %s }"
SYDNEY, CANBERRA = Reply("It is Sydney."), Reply("It is Canberra.")


def command(tap, *arguments):
    ran = CliRunner().invoke(main, [*arguments, "--data-dir", str(tap.data_dir)])
    assert ran.exit_code == 0, ran.output
    return ran.output


async def views(tap, turn):
    with open_store(tap.data_dir) as db:
        of_mcp = [
            recent_thoughts(db, 5),
            conversation_trace(db, turn["conversation"], 5, 0),
            introspect(db, turn["id"]),
        ]
    report = (await tap.get("/report", conversation=turn["conversation"])).text
    return [" ".join(text.split()) for text in (*of_mcp, report, command(tap, "show", turn["id"]))]


def is_trained_on(tap, turn):
    with open_store(tap.data_dir) as db:
        return bool(TrainingSet(TurnFilter()).examples(db, load_turn(db, turn["id"])))


@pytest.mark.parametrize("api", CONVERSATION_APIS)
@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("speaks", [True, False])
async def test_a_correction_is_shown_and_found_only_if_it_was_sent(tap, upstream, api, stream, speaks):
    tap.configure(VOTE % json.dumps(speaks))
    upstream.queue(SYDNEY, CANBERRA, CANBERRA)
    heard = await hear(tap, api, stream, "Which city?")
    turn = await tap.only_turn()
    assert (turn["received"]["text"], turn["received"]["unsent"]) == (heard.text, [] if speaks else [0])
    assert ("Canberra" in heard.text, len(await tap.turns(q="Canberra"))) == (speaks, speaks)
    *of_mcp, report, shown = await views(tap, turn)
    assert [("Canberra" in view) for view in (*of_mcp, report, command(tap, "log"))] == [speaks] * 5
    assert ("The client got" in shown, "corrected but not sent" in shown) == (speaks, not speaks)


async def test_a_correction_after_a_long_answer_is_not_clipped_away(tap, upstream):
    tap.configure(VOTE % "true")
    upstream.queue(Reply("It is Sydney. " + "That is well known. " * 20), CANBERRA, CANBERRA)
    await tap.record("Which city is the capital?")
    with open_store(tap.data_dir) as db:
        assert "Canberra" in recent_thoughts(db, 1)
        assert "Match:" in search_thoughts(db, "Canberra", 1)


@pytest.mark.parametrize("stream", [True, False])
async def test_a_withheld_reply_and_its_call_stay_so_after_a_late_approval(tap, upstream, stream):
    tap.configure(HOLD + "receipts.wait_s = 0.05")
    upstream.queue(Reply("First.", calls=[Call("delete_all")]), TRACED)
    turn = await tap.turn(await tap.ask(stream=stream, tools=["delete_all"]), "interrupted")
    (await tap.http.patch(f"{tap.viewer_url}/api/turns/{turn['id']}", json={"receipt": "approved"})).raise_for_status()
    got = (await tap.turn(turn))["received"]
    assert (got["text"], got["label"], got["withheld_calls"]) == ("", "not delivered", [[0, 0]])
    assert await tap.turns(tools=True) == []
    recent, *others = await views(tap, turn)
    assert all("The client got an error (403)" in view for view in (recent, *others))
    assert all("delete_all (withheld)" in view for view in others)
    with open_store(tap.data_dir) as db:
        assert [usage.calls["delete_all"] for usage in tool_usage(db, lambda _: [])] == [0]


@pytest.mark.parametrize("option", [0, 1])
async def test_only_the_reply_that_was_approved_is_trained_on(tap, upstream, option):
    tap.configure(HOLD)
    upstream.queue(Reply("First."), TRACED)
    await asyncio.gather(tap.ask(), decide(tap, option))
    assert is_trained_on(tap, await eventually(lambda: settled(tap))) == (option == 0)


async def test_a_held_reply_has_not_been_got_nor_is_it_after_a_hang_up(tap, upstream):
    tap.configure(HOLD)
    upstream.queue(Reply("First."), TRACED)
    async with tap.asking():
        turn_id = (await waiting(tap))["turn_id"]

        async def held():
            return (await tap.http.get(f"{tap.viewer_url}/api/turns/{turn_id}")).json().get("received")

        assert (await eventually(held))["label"] == "not delivered"
    got = (await eventually(lambda: settled(tap)))["received"]
    assert got["text"] == "" and got["shortfall"]


async def test_the_time_includes_the_vote(tap, upstream):
    tap.configure(VOTE % "true")
    upstream.queue(SYDNEY, Reply([gate := Gate(), "It is Sydney."]))
    async with tap.asking("Which city?") as live:
        await gate.reached()
        await asyncio.sleep(0.2)
        gate.open()
        await live.sees(b"[DONE]")
    turn = await tap.only_turn()
    assert turn["received"]["waited_s"] == turn["duration_s"] >= turn["rounds"][0]["duration_s"] + 0.19


@pytest.mark.parametrize("restarts", [False, True])
async def test_a_clock_that_is_set_back_leaves_the_time_alone(tap, upstream, monkeypatch, restarts):
    class AnHourAhead(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + timedelta(hours=1)

    upstream.queue(Reply(calls=[call := Call("atlas")]), CANBERRA)
    with monkeypatch.context() as patch:
        patch.setattr("proxy.recorder.datetime", AnHourAhead)
        running = await tap.record("Which city?", tools=["atlas"])
    assert datetime.fromisoformat(running["started_at"]) > datetime.now(UTC)
    if restarts:
        await tap.restart()
    done = await tap.record([user("Which city?"), assistant("", call), result(call, "?")], tools=["atlas"])
    assert done["id"] == running["id"]
    assert 0 <= running["duration_s"] <= done["duration_s"] < 600


async def test_older_records_are_judged_by_their_assists(tap):
    silent = make_turn(assists=[Assist("vote", "corrected", seconds=69)], duration_s=25)
    refused = make_turn(assists=[Assist("replacement", "rejected", "no")], receipt="rejected", delivered="")
    with open_store(tap.data_dir) as db:
        store(db, silent, refused)
    got = (await tap.turn(silent.id))["received"]
    assert (got["unsent"], got["waited_s"]) == ([0], 94)
    assert "403" in (await tap.turn(refused.id))["received"]["shortfall"]


async def test_show_and_the_report_say_who_decided_on_a_call_and_when(tap):
    turn, when = make_turn(conversation="c"), datetime(2026, 3, 4, 5, 6, 7).astimezone()
    turn.rounds[0].tool_calls = [
        ToolCall("keep", proxied=True, decision="approved", decided_at=when, progress="finished"),
        ToolCall("wipe", error="Rejected", proxied=True, decision="rejected", decided_at=when, progress="not_run"),
    ]
    with open_store(tap.data_dir) as db:
        store(db, turn)
        assert [usage.failures["wipe"] for usage in tool_usage(db, lambda _: [])] == [0]
    for view in (await views(tap, await tap.turn(turn.id)))[-2:]:
        assert "called keep, wipe (not run)" in view
        assert all(f"{word} by a person on 2026-03-04 at 05:06:07" in view for word in ("approved", "rejected"))


@pytest.mark.parametrize(
    ("sent", "kept"),
    [
        ({"note": "Mine"}, "Mine"),
        ({"note": "Mine", "old_note": "Old. Theirs"}, "Mine"),
        ({"note": "Mine", "old_note": ""}, "Old. Theirs\n\nMine"),
        ({"note": "Old. Mine", "old_note": "Old."}, "Old. Theirs\n\nMine"),
        ({"note": "", "old_note": "Old."}, "Old. Theirs"),
        ({"note": "Old. Theirs too", "old_note": "Old."}, "Old. Theirs too"),
        ({"note": "x" * 20_000, "old_note": ""}, None),
    ],
    ids=range(7),
)
async def test_a_note_that_has_changed_meanwhile(tap, sent, kept):
    with open_store(tap.data_dir) as db:
        store(db, turn := make_turn())
    url = f"{tap.viewer_url}/api/turns/{turn.id}"
    await tap.http.patch(url, json={"note": "Old. Theirs"})
    for _ in range(2):
        assert (await tap.http.patch(url, json=sent)).status_code == (200 if kept else 400)
        assert (await tap.turn(turn.id))["note"] == (kept or "Old. Theirs")
