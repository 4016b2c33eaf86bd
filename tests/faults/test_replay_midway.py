"""A replay while clients come, turns are deleted, and either program is restarted."""

import asyncio

import pytest

from tests.support.personalities import LlamaServer
from tests.support.process import THINKTAP, thinktap
from tests.support.replays import left_out, new_turns
from tests.support.script import Gate, Reply, eventually

pytestmark = pytest.mark.usefixtures("quick_replays")
QUESTIONS = [f"Question {number}?" for number in range(4)]


async def record(tap, upstream):
    """The replay's second request will wait at the gate that this gives."""
    turns, gate = [await tap.record(question) for question in QUESTIONS], Gate()
    upstream.forget()
    upstream.queue(Reply("Whole."), Reply(["Half", gate, " more."]))
    return turns, gate


async def post(tap, path, **body):
    return (await tap.http.post(f"{tap.viewer_url}/api/jobs{path}", json=body)).raise_for_status().json()


async def until(tap, job, check=lambda job: job["status"] != "running"):
    async def reached():
        now = (await tap.get(f"/api/jobs/{job['id']}")).json()
        return check(now) and now

    return await eventually(reached)


async def assert_one_each(tap, job):
    job = await until(tap, job)
    assert (job["status"], job["done"], job["total"]) == ("done", 4, 4)
    children = await new_turns(tap, job)
    assert [(each["user_text"], each["status"]) for each in children] == [(each, "complete") for each in QUESTIONS]


async def command(tap, *words):
    places = ("--config", tap.config_path, "--data-dir", tap.data_dir, "--upstream", tap.upstream_url)
    quiet = {"stdout": asyncio.subprocess.DEVNULL, "stderr": asyncio.subprocess.DEVNULL}
    return await asyncio.create_subprocess_exec(*THINKTAP, "replay", *map(str, (*places, *words)), **quiet)


async def newest_job(tap):
    return (await tap.get("/api/jobs")).json()["jobs"][0]


@pytest.mark.parametrize("how", ["cancelled", "interrupted"])
async def test_it_goes_on_where_it_was_stopped(tap, upstream, how):
    _, gate = await record(tap, upstream)
    job = await post(tap, "", kind="replay")
    await gate.reached()
    assert (await until(tap, job, lambda job: job["done"]))["doing"] == "Replaying 4 requests, under a minute left"
    await (post(tap, f"/{job['id']}/cancel") if how == "cancelled" else tap.restart())
    assert (await until(tap, job))["status"] == how
    await tap.ask("A later question?")
    await post(tap, f"/{job['id']}/resume")
    await assert_one_each(tap, job)
    assert len(upstream.asked) == 6


async def test_a_killed_command_is_resumed(tap, upstream):
    _, gate = await record(tap, upstream)
    await tap.restart()
    process = await command(tap)
    try:
        await gate.reached()
    finally:
        process.kill()
        await process.wait()
    with tap.database() as db:  # or else the resume would wait for that long
        db.execute("UPDATE jobs SET alive_at = alive_at - 19")
    resumed = await thinktap(tap, "replay", "--resume", "last", "--upstream", upstream.url)
    assert resumed.code == 0, resumed.err
    await assert_one_each(tap, await newest_job(tap))


@pytest.mark.parametrize("comes_back_with", ["tiny", "huge"])
async def test_a_server_that_is_away_is_waited_for(tap, upstream, comes_back_with):
    _, gate = await record(tap, upstream)
    job = await post(tap, "", kind="replay", params={"change": {"upstream": "default"}})
    await gate.reached()
    await upstream.stop()
    await until(tap, job, lambda job: job["doing"] == "Waiting for the model server")
    await upstream.start(LlamaServer(comes_back_with))
    if comes_back_with == "huge":
        assert "began with tiny.gguf" in (await until(tap, job))["error"]
        upstream.personality = LlamaServer()
        await post(tap, f"/{job['id']}/resume")
    await assert_one_each(tap, job)


@pytest.mark.parametrize("runner", ["serve", "command"])
async def test_it_gives_way_to_a_client(tap, upstream, runner):
    tap.configure('[viewer]\ntoken = "a-long-token"\n')
    tap.http.headers["Authorization"] = "Bearer a-long-token"
    _, gate = await record(tap, upstream)
    await tap.restart()
    upstream.queue(Reply(["Mine", client_gate := Gate()]))
    process = await command(tap) if runner == "command" else None
    try:
        if not process:
            await post(tap, "", kind="replay")
        await gate.reached()
        job = await newest_job(tap)
        async with tap.asking("Me first?", headers={"X-Thinktap-Record": "off"}):
            await until(tap, job, lambda job: job["doing"] == "Waiting for clients")
            await eventually(lambda: upstream.asked[1].hung_up)
            await asyncio.sleep(0.5)
            assert len(upstream.asked) == 3
            client_gate.open()
        await assert_one_each(tap, job)
    finally:
        if process:
            process.kill() if process.returncode is None else None
            await process.wait()


async def test_deleted_turns_leave_the_replay_and_nothing_behind(tap, upstream):
    turns, gate = await record(tap, upstream)
    job = await post(tap, "", kind="replay")
    await gate.reached()
    for turn in turns[:3]:  # one that is done, the one under way, and one that is to come
        (await tap.http.delete(f"{tap.viewer_url}/api/turns/{turn['id']}")).raise_for_status()
    gate.open()
    assert (await until(tap, job))["status"] == "done"
    assert [each["user_text"] for each in await tap.turns(origin="all")] == [QUESTIONS[3]] * 2
    assert left_out(tap, job) == {"deleted": 3}
    assert not any(QUESTIONS[2].encode() in sent.body for sent in upstream.asked)


async def test_a_replay_never_pushes_a_clients_turn_out(tap, upstream):
    tap.configure("[thoughts]\nmax_records = 4\n")
    turns = [await tap.record(question) for question in QUESTIONS]
    upstream.queue(*(Reply(["." * 300_000]) for _ in QUESTIONS))
    assert (await until(tap, await post(tap, "", kind="replay")))["done"] == len(await tap.turns()) == 4
    tap.configure("[thoughts]\nmax_size_gb = 0.0006\n")
    turns.append(await tap.record("One more?"))
    assert "thoughts.max_size_gb" in (await until(tap, await post(tap, "", kind="replay")))["error"]

    async def is_trimmed():
        return not await tap.turns(origin="replay")

    await eventually(is_trimmed)
    assert {each["id"] for each in await tap.turns()} == {each["id"] for each in turns}
