"""log, show, export and import."""

import asyncio
import json
import sys

import pytest

from proxy.records import Alternative, Context, Round, Token, ToolCall
from tests.support.turns import make_turn, store
from thinktap.commands.filter_options import open_store

ROW = {"started_at": "2026-03-01T10:00:00Z", "user_text": "Hi?", "rounds": [{"reasoning": "hm", "answer": "Hello."}]}


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.fixture
def stored(tmp_path):
    tokens = [Token("Noon", "answer", 0, -1.6094, 7, [Alternative("Nine", -0.6931, 9)]), Token(".", "answer", 4)]
    rounds = [
        Round("I need the clock.", tool_calls=[ToolCall("clock", "{}", "c1")], context=Context("Be brief.", ["Time?"])),
        Round("It said twelve.", "Noon.", probs="raw", tokens=tokens, settings={"seed": 1}),
    ]
    with open_store(tmp_path / "data") as db:
        store(
            db,
            make_turn("Red?\x1b[2J [bold]", "Yes.", id="aa1", agent="voice", days_ago=2, starred=True, note="odd"),
            make_turn("Time?", rounds=rounds, id="aa2", meta={"mood": 0.5}),
            make_turn("Time?", id="vote", origin="vote", parent_id="aa2"),
            make_turn("A title", id="title", kind="background"),
        )


@pytest.mark.parametrize(
    ("arguments", "ids"),
    [([], ["aa1", "aa2"]), (["-n", 1], ["aa2"]), (["twelve"], ["aa2"]), (["--agent", "voice"], ["aa1"]),
     (["--starred"], ["aa1"]), (["--kind", "background"], ["title"]), (["--until", "2001-01-01"], [])],
)  # fmt: skip
def test_log(run, stored, arguments, ids):
    assert [json.loads(line)["id"] for line in run("log", "--json", *arguments).stdout.splitlines()] == ids


def test_show_prints_each_round_and_what_was_nearly_said(run, stored):
    text = run("show", "last").stdout
    parts = ["Time?", "called clock", "I need the clock.", "It said twelve.", "Noon.", "20.0%", "'Nine' 50.0%"]
    assert [text.index(part) for part in parts] == sorted(text.index(part) for part in parts)


def test_show_shades_an_unlikely_token_and_an_unmeasured_one_differently(run, stored):
    assert "\x1b[7;31mNoon\x1b[0m\x1b[2;3m." in run("show", "aa2", env={"FORCE_COLOR": "1", "TERM": "xterm"}).stdout


@pytest.mark.parametrize("command", [["log"], ["show", "aa1"]])
def test_escapes_and_markup_stay_text(run, stored, command):
    assert "Red?\ufffd[2J [bold]" in run(*command).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["show", "aa"], "several turns"), (["show", "zz"], "no turn has"), (["log", "--since", "soon"], "--since")],
)
def test_bad_arguments(run, stored, arguments, message):
    result = run(*arguments)
    assert (result.exit_code, len(result.stderr.splitlines())) == (1, 1)
    assert message in result.stderr


def test_an_export_imports_whole_and_only_once(run, stored, tmp_path):
    exported = run("export").stdout
    for added in (4, 0):
        result = run("import", "-", "--json", input=exported, data_dir=tmp_path / "other")
        assert json.loads(result.stdout) == {"added": added, "known": 4 - added, "failed": 0}
    assert run("export", data_dir=tmp_path / "other").stdout == exported
    assert json.loads(exported.splitlines()[1])["rounds"][1]["tokens"][0]["alternatives"][0]["text"] == "Nine"


def test_the_least_row_imports_once_however_the_file_was_saved(run):
    run("import", "-", input=lines(ROW))
    again = b"\xef\xbb\xbf" + lines(ROW | {"started_at": "2026-03-01 11:00:00+01:00"}).encode()[:-1] + b"\r\n\r\n"
    assert run("import", "-", input=again).exit_code == 0
    turn = json.loads(run("export").stdout)
    assert (turn["origin"], turn["answer"], turn["started_at"]) == ("import", "Hello.", ROW["started_at"])


def test_bad_rows_are_reported_by_line_and_the_others_kept(run):
    rows = lines(ROW, {"user_text": "?"}, [1], ROW | {"confidence": 7}) + "{oops\n" + lines(ROW | {"user_text": "Two"})
    result = run("import", "-", input=rows)
    assert [line.split(":")[0] for line in result.stderr.splitlines()] == [f"line {number}" for number in (2, 3, 4, 5)]
    assert "started_at" in result.stderr
    assert (result.exit_code, len(run("export").stdout.splitlines())) == (1, 2)


async def test_follow_prints_turns_as_another_process_stores_them(run, stored, tmp_path):
    command = ["-m", "thinktap", "log", "-f", "-n", "1", "--json", "--data-dir", tmp_path / "data"]
    follower = await asyncio.create_subprocess_exec(sys.executable, *command, stdout=asyncio.subprocess.PIPE)
    try:
        async with asyncio.timeout(30):
            assert json.loads(await follower.stdout.readline())["id"] == "aa2"
            run("import", "-", input=lines(ROW))
            assert json.loads(await follower.stdout.readline())["user_text"] == "Hi?"
    finally:
        follower.terminate()
        await follower.communicate()
