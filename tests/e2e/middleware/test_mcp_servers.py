import asyncio
import io
import logging
import re
import sys

import psutil
import pytest
from aiohttp import web

from proxy.config.loader import ConfigFile
from proxy.tools.mcp.log import MOST_BYTES
from proxy.tools.mcp.servers import McpServers
from proxy.tools.own_tool import ToolFailedError
from tests.support.mcp_server import NAMES, answer, connected, settings
from tests.support.script import PATIENCE, Call, Reply, eventually
from tests.support.turns import make_turn


class Servers(McpServers):
    def __init__(self, folder):
        self.path = folder / "config.toml"
        super().__init__(ConfigFile(self.path), folder / "logs")

    async def use(self, toml):
        self.path.write_text(toml)
        await self.settle(PATIENCE)

    async def call(self, name, timeout=PATIENCE, **arguments):
        [own] = [own for own in await self.tools_for("me") if own.tool.name == f"kit__{name}"]
        return await asyncio.wait_for(own.run(arguments, make_turn()), timeout)


@pytest.fixture
async def servers(tmp_path, monkeypatch):
    monkeypatch.setattr("proxy.tools.mcp.connection._FIRST_PAUSE_S", 0.1)
    monkeypatch.setattr("mcp.client.stdio.PROCESS_TERMINATION_TIMEOUT", 0.2)
    servers = Servers(tmp_path)
    servers.start()
    yield servers
    await servers.aclose()


@pytest.fixture
def console():
    """`caplog` will not do, because it also listens to loggers that pass nothing on."""
    handler = logging.StreamHandler(io.StringIO())
    logging.getLogger().addHandler(handler)
    yield handler.stream
    logging.getLogger().removeHandler(handler)


async def test_tools_are_listed_named_and_called(servers):
    await servers.use(settings(agents=["Me"], allow=["echo"]))
    offered = await servers.tools_for("me")
    names = {own.tool.name for own in offered}
    assert len(names) == len(NAMES) and all(re.fullmatch(r"kit__[\w-]{1,59}", name) for name in names)
    assert [own.tool.name for own in offered if not own.needs_approval] == ["kit__echo"]
    assert {await own.run({}, make_turn()) for own in offered[:2]} == {"a.b", "a_b"}
    assert await servers.call("echo", text="héllo") == "héllo"
    assert await servers.call("picture") == "picture\n[left out: image, image/png]"
    assert await servers.tools_for("other") == []


async def test_edits_are_followed_and_no_process_is_left(servers):
    await servers.use(settings())
    first = await servers.call("pid")
    await servers.use(settings(tools=["pid", "typo"]))
    assert await servers.call("pid") == first
    assert [(each["tools"], each["missing"]) for each in servers.states()] == [(["kit__pid"], ["typo"])]
    await servers.use(settings() + "env.A = 'b'")
    second = await servers.call("pid")
    await servers.aclose()
    assert first != second and not any(psutil.pid_exists(int(pid)) for pid in (first, second))


async def test_nothing_runs_before_the_start(tmp_path):
    idle = Servers(tmp_path)
    await idle.use(settings())
    assert (await idle.tools_for("me"), idle.states()[0]["state"]) == ([], "not started")


@pytest.mark.parametrize(
    ("tool", "error", "restarted"), [("crash", ToolFailedError, True), ("ignore", TimeoutError, False)]
)
async def test_a_bad_call_costs_only_itself(servers, tool, error, restarted):
    await servers.use(settings())
    first = await servers.call("pid")
    with pytest.raises(error):
        await servers.call(tool, timeout=PATIENCE if tool == "crash" else 0.2)
    assert (await servers.call("pid") != first) == restarted
    await eventually(lambda: psutil.pid_exists(int(first)) != restarted)


async def test_a_server_that_dies_between_calls_costs_none(servers):
    await servers.use(settings())
    first = await servers.call("pid")
    psutil.Process(int(first)).kill()
    await eventually(lambda: "restarting: its process ended" in servers._log_path("kit").read_text())
    assert await servers.call("pid") != first


async def test_a_server_that_cannot_start_says_why(servers, tmp_path):
    await servers.use(settings(command=str(tmp_path / "nothing")) + settings("quits", args=["-c", "1/0"]))
    assert await servers.tools_for("me") == []
    absent, quits = servers.states()
    assert (absent["state"], absent["reason"]) == ("down", f"cannot run {tmp_path}/nothing: No such file or directory")
    assert (quits["state"], quits["reason"]) == ("down", "its process ended")
    await eventually(lambda: "ZeroDivisionError" in (tmp_path / "logs/mcp-quits.log").read_text())


async def test_a_silent_server_is_waited_for_once_and_ended(servers, monkeypatch, tmp_path):
    monkeypatch.setattr("proxy.tools.mcp.servers._WAIT_S", 0.1)
    mute = "import os, sys, time; print(os.getpid(), file=sys.stderr); time.sleep(60)"
    servers.path.write_text(settings(command=sys.executable, args=["-c", mute]))
    assert await servers.tools_for("me") == []
    monkeypatch.setattr("proxy.tools.mcp.servers._WAIT_S", 600)
    assert await asyncio.wait_for(servers.tools_for("me"), PATIENCE) == []
    log = tmp_path / "logs/mcp-kit.log"
    pid = int((await eventually(lambda: log.exists() and log.read_text())).split()[-1])
    await servers.aclose()
    assert not psutil.pid_exists(pid)


async def test_the_log_is_private_bounded_and_free_of_secrets(servers, tmp_path, console):
    await servers.use(settings() + "env.KEY = 'hunter22'")
    await servers.call("shout")
    with pytest.raises(ToolFailedError, match=r"^bad key \[hidden\]$"):
        await servers.call("refuse")
    await eventually(lambda: "my key is [hidden]" in (tmp_path / "logs/mcp-kit.log").read_text())
    files = list((tmp_path / "logs").iterdir())
    assert len(files) == 2 and "hunter22" not in console.getvalue()
    for file in files:
        assert file.stat().st_size < MOST_BYTES * 1.1 and file.stat().st_mode & 0o777 == 0o600
        assert "hunter22" not in file.read_text()


async def test_over_http_with_an_outage(servers, aiohttp_server, console):
    broken = False

    async def handle(request):
        if broken:
            return web.Response(status=500, text=f"no {request.url}")
        reply = answer(await request.json())
        return web.json_response(reply) if reply else web.Response(status=202)

    app = web.Application()
    app.router.add_post("/mcp", handle)
    await servers.use(settings(url=str((await aiohttp_server(app, access_log=None)).make_url("/mcp?key=hunter22"))))
    assert await servers.call("echo", text="hi") == "hi"
    broken = True
    with pytest.raises(ToolFailedError, match="the server kit failed") as failure:
        await servers.call("echo", text="hi")
    await eventually(lambda: servers.states()[0]["state"] == "down")
    assert await servers.tools_for("me") == [] and servers.states()[0]["reason"]
    shown = (failure.value, servers.states(), console.getvalue(), servers._log_path("kit").read_text())
    assert "hunter22" not in str(shown)
    broken = False
    await eventually(lambda: servers.states()[0]["state"] == "up")
    assert await servers.call("echo", text="back") == "back"


async def test_through_the_proxy_a_hang_or_a_crash_costs_one_call(start_tap, upstream):
    config = "thoughts.keep_tool_results = true\n" + settings(approve=False)
    tap = await start_tap(upstream.url, config=config, process=True)
    await connected(tap)

    async def call(tool, timeout_s=PATIENCE):
        tap.configure(f"tools.timeout_s = {timeout_s}\n{config}")
        upstream.queue(Reply(calls=[Call(f"kit__{tool}")]), Reply("Done."))
        turn = await tap.record()
        assert (turn["status"], turn["answer"]) == ("complete", "Done.")
        return turn["rounds"][0]["tool_calls"][0]["result"]

    pids = [int(await call("pid"))]
    assert "no result within" in await call("freeze", 0.2)
    pids.append(int(await call("pid")))
    assert "its process ended" in await call("crash")
    pids.append(int(await call("pid")))
    await tap.stop()
    assert len(set(pids)) == 3 and not any(map(psutil.pid_exists, pids))
