import secrets
from dataclasses import replace

import pytest

from proxy.records import Context, Round, Token, ToolCall, joined_answer, to_json
from proxy.store import search
from proxy.store.database import opened, prepare
from proxy.store.maintenance.purging import purge
from proxy.store.read.filters import TurnFilter
from proxy.store.read.totals.facets import facets
from proxy.store.read.turns import load_turn, matching_ids
from proxy.store.write.deletion import delete_turn
from proxy.store.write.marks import mark_turn
from proxy.transfer.export import export_line
from tests.support.turns import make_turn, store


def run_loop(db, thoughts, turn_id="loop"):
    """Stores a round for each thought, as the proxy does, and leaves the turn waiting."""
    turn = make_turn('Why "rounds":[]?', id=turn_id, status="awaiting_tools")
    turn.rounds, messages = [], []
    for number, thought in enumerate(thoughts):
        # As some clients do, it marks the last message, and takes the mark away again.
        context = Context("Be brief.", [*messages, {"role": "user", "content": number, "mark": True}], [])
        messages = [*messages, {"role": "user", "content": number}, {"role": "assistant", "content": thought}]
        calls = [ToolCall("introspect" if number == 2 else "read")]
        tokens = [Token(thought, "thinking", 0, -0.5)]
        turn.rounds = [*turn.rounds, Round(thought, f"Step {number}.", calls, tokens=tokens, context=context)]
        turn.answer = joined_answer(turn.rounds)
        store(db, turn)
    return turn


@pytest.mark.parametrize("status", ["awaiting_tools", "complete"])
@pytest.mark.parametrize("length", [1, 30])
def test_words_of_different_rounds_are_found_together(db, length, status):
    run_loop(db, ["nothing here"] * 30, "other")
    turn = run_loop(db, ["the café opens", *["and so on"] * length, "東京 zebra crossing"])
    store(db, replace(turn, status=status))
    mark_turn(db, "loop", note="mine")
    for typed in ("CAFE zebr", '"zebra crossing" why step mine', "東京"):
        assert matching_ids(db, TurnFilter(q=typed)) == ["loop"]
        assert facets(db, TurnFilter(q=typed))["turns"] == 1
    for typed in ("cafe giraffe", '"crossing zebra"', "京東", search._PLACEHOLDER):
        assert matching_ids(db, TurnFilter(q=typed)) == []


@pytest.mark.parametrize("status", ["awaiting_tools", "complete"])
def test_a_deleted_loop_leaves_no_word_in_the_files(db, tmp_path, status):
    words = [secrets.token_hex(12) for _ in range(20)]
    store(db, replace(run_loop(db, words), status=status))
    delete_turn(db, "loop")
    while purge(db):
        pass
    stored = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert [word for word in words if word[8:].encode() in stored] == []


def test_a_late_round_reads_no_earlier_round(db):
    turn = run_loop(db, ["Think."] * 30)
    statements = []
    db.conn.set_trace_callback(statements.append)
    store(db, replace(turn, rounds=[*turn.rounds, turn.rounds[-1]]))
    assert statements and not [sql for sql in statements if "FROM rounds" in sql]
    assert sum("INTO history" in sql for sql in statements) == 0


def test_round_by_round_gives_what_one_save_does(db, tmp_path):
    turn = run_loop(db, [f"Thought {number}." for number in range(40)])
    query = "SELECT round_count, call_count, thinking_chars, thinking_tokens, introspected FROM turns"
    with opened(prepare(tmp_path / "other")) as other:
        store(other, turn)
        assert load_turn(db, "loop") == load_turn(other, "loop") == turn
        assert db.execute(query).fetchall() == other.execute(query).fetchall() == [(40, 40, 430, 40, 1)]


def test_a_history_that_was_deleted_is_stored_anew(db):
    turn = run_loop(db, ["Think."] * 20)
    delete_turn(db, "loop")
    store(db, turn)
    assert load_turn(db, "loop") == turn


@pytest.mark.parametrize("length", [0, 1, 20])
def test_an_export_in_pieces_is_the_turn_on_one_line(db, length):
    store(db, turn := run_loop(db, ["Think."] * length))
    pieces = list(export_line(db, "loop"))
    assert (b"".join(pieces), len(pieces)) == (to_json(turn) + b"\n", max(length, 1))


def test_loaded_rounds_share_their_messages(db):
    run_loop(db, ["Think."] * 3)
    _, second, third = load_turn(db, "loop").rounds
    assert second.context.messages[0] is third.context.messages[0]
