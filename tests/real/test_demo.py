"""`thinktap demo` and `thinktap start` as real processes."""

import os
import pty
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress

import httpx
import psutil
import pytest

from introspection.launcher.cache import cache_folder
from tests.support.ports import spare_port

pytestmark = pytest.mark.real


class Command:
    def __init__(self, folder, arguments, stdin, variables):
        self._output = folder / "output.txt"
        ports = [spare_port(), spare_port()]
        self.proxy_url, self.viewer_url = (f"http://127.0.0.1:{port}" for port in ports)
        places = ["--data-dir", folder / "data", "--port", ports[0], "--viewer-port", ports[1]]
        with self._output.open("wb") as output:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "thinktap", arguments[0], *map(str, [*places, *arguments[1:]])],
                cwd=folder,
                env=os.environ | variables,
                stdin=stdin,
                stdout=output,
                stderr=output,
                # A test run in the background would hand down an ignored SIGINT.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )

    @property
    def output(self):
        return self._output.read_text()

    def wait_until_serving(self):
        deadline = time.monotonic() + 120
        while self.viewer_url not in self.output:
            assert self.process.poll() is None and time.monotonic() < deadline, self.output
            time.sleep(0.05)
        return self

    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def server_arguments(self):
        return self.children()[-1].cmdline()

    def chat(self, text, **settings):
        """Sends what llama.cpp's chat page sends, and gives the recorded turn."""
        body = {"messages": [{"role": "user", "content": text}], "stream": True, "seed": 1, **settings}
        with httpx.Client(trust_env=False, timeout=120) as client:
            reply = client.post(f"{self.proxy_url}/v1/chat/completions", json=body).raise_for_status()
            return client.get(f"{self.viewer_url}/api/turns/{reply.headers['X-Thinktap-Turn']}").json()

    def stop(self):
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(30)
        self.process.kill()
        self.process.wait()


@pytest.fixture
def cache(tmp_path, monkeypatch, llama_program, current_llama_program, llama_model):
    """The commands' own cache, with both servers and SmolLM2."""
    entries = [llama_program.parents[1], current_llama_program[-1], llama_model.parent]
    with monkeypatch.context() as patch:
        patch.setenv("HOME", str(tmp_path))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path))
        folder = cache_folder()
    folder.mkdir(parents=True)
    for entry in entries:
        (folder / entry.name).symlink_to(entry)
    return folder


@pytest.fixture
def thinktap(tmp_path, cache):
    """Runs a command with no llama-server on PATH. The hub is shut off, so the model is one from the cache."""
    variables = {
        "PATH": str(tmp_path),
        "HOME": str(tmp_path),
        "XDG_CACHE_HOME": str(tmp_path),
        "HF_HUB_OFFLINE": "1",
        "HF_HUB_CACHE": str(tmp_path / "hub"),
        "THINKTAP_UPSTREAM_PORTS": "[]",
    }
    with ExitStack() as stack:

        def run(*arguments, stdin=subprocess.DEVNULL, **own_variables):
            command = Command(tmp_path, arguments, stdin, variables | own_variables)
            stack.callback(command.stop)
            return command

        yield run


def assert_thought_and_answered(turn):
    [round_] = turn["rounds"]
    assert round_["reasoning"].strip()
    assert turn["answer"].strip()
    assert 0 < turn["confidence"] < 1
    assert {token["part"] for token in round_["tokens"] if token["logprob"] is not None} >= {"thinking", "answer"}


@pytest.mark.parametrize("own_server", [False, pytest.param(True, marks=pytest.mark.slow)], ids=["fetched", "on PATH"])
def test_a_first_message_gives_reasoning_an_answer_and_probabilities(thinktap, llama_program, own_server):
    demo = thinktap("demo", **({"PATH": str(llama_program.parent)} if own_server else {})).wait_until_serving()
    assert (demo.server_arguments()[0] == str(llama_program)) == own_server
    assert "<html" in httpx.get(demo.proxy_url, trust_env=False).text
    # Left alone, SmolLM2 tends to answer the short ones inside the think block and stop there.
    for text in ("What is the capital of France?", "Hi", "Say yes."):
        assert_thought_and_answered(demo.chat(text))
    assert "SmolLM2 is not a reasoning model" in demo.output
    assert f"Open {demo.proxy_url}" in demo.output


@pytest.mark.slow
def test_smollm3_comes_before_the_imitation(thinktap, cache, smollm3_model):
    (cache / smollm3_model.parent.name).symlink_to(smollm3_model.parent)
    demo = thinktap("demo").wait_until_serving()
    assert "SmolLM2" not in demo.output
    turn = demo.chat("What is the capital of France?", max_tokens=12, temperature=0)
    assert "SmolLM3" in turn["model"]
    assert "user" in turn["rounds"][0]["reasoning"] or "France" in turn["rounds"][0]["reasoning"]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM], ids=lambda ending: ending.name)
def test_the_users_own_model_is_served_until_a_signal(thinktap, llama_model, tmp_path, ending):
    own = tmp_path / "my model.gguf"
    own.symlink_to(llama_model)
    demo = thinktap("demo", "--model", own).wait_until_serving()
    assert demo.chat("Hi", max_tokens=2)["model"] == own.name
    children = demo.children()
    demo.process.send_signal(ending)
    assert demo.process.wait(30) == 0
    assert children
    assert not any(child.is_running() for child in children)


def test_a_file_that_is_no_model_is_named(thinktap, tmp_path):
    (tmp_path / "notes.txt").write_text("not a model")
    demo = thinktap("demo", "--model", "notes.txt")
    assert demo.process.wait(60) == 1
    assert re.search(r"did not start \(.*notes\.txt", demo.output.splitlines()[-1])
    assert "Traceback" not in demo.output


@pytest.mark.parametrize("option", ["--port", "--viewer-port"])
def test_a_busy_port_gives_one_line_before_anything_is_fetched(thinktap, option):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        demo = thinktap("demo", option, port)
        assert demo.process.wait(60) == 1
    [line] = demo.output.splitlines()
    assert str(port) in line


def test_an_unwritable_data_folder_gives_one_line_before_anything_is_fetched(thinktap, tmp_path):
    (tmp_path / "file").touch()
    demo = thinktap("demo", "--data-dir", "file/data")
    assert demo.process.wait(60) == 1
    [line] = demo.output.splitlines()
    assert "file/data" in line


@pytest.mark.parametrize("how", ["given", "configured", "found"])
def test_start_serves_a_server_that_is_already_there(thinktap, current_llama_url, how):
    arguments = ["--upstream", current_llama_url] if how == "given" else []
    variables = {
        "configured": {"THINKTAP_UPSTREAM_URL": current_llama_url},
        "found": {"THINKTAP_UPSTREAM_PORTS": f"[{httpx.URL(current_llama_url).port}]"},
    }
    start = thinktap("start", *arguments, **variables.get(how, {})).wait_until_serving()
    assert start.chat("Hi", max_tokens=2)["upstream"] == current_llama_url
    assert not start.children()


@pytest.mark.parametrize(("typed", "runs_demo"), [(b"\nn\n", True), (b"n\n", False)])
def test_start_asks_on_a_terminal(thinktap, typed, runs_demo):
    keyboard, terminal = pty.openpty()
    with os.fdopen(keyboard, "wb", buffering=0) as keys, os.fdopen(terminal) as stdin:
        keys.write(typed)
        start = thinktap("start", stdin=stdin).wait_until_serving()
        assert "Run the demo?" in start.output
        assert bool(start.children()) == ("Fetch SmolLM3" in start.output) == runs_demo


def test_a_wheel_starts_the_demo_outside_the_checkout(thinktap, tmp_path, wheel):
    installed = tmp_path / "installed"
    subprocess.run([sys.executable, "-m", "pip", "install", "--no-deps", "--target", installed, wheel], check=True)
    start = thinktap("start", PYTHONPATH=str(installed)).wait_until_serving()
    assert "No model server was found" in start.output
    assert str(installed / "introspection/launcher/thinking.jinja") in start.server_arguments()
    assert_thought_and_answered(start.chat("What is the capital of France?"))
