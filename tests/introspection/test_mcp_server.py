"""What the tools say, and which turns they choose."""

import math
import re

import pytest

from introspection.mcp_server import introspect, listings
from proxy.errors import UserError
from proxy.records import Alternative, Flag, Round, Token, ToolCall
from proxy.store.write.deletion import delete_turn
from tests.support.turns import make_turn, store
from thinktap.commands.filter_options import open_store


@pytest.fixture
def db(tmp_path):
    with open_store(tmp_path) as db:
        yield db


def news(db, cursor, limit=3, agent=None):
    text = listings.new_thoughts(db, cursor, limit, agent)
    return re.findall(r"^Turn (\S+)", text, re.MULTILINE), text.split()[-1]


def test_only_chosen_and_measured_words_are_listed(db):
    rivals = [Alternative("Oslo", math.log(0.25)), Alternative("Bergen", math.log(0.6))]
    tokens = [
        Token("Oslo", "answer", 0, math.log(0.25), alternatives=rivals),
        Token(" forced", "answer", 4, -20, forced=True),
        Token(" gap", "answer", 11),
    ]
    flags = [Flag("ungrounded", detail="$4"), Flag("looped", dismissed=True)]
    store(db, make_turn(rounds=[Round("", "Oslo forced gap", tokens=tokens, probs="raw")], flags=flags))
    lines = introspect(db).splitlines()
    assert [line for line in lines if line.startswith("- ")] == ["- 'Oslo' 25%; runners-up: 'Bergen' 60%"]
    assert "Flags: ungrounded ($4)" in lines


def test_unmeasured_is_said_so(db):
    assert "No finished turn" in introspect(db)
    store(db, make_turn(rounds=[Round("", "Hi.", probs="refused")]))
    text = introspect(db)
    assert "not measured (no token probabilities: the server refused" in text
    assert "%" not in text and "Flags: not reviewed" in text


@pytest.mark.parametrize(
    "later",
    [
        {"status": "awaiting_tools"},
        {"kind": "background"},
        {"origin": "vote"},
        {"answer": "<use_mcp_tool><tool_name>introspect</tool_name></use_mcp_tool>"},
        {"status": "interrupted", "rounds": [Round(tool_calls=[ToolCall("introspect")])]},
    ],
)
def test_the_last_finished_turn_is_none_of_these(db, later):
    store(db, make_turn(id="meant", days_ago=1), make_turn(**later))
    assert introspect(db).startswith("Turn meant")


def test_the_last_turn_is_the_one_that_finished_last_in_its_conversation(db):
    slow = make_turn(id="slow", conversation="a", days_ago=2, duration_s=1.5 * 86400)
    store(db, slow, make_turn(conversation="a", days_ago=1), make_turn(conversation="b"))
    assert introspect(db, conversation="a").startswith("Turn slow")


def test_other_agents_turns_change_nothing_for_a_confined_reader(tmp_path):
    own = [make_turn("Tea?", id=f"a{n}x", agent="ada", conversation="both", days_ago=3 - n) for n in (1, 2)]

    def everything(folder, crowded):
        with open_store(tmp_path / folder) as db:
            for turn in own:
                store(db, turn)
                for thread in ("both", "his") if crowded else ():
                    store(db, make_turn("Tea?", id=turn.id + thread, agent="bob", conversation=thread))
            with pytest.raises(UserError) as refusal:
                listings.conversation_trace(db, "his", 3, 0, "ada")
            return [
                str(refusal.value),
                introspect(db, agent="ada"),
                introspect(db, "a1", "ada"),
                listings.recent_thoughts(db, 3, "ada"),
                listings.new_thoughts(db, "c0r0", 1, "ada"),
                listings.search_thoughts(db, "tea", 2, "ada"),
                listings.conversation_trace(db, None, 1, 0, "ada"),
            ]

    assert everything("alone", False) == everything("crowded", True)


def test_a_cursor_misses_nothing(db):
    _, cursor = news(db, None)
    slow = make_turn(id="slow", status="awaiting_tools", days_ago=9)
    store(db, slow, *(make_turn(id=name, days_ago=5 - n) for n, name in enumerate("abcd")))
    assert news(db, None, limit=2)[0] == ["c", "d"]
    ids, cursor = news(db, cursor, limit=2)
    assert ids == ["a", "b"]
    slow.status = "complete"
    store(db, slow)
    delete_turn(db, "b")
    ids, cursor = news(db, cursor)
    assert ids == ["c", "d", "slow"]
    assert news(db, cursor) == ([], cursor)
    with pytest.raises(UserError, match="cursor"):
        news(db, "12")


def test_huge_turns_give_short_results(db):
    long = "So the word goes on and on. " * 400
    rounds = [Round(long, long, [ToolCall(f"tool{n}", long)]) for n in range(30)] + [Round(long, long)]
    fields = {"rounds": rounds, "flags": [Flag("looped", detail=long)] * 30, "meta": {"a": long}, "conversation": "c"}
    store(db, *(make_turn(long, **fields) for _ in range(4)))
    trace = listings.conversation_trace(db, "c", 3, 0)
    assert "set skip to 3" in trace and "turns 1 to 1 of 4" in listings.conversation_trace(db, "c", 3, 3)
    results = [introspect(db), trace, listings.recent_thoughts(db, 3), listings.search_thoughts(db, "word", 3)]
    assert max(map(len, results)) < 2500
