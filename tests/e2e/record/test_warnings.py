"""A warning reaches the user while the turn still runs."""

import json
import sys

import pytest

from tests.e2e.viewer.test_live import watching
from tests.support.messages import assistant, result, user
from tests.support.script import Call, Gate, Reply, eventually
from thinktap.runtime import console, notify


async def loop(tap, upstream, rounds, history=None):
    history = history or [user("Fix it.")]
    for _ in range(rounds):
        call = Call("edit", '{"path": "a.py", "old": "$(touch x)"}', f"call_{len(history)}")
        upstream.queue(Reply(calls=[call]))
        (await tap.ask(history, tools=["edit"])).raise_for_status()
        history += [assistant("", call), result(call, "Error: the old text is not in the file.")]
    return history


@pytest.fixture
def told(tap, tmp_path):
    log = tmp_path / "told; as it is.jsonl"
    log.touch()
    program = "import sys; open(sys.argv[1], 'a').write(sys.stdin.read())"
    tap.configure(f"notify.command = {json.dumps([sys.executable, '-S', '-c', program, str(log)])}")
    return lambda: [json.loads(line) for line in log.read_text().splitlines()]


async def test_the_terminal_says_it_once_and_the_monitor_keeps_it_during_the_next_round(tap, upstream, caplog):
    caplog.set_level("INFO", "thinktap")
    console.Announcer(tap._runtime, tap.proxy_url, tap.viewer_url).start(tap.data_dir, "")
    history = await loop(tap, upstream, 5)
    [line] = [line for line in caplog.messages if "[looped]" in line]
    assert "still running, in round 3" in line and "a.py" not in line
    upstream.queue(Reply(["So", gate := Gate()]))
    async with tap.asking(history, tools=["edit"]), watching(tap) as page:
        assert "looped" in [flag["code"] for flag in (await page.turn("answering"))["flags"]]
        gate.open()


async def test_the_program_is_told_once_and_a_restart_does_not_repeat_it(tap, upstream, told):
    history = await loop(tap, upstream, 4)
    await eventually(told)
    await tap.restart()
    await loop(tap, upstream, 2, history)
    turn = await tap.only_turn()
    await tap.stop()
    [finding] = told()
    assert (finding["code"], finding["turn"], finding["status"]) == ("looped", turn["id"], "awaiting_tools")
    assert "$(touch x)" in finding["evidence"] and finding["detail"] in finding["text"]


@pytest.mark.parametrize(("pause_s", "codes"), [(60, ["looped"]), (0.5, ["looped", "cut_off"])])
async def test_a_second_warning_waits_for_the_pause(tap, upstream, told, monkeypatch, pause_s, codes):
    monkeypatch.setattr(notify, "_PAUSE_S", pause_s)
    history = await loop(tap, upstream, 3)
    upstream.queue(Reply("Sorry, and then", cut_off=True))
    await tap.ask(history, tools=["edit"])
    await eventually(lambda: len(told()) >= len(codes))
    await tap.stop()
    assert [finding["code"] for finding in told()] == codes


@pytest.mark.parametrize(
    ("command", "complaint"),
    [("no-such-program", "could not start"), ("sleep 600", "was stopped"), ("false", "status 1")],
)
async def test_a_bad_program_harms_nothing(tap, upstream, caplog, monkeypatch, command, complaint):
    monkeypatch.setattr(notify, "_PATIENCE_S", 0.2 if "sleep" in command else 30)
    tap.configure(f"notify.command = '{command}'")
    await loop(tap, upstream, 4)
    await eventually(lambda: complaint in caplog.text)
    assert len((await tap.only_turn())["rounds"]) == 4


async def test_no_page_can_see_or_set_the_command(tap, told):
    change = {"key": "notify.command", "value": ["true"]}
    assert (await tap.http.patch(f"{tap.viewer_url}/api/settings", json=change)).status_code == 403
    assert "notify" not in (await tap.get("/api/settings")).text
