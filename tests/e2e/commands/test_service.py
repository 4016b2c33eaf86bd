"""What a service manager sees of the real process: its messages, its log and how it stops."""

import asyncio
import logging
import os
import signal
import socket
import sqlite3
import sys
import time
import uuid
from contextlib import closing, suppress

import httpx
import pytest

from tests.support.process import TapProcess
from tests.support.script import PATIENCE, Gate, Raw, Reply, eventually
from thinktap.runtime import sd_notify
from thinktap.runtime.console import console_logging

LONG_S = 10 * PATIENCE  # a test fails before this is over


class Manager:
    """The listening end of a notify socket."""

    def __init__(self, address):
        self.address = address
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind(address.replace("@", "\0"))
        self.socket.setblocking(False)
        self._messages = []

    def messages(self):
        with suppress(BlockingIOError):
            while True:
                self._messages.append(self.socket.recv(4096).decode())
        return self._messages

    def states(self):
        return [message.split("=")[0] for message in self.messages() if message != "WATCHDOG=1"]

    def pings(self):
        return self.messages().count("WATCHDOG=1")


@pytest.fixture
def manager(request, tmp_path_factory):
    is_abstract = getattr(request, "param", "") == "abstract"
    manager = Manager(f"@{uuid.uuid4()}" if is_abstract else str(tmp_path_factory.mktemp("run") / "notify"))
    with manager.socket:
        yield manager


@pytest.fixture
async def tap(tmp_path, upstream):
    """Not started yet."""
    tap = TapProcess(tmp_path, upstream.url)
    tap.shutdown_s = LONG_S
    yield tap
    await tap.close()


async def ends_cleanly(tap):
    assert await asyncio.wait_for(tap.process.wait(), PATIENCE) == 0
    assert "Traceback" not in tap.output


def statuses(tap):
    with tap.database() as database:
        return sorted(status for (status,) in database.execute("SELECT status FROM turns"))


async def test_it_reports_readiness_health_reloading_and_stopping(tap, manager):
    await tap.start(NOTIFY_SOCKET=manager.address, WATCHDOG_USEC="800000")
    await eventually(lambda: manager.states() == ["READY"])
    assert (await tap.record())["status"] == "complete"
    await eventually(lambda: manager.pings() >= 3)

    tap.configure("[thoughts]\nenabled = false")
    tap.process.send_signal(signal.SIGHUP)
    await eventually(lambda: manager.states() == ["READY", "RELOADING", "READY"])
    await tap.prints("Reloaded")

    tap.configure("[thoughts")
    tap.process.send_signal(signal.SIGHUP)
    await eventually(lambda: manager.states()[3:] == ["RELOADING", "READY"])
    await tap.prints("Not reloaded")
    assert "X-Thinktap-Turn" not in (await tap.ask()).raise_for_status().headers

    tap.process.terminate()
    await eventually(lambda: manager.states()[5:] == ["STOPPING"])
    assert f"STOPPING=1\nEXTEND_TIMEOUT_USEC={(LONG_S + sd_notify.STOP_MARGIN_S) * 10**6}" in manager.messages()
    await ends_cleanly(tap)


@pytest.mark.parametrize("manager", ["path", "abstract"], indirect=True)
async def test_a_hung_loop_sends_no_pings(manager, monkeypatch):
    monkeypatch.setenv("NOTIFY_SOCKET", manager.address)
    monkeypatch.setenv("WATCHDOG_USEC", "40000")
    monkeypatch.setenv("WATCHDOG_PID", str(os.getpid()))
    feeding = asyncio.create_task(sd_notify.feed_watchdog())
    before = await eventually(manager.pings)
    time.sleep(0.1)  # noqa: ASYNC251
    assert manager.pings() == before
    await eventually(lambda: manager.pings() > before)
    feeding.cancel()


def test_a_manager_that_does_not_read_holds_nothing_up(manager, monkeypatch):
    monkeypatch.setenv("NOTIFY_SOCKET", manager.address)
    for _ in range(2000):
        sd_notify.ready()
    assert 0 < len(manager.messages()) < 2000


async def test_replies_in_flight_finish_and_nothing_else_delays_the_stop(tap, upstream):
    await tap.start()
    gates = [Gate(), Gate()]
    upstream.queue(*(Reply(["Half", gate, " and half."]) for gate in gates))
    async with (
        httpx.AsyncClient(trust_env=False, base_url=tap.proxy_url, timeout=PATIENCE) as idle,
        httpx.AsyncClient(trust_env=False, base_url=tap.proxy_url, timeout=PATIENCE) as late,
        tap.http.stream("GET", f"{tap.viewer_url}/api/live"),
        tap.asking("One?") as streamed,
        tap.asking("Two?", stream=False) as blocking,
    ):
        for waiting in (idle.get("/v1/models"), *(gate.reached() for gate in gates), late.get("/v1/models")):
            await waiting
        tap.process.terminate()
        await tap.prints("Replies in flight (2)")
        tap.process.send_signal(signal.SIGHUP)
        assert (await late.get("/v1/models")).status_code == 503
        with pytest.raises(httpx.ConnectError):
            await tap.ask()
        for gate in gates:
            gate.open()
        await asyncio.gather(streamed.task, blocking.task)
        await ends_cleanly(tap)
    assert streamed.body.endswith(b"[DONE]\n\n")
    assert b"Half and half." in blocking.body
    assert statuses(tap) == ["complete", "complete"]


@pytest.mark.parametrize("ending", ["time is up", "second signal"])
async def test_a_reply_that_does_not_finish_is_kept_as_interrupted(tap, upstream, ending):
    tap.shutdown_s = 0.3 if ending == "time is up" else LONG_S
    await tap.start()
    upstream.queue(Reply(["Half", Gate()]))
    async with tap.asking() as live:
        await live.sees(b"Half")
        tap.process.terminate()
        await tap.prints("Replies in flight (1)")
        if ending == "second signal":
            tap.process.send_signal(signal.SIGINT)
        await ends_cleanly(tap)
        with pytest.raises(httpx.RemoteProtocolError):
            await live.task
    await tap.start()
    turn = await tap.only_turn()
    assert (turn["status"], turn["answer"]) == ("interrupted", "Half")


async def test_stopping_ends_a_hidden_vote_and_the_first_answer_stands(start_tap, upstream):
    tap = await start_tap(upstream.url, config="adaptive.enabled = true")
    tap.shutdown_s = LONG_S
    await tap.restart()
    upstream.queue(Reply("It is surely Sydney", probs={"Sydney": 0.1}), Raw(voting := Gate()))
    async with tap.asking("What is the capital of Australia?", stream=False) as live:
        await voting.reached()
        await asyncio.wait_for(tap.restart(), PATIENCE)
        await live.sees(b"It is surely Sydney")
    turn = await tap.only_turn()
    assert (turn["status"], turn["assists"][0]["outcome"]) == ("complete", "cancelled")


@pytest.mark.parametrize("is_the_journal", [True, False])
def test_only_the_journal_gets_priorities(tmp_path, monkeypatch, is_the_journal):
    log, path = logging.getLogger("thinktap"), tmp_path / "log"
    with path.open("w") as stream, monkeypatch.context() as patch:
        status = (path if is_the_journal else tmp_path).stat()
        patch.setenv("JOURNAL_STREAM", f"{status.st_dev}:{status.st_ino}")
        patch.setattr("sys.stdout", stream)
        patch.setattr("sys.stderr", stream)
        with console_logging():
            log.info("one\n<0>two")
            log.warning("three")
            log.error("four")
    expected = "<6>one <6><0>two <4>three <3>four" if is_the_journal else "one <0>two three four"
    assert path.read_text().splitlines() == expected.split()


async def test_exceptions_are_logged_without_their_text(capsys):
    prompt = "zebra"
    with console_logging(), closing(sqlite3.connect(":memory:")) as database:
        try:
            try:
                database.execute(prompt)
            except sqlite3.Error:
                int(prompt)
        except ValueError as error:
            logging.getLogger("proxy").exception("Recording failed.")
            context = {"message": f"Exception in callback read({prompt!r})", "future": error, "exception": error}
            asyncio.get_running_loop().call_exception_handler(context)
    logged = capsys.readouterr().err
    assert prompt not in logged
    for fact in ("Recording failed.", "SQLITE_ERROR", "ValueError", "int(prompt)", "Exception in callback read"):
        assert fact in logged


async def test_closing_its_terminal_stops_it(upstream, tmp_path):
    ours, theirs = os.openpty()
    places = ["--upstream", upstream.url, "--port", "0", "--viewer-port", "0", "--data-dir", tmp_path]
    process = await asyncio.create_subprocess_exec(sys.executable, "-m", "thinktap", "serve", *places, stdout=theirs)
    try:
        await asyncio.to_thread(os.read, ours, 1)
        await eventually(lambda: process.returncode is not None or process.send_signal(signal.SIGHUP))
        assert process.returncode == 0
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
        os.close(ours)
        os.close(theirs)
