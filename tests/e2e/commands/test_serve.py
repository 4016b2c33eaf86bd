"""`thinktap serve` as a real process."""

import signal

import pytest

from tests.support.personalities import LMStudio, Ollama
from tests.support.ports import spare_port
from tests.support.process import thinktap
from tests.support.script import Gate, Raw, Reply, content, eventually
from tests.support.tap import Tap


async def test_it_says_where_the_assists_work(start_tap, start_upstream):
    config = "adaptive = { first_budget = 64, warn = true }"
    tap = await start_tap((await start_upstream(Ollama())).url, config=config, process=True)
    await tap.prints("warning in the chat, a thinking budget")
    await tap.prints("/api/chat; other routes are never edited")
    await tap.prints("this server takes no thinking budget")


async def test_it_says_what_it_found_and_then_prints_a_line_a_turn(start_tap, start_upstream, upstream):
    others = [await start_upstream(LMStudio()), await start_upstream(Ollama())]
    tap = await start_tap(ports=[server.port for server in (upstream, *others)], process=True)
    expected = [f"{tap.proxy_url}/v1", tap.viewer_url, "llama-server", "LM Studio", "Ollama", "tiny"]
    for text in (*expected, *(server.url for server in (upstream, *others)), "thoughts.token_probs = false"):
        await tap.prints(text)

    await tap.ask("zebra", headers={"X-Thinktap-Record": "off"})
    turn = await tap.record("Red [/bold] \x1b[31m\nsecond line")
    await tap.prints(turn["id"])
    (line,) = [line for line in tap.output.splitlines() if turn["id"] in line]
    link = next(word for word in line.split() if word.startswith(tap.viewer_url))
    assert (await tap.http.get(link, follow_redirects=True)).status_code == 200
    assert "zebra" not in tap.output
    assert "\x1b" not in tap.output


async def test_it_starts_without_a_server_and_says_when_one_appears(start_tap, upstream):
    await upstream.stop()
    tap = await start_tap(ports=[upstream.port], process=True)
    await tap.prints("thinktap demo")
    await upstream.start()
    await tap.prints(upstream.url)
    assert (await tap.record())["status"] == "complete"


async def test_hanging_up_frees_the_server_at_any_moment(tap_process, upstream):
    async def all_cancelled():
        return [turn["status"] for turn in await tap_process.turns()] == ["cancelled"] * 3

    for stream, pieces in ((False, []), (True, []), (True, [content("Half")])):
        never = Gate()
        upstream.queue(Raw(*pieces, never))
        async with tap_process.asking(stream=stream) as live:
            await never.reached()
            await live.sees(b"".join(pieces))
        await eventually(lambda: upstream.asked[-1].hung_up)
    await eventually(all_cancelled)
    assert "Traceback" not in tap_process.output


@pytest.mark.parametrize("stream", [True, False], ids=["streamed", "blocking"])
async def test_a_delivered_turn_survives_sigkill(tap_process, stream):
    response = await tap_process.ask(stream=stream)
    await tap_process.kill()
    await tap_process.start()
    (turn,) = await tap_process.turns()
    assert (turn["id"], turn["answer"]) == (response.headers["X-Thinktap-Turn"], "The capital is Canberra.")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM], ids=["SIGINT", "SIGTERM"])
async def test_it_stops_cleanly_in_mid_stream_and_keeps_the_turn(tap_process, upstream, stop):
    upstream.queue(Reply(["Half", Gate()]))
    async with tap_process.asking() as live:
        await live.sees(b"Half")
        tap_process.process.send_signal(stop)
        await eventually(lambda: tap_process.process.returncode is not None)
    assert tap_process.process.returncode == 0
    assert "Traceback" not in tap_process.output
    assert "Half" in (await thinktap(tap_process, "show", "last")).out


@pytest.fixture
async def refusal(tmp_path, upstream):
    """Runs a `serve` that must not start, and gives the one line that it prints."""
    tap = Tap(tmp_path)

    async def serve(*arguments, config=""):
        tap.configure(config)
        usual = ["--upstream", upstream.url, "--port", 0, "--viewer-port", 0]
        finished = await thinktap(tap, "serve", *usual, *arguments)
        assert finished.code != 0
        (line,) = finished.err.splitlines()
        return line

    yield serve
    await tap.close()


@pytest.mark.parametrize("option", ["--port", "--viewer-port"])
async def test_a_port_in_use(refusal, upstream, option):
    line = await refusal(option, upstream.port)
    assert str(upstream.port) in line
    assert option in line


async def test_an_unwritable_data_folder(refusal, tmp_path):
    # A folder inside a file is unwritable even for root.
    (tmp_path / "file").touch()
    assert str(tmp_path / "file") in await refusal("--data-dir", tmp_path / "file" / "data")


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
async def test_an_upstream_that_is_the_proxy_itself(refusal, host):
    port = spare_port()
    assert "itself" in await refusal("--port", port, "--upstream", f"http://{host}:{port}/v1")


async def test_listening_beyond_loopback_needs_a_setting(refusal):
    assert "allow_unauthenticated" in await refusal("--host", "0.0.0.0")


async def test_a_misspelt_setting(refusal):
    line = await refusal(config="[thoughts]\ntoken_prob = false")
    assert "line 2" in line
    assert "thoughts.token_probs" in line


async def test_an_unusable_upstream_address(refusal):
    assert "HTTP address" in await refusal("--upstream", "not a url")
