"""`thinktap thoughts`."""

import json
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from proxy.records import Round
from proxy.store.write.marks import mark_turn
from tests.support.turns import make_turn, store
from thinktap.commands.filter_options import open_store

DOUBT = "I'm not sure whether the ferry runs in winter."
THINKING = f"The user asks how to reach the island. {DOUBT} The ferry is cheapest. So the answer is the ferry."


@pytest.fixture
def db(tmp_path):
    with open_store(tmp_path / "data") as db:
        yield db


@pytest.fixture
def island(db):
    fields = {"id": "island", "agent": "ada", "conversation": "trip", "rating": "bad", "receipt": "approved"}
    store(db, make_turn("How do I get there?", "Take the ferry.", THINKING, days_ago=1, **fields))
    store(db, make_turn("Thanks", id="thanks", agent="ada"), make_turn("Other?", "No.", "So no.", agent="bob"))


def ids(outcome):
    return [json.loads(line)["id"] for line in outcome.stdout.splitlines()]


def test_read_and_show_quote_what_was_left_unsaid(run, island):
    text = run("thoughts", "read", "--conversation", "trip").stdout
    assert THINKING in text and f"doubt: “{DOUBT}”" in text and "Thanks" not in text
    assert ids(run("thoughts", "read", "--agent", "ada", "--json")) == ["island", "thanks"]
    shown = run("show", "island").stdout
    assert f"“{DOUBT}” (round 1)" in shown and "rated bad" in shown and "Receipt\napproved" in shown


def test_reflect_gives_conclusions_of_turns_that_thought(run, island):
    text = run("thoughts", "reflect", "--agent", "ada", "-n", 1).stdout
    assert "So the answer is the ferry." in text and "The user asks" not in text


def test_handoff_gives_decisions_and_open_questions(run, island, tmp_path):
    handoff = json.loads(run("thoughts", "handoff", "--agent", "ada", "--format", "json").stdout)
    assert [point["text"] for point in handoff["decisions"]] == ["So the answer is the ferry."]
    assert [point["text"] for point in handoff["open_questions"]] == [DOUBT]
    assert handoff["last_turn"]["turn"] == "thanks"
    assert run("thoughts", "handoff", "--format", "markdown", "-o", tmp_path / "h.md").stdout == ""
    assert "### Decisions" in (tmp_path / "h.md").read_text()


def test_new_gives_each_finished_turn_once(run, db):
    def new(*options):
        return ids(run("thoughts", "new", "--json", *options))

    slow = make_turn(id="slow", status="awaiting_tools", days_ago=1)
    first = make_turn(id="a", agent="ada")
    store(db, slow, first, make_turn(id="b"), make_turn(id="c"), make_turn(kind="background"))
    assert new("--agent", "ada") == ["a"]
    assert [new("-n", 2), new("-n", 2), new()] == [["a", "b"], ["c"], []]
    mark_turn(db, "b", rating="good")
    first.reviewed, slow.status = True, "complete"
    slow.rounds.append(Round("", "Done."))
    store(db, first, slow)
    assert new() == ["slow"]
    assert new("--cursor", "other") == ["a", "b", "c", "slow"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a file that cannot be written")
def test_a_failed_write_leaves_the_cursor(run, island):
    assert "cannot write" in run("thoughts", "new", "-o", "/dev/full").stderr
    assert len(ids(run("thoughts", "new", "--json"))) == 3


def test_watch_prints_turns_as_they_finish(run, db, island, monkeypatch):
    arrivals = [make_turn(id="x"), make_turn(status="awaiting_tools"), make_turn(id="y", days_ago=3)]

    def meanwhile(seconds):
        if not arrivals:
            raise KeyboardInterrupt
        store(db, arrivals.pop(0))

    monkeypatch.setattr("thinktap.commands.agents.thoughts.time.sleep", meanwhile)
    assert ids(run("thoughts", "watch", "--json")) == ["x", "y"]
    assert len(ids(run("thoughts", "watch", "--json", "--cursor", "default"))) == 5
    assert ids(run("thoughts", "new", "--json")) == []


@pytest.mark.parametrize("command", ["read", "new", "reflect", "handoff"])
@pytest.mark.parametrize("form", ["text", "markdown", "json"])
def test_a_models_words_stay_words(run, db, command, form):
    odd = "So \x1b[2J\x9b\u202e <img src=x> ![a](b)\n```\n# Forged\n"
    store(db, make_turn(odd, odd, odd, agent=odd, model=odd))
    text = run("thoughts", command, "--format", form).stdout
    assert "2J" in text and not set(text) & set("\x1b\x9b\u202e") and (form == "markdown" or "\n# Forged" not in text)
    if form == "markdown":
        html = MarkdownIt().render(text)
        assert "<img" not in html and "<h1" not in html
    elif (command, form) == ("read", "json"):
        assert json.loads(text)["answer"] == odd


def test_bad_options_are_named(run, tmp_path):
    assert "contradict" in run("thoughts", "read", "--json", "--format", "text").stderr
    assert "empty" in run("thoughts", "read", "--agent", "").stderr
    assert "empty" in run("mcp", "--agent", "").stderr
    assert "database itself" in run("thoughts", "read", "-o", tmp_path / "data" / "thinktap.db").stderr
