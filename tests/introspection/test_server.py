"""Starting and stopping, with a scripted program in llama-server's place."""

import signal
import subprocess
import sys
import time

import httpx
import psutil
import pytest

from introspection.launcher.server import llama_server
from proxy.errors import UserError

SCRIPTED_SERVER = """
import http.server, json, os, signal, sys
print(os.getpid(), flush=True)
if "--broken" in sys.argv:
    sys.exit("loading\\nerror: unknown architecture\\nerror: giving up")
if "--crash" in sys.argv:
    os.kill(os.getpid(), signal.SIGKILL)
if "--stubborn" in sys.argv:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
loading = [503] * (10**6 if "--never-ready" in sys.argv else 2)

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(loading.pop() if loading else 200)
        self.end_headers()
        self.wfile.write(json.dumps(sys.argv[1:]).encode())

http.server.HTTPServer(("127.0.0.1", int(sys.argv[-1])), Handler).serve_forever()
"""
PARENT = """
import pathlib, signal, sys, time
from introspection.launcher.server import llama_server
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
with llama_server(sys.argv[1], "model.gguf", log=pathlib.Path(sys.argv[2])):
    print("ready", flush=True)
    time.sleep(60)
"""


@pytest.fixture
def program(tmp_path):
    path = tmp_path / "llama server"
    path.write_text(f"#!/usr/bin/env python3\n{SCRIPTED_SERVER}")
    path.chmod(0o755)
    return path


@pytest.fixture
def log(tmp_path):
    return tmp_path / "server.log"


def is_running(log):
    return psutil.pid_exists(int(log.read_text().split()[0]))


def test_the_server_is_ready_inside_the_block_and_gone_after_it(program, log):
    with llama_server(program, "a b.gguf", ["--seed", "1"], log=log) as url:
        reply = httpx.get(url, trust_env=False)
        assert reply.status_code == 200
        assert reply.json()[:-2] == ["--model", "a b.gguf", "--seed", "1", "--host", "127.0.0.1"]
        assert is_running(log)
    assert not is_running(log)
    assert log.stat().st_mode & 0o077 == 0


def test_a_server_that_ignores_sigterm_is_killed(program, log):
    with pytest.raises(ZeroDivisionError), llama_server(program, "model.gguf", ["--stubborn"], log=log):
        raise ZeroDivisionError
    assert not is_running(log)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL], ids=lambda s: s.name)
def test_the_server_ends_with_its_parent(program, log, ending):
    with subprocess.Popen([sys.executable, "-c", PARENT, program, log], stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline() == b"ready\n"
        assert is_running(log)
        parent.send_signal(ending)
    deadline = time.monotonic() + 20
    while is_running(log):
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize(
    ("argument", "cause"), [("--broken", r"\(error: unknown architecture\)"), ("--crash", r"\(Killed")]
)
def test_a_failed_start_names_its_cause_and_the_log(program, log, argument, cause):
    with pytest.raises(UserError, match=cause) as raised, llama_server(program, "model.gguf", [argument], log=log):
        pass
    assert str(raised.value).endswith(str(log))
    assert "\n" not in str(raised.value)


def test_a_server_that_never_gets_ready_is_stopped(program, log):
    before = psutil.Process().children(recursive=True)
    server = llama_server(program, "model.gguf", ["--never-ready"], log=log, timeout_s=0.5)
    with pytest.raises(UserError, match=r"not ready after 0\.5 seconds"), server:
        pass
    assert set(psutil.Process().children(recursive=True)) <= set(before)


def test_a_missing_program_is_named(tmp_path, log):
    server = llama_server(tmp_path / "absent", "model.gguf", log=log)
    with pytest.raises(UserError, match=r"absent did not start \(No such file"), server:
        pass


def test_an_unwritable_log_is_named(program, tmp_path):
    with pytest.raises(UserError, match="cannot write"), llama_server(program, "model.gguf", log=tmp_path):
        pass
