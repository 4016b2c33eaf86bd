"""What becomes of a call that thinktap answers, when a person, the client or the process has other plans."""

import asyncio
from datetime import UTC, datetime

import pytest

from tests.support import mcp_server
from tests.support.messages import assistant, result, user
from tests.support.process import thinktap
from tests.support.script import DONE, Call, Gate, Raw, Reply, content, eventually, finish
from tests.support.shop import PRICE, SERVER, seen

BUY = Call("shop__buy", PRICE.arguments)
ECHO, IGNORED, PID = (
    Call("kit__echo", '{"text": "hi"}'),
    Call("kit__ignore", id="call_2"),
    Call("kit__pid", id="call_3"),
)


async def waiting(tap):
    async def listed():
        return (await tap.get("/api/approvals")).json()["approvals"]

    return (await eventually(listed))[0]


async def decide(tap, choice):
    await tap.http.post(f"{tap.viewer_url}/api/approvals/{(await waiting(tap))['id']}", json={"choice": choice})


def fates(turn):
    calls = [call for round_ in turn["rounds"] for call in round_["tool_calls"]]
    return [(call["progress"], call["decision"], call["error"]) for call in calls]


async def with_kit(tap, shutdown_s=30, **settings):
    await tap.stop()
    tap.shutdown_s = shutdown_s
    tap.configure(mcp_server.settings(**settings))
    await tap.start()
    await mcp_server.connected(tap)


@pytest.mark.parametrize(
    ("choice", "progress", "decision"),
    [("run", "finished", "approved"), ("reject", "not_run", "rejected"), (None, "not_run", "timed_out")],
)
async def test_a_decision_is_recorded_and_is_no_failure(tap, upstream, shop, choice, progress, decision):
    tap.configure(f"thoughts.keep_tool_results = true\ntools.wait_s = {60 if choice else 0.1}\n{SERVER}")
    upstream.queue(Reply(calls=[BUY]), Reply("Right."))
    before = datetime.now(UTC)
    response, *_ = await asyncio.gather(tap.ask("Buy it"), *([decide(tap, choice)] if choice else []))
    assert (await thinktap(tap, "review")).code == 0
    turn = await tap.turn(response)
    assert (fates(turn), turn["flags"]) == ([(progress, decision, None)], [])
    decided_at = turn["rounds"][0]["tool_calls"][0]["decided_at"]
    assert before < datetime.fromisoformat(decided_at) < datetime.now(UTC) if choice else decided_at is None
    [agent] = (await tap.get("/api/tools")).json()["agents"]
    assert [group["failures"] for group in agent["groups"]] == [0]


async def test_claiming_the_work_of_a_rejected_call_is_flagged(tap, upstream):
    await with_kit(tap, tools=["echo"])
    upstream.queue(Reply(calls=[ECHO]), Reply("I have run kit__echo."))
    response, _ = await asyncio.gather(tap.ask("Please run it."), decide(tap, "reject"))
    [flag] = (await tap.turn(response))["flags"]
    assert (flag["code"], flag["detail"]) == (
        "promised_tool",
        "It claimed to have acted, but kit__echo was not approved.",
    )


async def test_a_slow_decision_does_not_make_a_turn_abandoned(tap, upstream, shop):
    await tap.stop()
    tap.configure(f"thoughts.tool_wait_minutes = 0.001\n{SERVER}")
    await tap.start()
    upstream.queue(Reply(calls=[PRICE, BUY]), Reply("Bought."))
    async with tap.asking() as live:
        await waiting(tap)
        await asyncio.sleep(0.4)  # several sweeps
        assert (await tap.only_turn())["status"] == "awaiting_tools"
        await decide(tap, "run")
        await live.sees(b"Bought.")


async def test_a_hang_up_is_no_timeout_and_ends_every_wait(tap, upstream, shop):
    upstream.queue(Reply(calls=[BUY, BUY, PRICE]))
    async with tap.asking() as live:
        approval = await waiting(tap)
        await eventually(lambda: live.response)
    turn = await tap.turn(live.response, "cancelled")
    assert fates(turn) == [("not_run", "hung_up", None)] * 2 + [("not_run", None, None)]
    late = await tap.http.post(f"{tap.viewer_url}/api/approvals/{approval['id']}", json={"choice": "run"})
    assert (late.status_code, shop, [flag["code"] for flag in turn["flags"]]) == (404, [], ["cut_off"])


@pytest.mark.parametrize("stream", [True, False])
async def test_a_call_that_ran_outlives_a_kill(tap_process, upstream, stream):
    tap = tap_process
    await with_kit(tap)
    upstream.queue(Reply("One moment.", calls=[ECHO]), Reply([gate := Gate(), "Done."]))
    async with tap.asking("Say hi", stream=stream):
        await decide(tap, "run")
        await gate.reached()

        async def is_stored():
            return fates(await tap.only_turn()) == [("finished", "approved", None)]

        await eventually(is_stored)
        await tap.kill()
    await tap.start()
    turn = await tap.turn(await tap.only_turn(), "interrupted")
    assert (turn["answer"], fates(turn)) == ("One moment.", [("finished", "approved", None)])
    assert (turn["delivered"], "thinktap stopped" in turn["undelivered"]) == (None if stream else "", True)
    assert [each["id"] for each in await tap.turns(q="moment")] == [turn["id"]]


async def test_a_kill_leaves_how_far_each_call_got_and_spares_the_clients_loops(tap_process, upstream):
    tap, theirs = tap_process, Call("search", id="theirs_1")
    await with_kit(tap, approve=False)
    upstream.queue(Reply(calls=[PID, theirs]), Reply(calls=[ECHO]), Reply(calls=[IGNORED, PID]), Reply("Found."))
    shared = await tap.record("Find it", tools=["search"])
    async with tap.asking("Go") as live:
        await eventually(lambda: live.response)

        async def has_started():
            return ("started", None, None) in fates(await tap.turn(live.response))[1:]

        await eventually(has_started)
        await tap.kill()
    await tap.start()
    turn = await tap.turn(live.response, "interrupted")
    assert [progress for progress, *_ in fates(turn)] == ["finished", "started", "not_run"]
    resumed = await tap.record([user("Find it"), assistant("", theirs), result(theirs, "ok")], tools=["search"])
    assert (resumed["id"], resumed["status"]) == (shared["id"], "complete")


@pytest.mark.parametrize("stream", [True, False])
async def test_a_stop_lets_the_rounds_after_a_tool_finish(tap_process, upstream, stream):
    tap = tap_process
    await with_kit(tap, approve=False)
    upstream.queue(Reply(calls=[ECHO]), Reply(["Next", gate := Gate(), " one."], calls=[PID]), Reply("Finished."))
    async with tap.asking(stream=stream) as live:
        await gate.reached()
        tap.process.terminate()
        await tap.prints("Stopping")
        await asyncio.sleep(0.2)  # several times as long as it takes a sub-request to notice
        gate.open()
        await live.sees(b"Finished.")
    assert await tap.process.wait() == 0
    await tap.start()
    turn = await tap.only_turn()
    assert (turn["status"], fates(turn)) == ("complete", [("finished", None, None)] * 2)


async def test_a_stop_cuts_a_tool_only_when_its_time_is_up(tap_process, upstream):
    tap = tap_process
    await with_kit(tap, shutdown_s=0.3, approve=False)
    upstream.queue(Reply(calls=[IGNORED]))
    async with tap.asking():
        await tap.only_turn()
        await tap.stop()
    await tap.start()
    turn = await tap.only_turn()
    assert (turn["status"], fates(turn), turn["flags"]) == ("interrupted", [("started", None, None)], [])
    assert "thinktap stopped" in turn["undelivered"]


async def test_a_stop_ends_a_wait_and_the_model_still_answers(tap_process, upstream):
    tap = tap_process
    await with_kit(tap)
    upstream.queue(Reply(calls=[ECHO]), Reply("Later."))
    async with tap.asking() as live:
        await waiting(tap)
        await tap.stop()
        await live.sees(b"Later.")
    assert "not run, because thinktap was stopping" in seen(upstream.asked[1])[-1][1]
    await tap.start()
    assert fates(await tap.only_turn()) == [("not_run", "stopped", None)]


@pytest.mark.parametrize("ending", [finish(), finish().removesuffix(DONE)], ids=["done", "finish reason"])
async def test_the_round_after_a_tool_does_not_wait_for_the_socket_to_close(tap, upstream, shop, ending):
    upstream.queue(Reply(calls=[PRICE]), Raw(content("Dear."), ending, Gate()))
    turn = await tap.record()
    assert (turn["status"], turn["answer"]) == ("complete", "Dear.")
