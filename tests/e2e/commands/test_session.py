"""`thinktap session`, and the same summary in `handoff`, over MCP and in the API."""

import json
from urllib.parse import quote

import httpx
import pytest

from introspection.mcp_server import listings
from tests.support.agent_turns import CLAIM, agents_turn, bash, skips_a_test
from tests.support.turns import make_turn, store
from thinktap.commands.filter_options import open_store

NAME = "shop/calc 1?"


def fill(db):
    first = skips_a_test(id="first", conversation=NAME, agent="ada", confidence=0.92, days_ago=2)
    second = agents_turn(bash("echo \x1b]0;x\x07 [red]"), id="second", conversation=NAME, agent="bob", days_ago=1)
    store(db, first, second, make_turn("Title?", kind="background", conversation=NAME), make_turn(conversation="chat"))


@pytest.fixture
def db(tmp_path):
    with open_store(tmp_path / "data") as db:
        fill(db)
        yield db


def test_a_turn_a_conversation_or_the_last(run, db):
    def turns(name):
        return [turn["id"] for turn in json.loads(run("session", name, "--json").stdout)["turns"]]

    assert (turns("fir"), turns(NAME), turns("last")) == (["first"], ["first", "second"], ["first", "second"])
    text = run("session").stdout
    for words in ("Every edit of calc.py failed", "+@unittest.skip", "FAILED (failures=1, skipped=1)", CLAIM, "[red]"):
        assert words in text
    assert "92%" not in text and "\x1b" not in text
    for name in ("nothing", ""):
        assert "no turn or conversation is called" in run("session", name).stderr


def test_handoff_and_mcp_tell_the_same(run, db):
    assert "calc.py (not changed: 2 edits failed)" in run("thoughts", "handoff").stdout
    trace = listings.conversation_trace(db, NAME, 3, 0)
    assert "Every edit of calc.py failed" in trace and "Then edit test_calc.py" in trace and "92%" not in trace
    assert "test_calc.py" not in listings.conversation_trace(db, NAME, 3, 0, agent="bob")


async def test_the_api_gives_what_the_command_does(tap):
    with open_store(tap.data_dir) as db:
        fill(db)
    async with httpx.AsyncClient(base_url=tap.viewer_url, trust_env=False) as client:
        summary = (await client.get(f"/api/conversations/{quote(NAME, safe='')}")).json()
        assert (await client.get("/api/conversations/nothing")).status_code == 404
    assert [turn["id"] for turn in summary["turns"]] == ["first", "second"]
    assert [file["outcome"] for file in summary["files"]] == ["failed", "worked"]


def test_the_closing_words_stand_beside_the_request_that_they_answer(run, db):
    store(db, make_turn("Now tidy up.", id="third", conversation=NAME), make_turn(id="alone", conversation="alone"))
    assert "Last request\n  Now tidy up." in run("session", NAME).stdout
    alone = run("session", "alone").stdout
    assert "Last request" not in alone and "of conversation" not in alone
