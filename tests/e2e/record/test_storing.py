"""The database never costs a reply, and a reply never costs its turn."""

from tests.support.messages import assistant, result, user
from tests.support.script import PATIENCE, Call, Gate, Reply, eventually


async def test_a_turn_is_committed_before_its_closing_events(tap, monkeypatch):
    monkeypatch.setattr("proxy.runtime._COMMIT_WAIT_S", PATIENCE)
    response = await tap.http.send(tap.request(), stream=True)
    with tap.database() as database:
        stored = [
            database.execute("SELECT status FROM turns").fetchall()
            async for line in response.aiter_lines()
            if '"stop"' in line
        ]
    assert stored == [[("complete",)]]


async def test_a_locked_database_delays_the_record_and_not_the_reply(tap):
    with tap.database() as database:
        database.execute("BEGIN IMMEDIATE")
        responses = [await tap.ask(question, stream=stream) for question, stream in (("One", True), ("Two", False))]
        assert all(b"Canberra" in response.content for response in responses)
        assert await tap.turns() == []
    assert [(await tap.turn(response))["user_text"] for response in responses] == ["One", "Two"]


async def test_a_tool_loop_holds_together_while_the_database_is_locked(tap, upstream):
    call = Call("clock")
    upstream.queue(Reply(calls=[call]))
    with tap.database() as database:
        database.execute("BEGIN IMMEDIATE")
        first = await tap.ask("Time?")
        second = await tap.ask([user("Time?"), assistant("", call), result(call, "09:15")])
    assert first.headers["X-Thinktap-Turn"] == second.headers["X-Thinktap-Turn"]
    assert len((await tap.turn(first, "complete"))["rounds"]) == 2


async def test_what_overflows_the_queue_is_logged_and_counted(tap, monkeypatch, caplog):
    monkeypatch.setattr("proxy.store.writer.MOST_WAITING", 2)
    with tap.database() as database:
        database.execute("BEGIN IMMEDIATE")
        responses = [await tap.ask(question) for question in ("One", "Two", "Three")]
    assert all(response.content.endswith(b"[DONE]\n\n") for response in responses)
    await tap.turn(responses[1])
    assert [turn["user_text"] for turn in await tap.turns()] == ["Two", "One"]
    assert await tap.metric("thinktap_recording_failures_total", reason="overflow") == 1
    assert "not recorded" in caplog.text


async def test_a_ruined_database_costs_no_reply_and_is_counted(tap, caplog):
    with tap.database() as database:
        database.execute("ALTER TABLE turns RENAME TO elsewhere")
        response = await tap.ask()
        assert b"Canberra" in response.content
        assert response.content.endswith(b"[DONE]\n\n")
        await eventually(lambda: tap.metric("thinktap_recording_failures_total"))
        database.execute("ALTER TABLE elsewhere RENAME TO turns")
    assert "no such table" in caplog.text
    assert (await tap.record())["status"] == "complete"


async def test_stopping_keeps_the_turn_that_was_under_way(tap, upstream):
    upstream.queue(Reply(["Half", Gate()]))
    async with tap.asking() as live:
        await live.sees(b"Half")
        await tap.restart()
    turn = await tap.only_turn()
    assert turn["answer"] == "Half"
    assert turn["status"] == "interrupted"


async def test_the_oldest_turns_are_trimmed(tap):
    async def trimmed():
        return [turn["user_text"] for turn in await tap.turns()] == ["3", "2"]

    tap.configure("[thoughts]\nmax_records = 2")
    for number in range(4):
        await tap.ask(str(number))
    await eventually(trimmed)
