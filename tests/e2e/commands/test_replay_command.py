"""`thinktap replay`."""

import asyncio
import json

import pytest

from tests.support.personalities import LlamaServer
from tests.support.script import Reply

pytestmark = pytest.mark.usefixtures("quick_replays")
ASKED = "When was bridge {} built?"


@pytest.fixture
def replay(run, tap, upstream, monkeypatch):
    # Only the main thread can watch for signals.
    monkeypatch.setattr("thinktap.runtime.run_job.stop_signal", asyncio.Event)
    return lambda *words: asyncio.to_thread(run, "replay", "--upstream", upstream.url, *words, data_dir=tap.data_dir)


async def record(tap, upstream, count):
    upstream.queue(*[Reply("It was built in 1874.")] * count)
    turns = [await tap.record(ASKED.format(number)) for number in range(count)]
    upstream.forget()
    return turns


async def test_the_result_opens_with_the_verdict_and_can_be_shown_again(replay, tap, upstream, start_upstream):
    turns = await record(tap, upstream, 3)
    other = await start_upstream(LlamaServer("other"))
    other.queue(Reply("It was built in 1874."), Reply("It was built in 1902.\x1b[2J [red]"))
    printed = (await replay("-n", 2, "--with-upstream", other.port)).stdout
    result = json.loads((await replay("--show", "last", "--json")).stdout)
    assert [(pair["a"]["id"], pair["b"]["model"], pair["verdict"]) for pair in result["pairs"]] == [
        (turns[1]["id"], "other", "same"),
        (turns[2]["id"], "other", "different"),
    ]
    assert result["link"] == f"{tap.viewer_url}/compare/?job={result['job']}"
    flowing = " ".join(printed.split())
    places = [flowing.index(each) for each in (result["verdict"], "95% interval", "1902", "[red]", result["link"])]
    assert (places[0], places) == (0, sorted(places))
    assert "\x1b" not in printed
    assert (await replay("--show", result["job"][:6])).stdout == printed
    assert (len(other.asked), upstream.asked) == (2, [])


async def test_fail_if_worse(replay, tap, upstream):
    await record(tap, upstream, 20)
    for reply, count, code in [
        (Reply("It was built in 1874."), 20, 0),
        (Reply("It was built in", cut_off=True), 20, 3),
        (Reply("It was built in 1874."), 1, 4),
    ]:
        upstream.queue(*[reply] * count)
        assert (await replay("--temperature", 0, "-n", count, "--fail-if-worse")).exit_code == code


@pytest.mark.parametrize("saved", [b"Be kind.\nBe short.", b"\xef\xbb\xbfBe kind.\r\nBe short.\r\n\r\n"])
async def test_a_prompt_file_as_people_save_it(replay, tap, upstream, tmp_path, saved):
    await record(tap, upstream, 1)
    (tmp_path / "prompt.txt").write_bytes(saved)
    await replay("--with-system", tmp_path / "prompt.txt", "--thinking", "OFF")
    assert upstream.asked[0].json["messages"][0] == {"role": "system", "content": "Be kind.\nBe short."}


async def test_errors_name_their_cause_and_send_nothing(replay, tap, upstream, start_upstream, tmp_path):
    await record(tap, upstream, 1)
    down, wide = await start_upstream(), tmp_path / "wide.txt"
    await down.stop()
    wide.write_text("Be kind.", "utf-16")
    for words, cause in [
        (("--with-system", wide), "is not UTF-8"),
        (("--top-p", 2), "--top-p"),
        (("--temperature", "nan"), "--temperature"),
        (("--with-model", ""), "--with-model"),
        (("--with-model", "\udcff"), "--with-model"),
        (("--with-model", "huge"), "has no model 'huge'"),
        (("--with-upstream", "not an address"), "--with-upstream"),
        (("--with-upstream", "second"), "name no server 'second'"),
        (("--with-upstream", down.url), f"no model server answers at {down.url}"),
        (("--with-upstream", tap.proxy_url), "thinktap itself"),
        (("--starred",), "no recorded turn matches"),
        (("--since", "soon"), "--since"),
        (("--show", "zzz"), "no job has the id"),
        (("--show", "last", "-n", 3), "give no filter"),
        (("--resume", "last", "-n", 3), "give --resume without them"),
    ]:
        ran = await replay(*words)
        assert (ran.exit_code in (1, 2), cause in ran.stderr) == (True, True), ran.stderr
    assert "Requests to send: 1." in (await replay("--dry-run")).stdout
    assert upstream.asked == []


async def test_links_follow_the_viewer_that_runs(run, tap, upstream, monkeypatch):
    monkeypatch.setattr("webbrowser.open", lambda url: None)
    compare = ("compare", "Why?", "--model", "tiny", "--model", "tiny", "--upstream", upstream.url)
    for words in (compare, ("open",)):
        assert tap.viewer_url in (await asyncio.to_thread(run, *words, data_dir=tap.data_dir)).stdout
    await tap.stop()
    assert ":8792/compare/" in (await asyncio.to_thread(run, *compare, data_dir=tap.data_dir)).stdout
