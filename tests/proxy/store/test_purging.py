import random
import secrets
from contextlib import closing

import pytest

from proxy.store import database
from proxy.store.maintenance import purging
from proxy.store.maintenance.purging import purge
from proxy.store.read.filters import TurnFilter
from proxy.store.read.turns import matching_ids
from proxy.store.write.deletion import delete_turn
from proxy.store.write.marks import mark_turn
from tests.support.turns import make_turn, store


@pytest.fixture
def in_files(tmp_path):
    def find(words):
        # The index keeps only the part of a word that differs from the word before.
        stored = b"".join(path.read_bytes() for path in tmp_path.iterdir())
        return [word for word in words if word[8:].encode() in stored]

    return find


def fill(db, count, rng):
    words = [rng.randbytes(12).hex() for _ in range(count)]
    for word in words:
        filler = rng.randbytes(rng.choice((3, 100, 1500))).hex(" ", 3)
        store(db, make_turn(f"shared {word}", f"{word} {filler}", f"{filler} {word}", id=word[:8]))
    return words


def finish(db):
    while purge(db):
        pass
    db.execute("INSERT INTO search (search) VALUES ('integrity-check')")


@pytest.mark.parametrize("count", [1, 3, 30])
def test_erased_words_leave_the_files_while_other_work_goes_on(db, in_files, count):
    rng, kept, erased = random.Random(count), [], []
    for _ in range(6):
        kept += fill(db, count, rng)
        for word in rng.sample(kept, len(kept) // 3 + 1):
            note = rng.randbytes(12).hex()
            mark_turn(db, word[:8], note=note)
            if rng.random() < 0.7:
                delete_turn(db, word[:8])
                kept.remove(word)
                erased.append(word)
            else:
                mark_turn(db, word[:8], note="")
            erased.append(note)
            if rng.random() < 0.1:
                purge(db)
        finish(db)
        assert in_files(erased) == []
        assert matching_ids(db, TurnFilter(q="shared")) == [word[:8] for word in kept]


def test_no_copy_of_a_moved_row_stays_in_a_small_database(db, in_files):
    rng = random.Random(1)
    words = [rng.randbytes(12).hex() for _ in range(2000)]
    store(db, *(make_turn(w, "x " * rng.randrange(300) + w, "y " * rng.randrange(400) + w, id=w[:8]) for w in words))
    for word in rng.sample(words, 1000):
        mark_turn(db, word[:8], note="n" * rng.randrange(900))
    erased = rng.sample(words, 1000)
    for word in erased:
        delete_turn(db, word[:8])
    finish(db)
    assert in_files(erased) == []


def test_another_connection_finishes_a_purge_that_a_reader_held_up(db, in_files, tmp_path):
    words = fill(db, 50, random.Random(0))
    with closing(database.connect(tmp_path / database.FILE_NAME).conn) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM turns").fetchall()
        delete_turn(db, words[0][:8])
        finish(db)
        assert in_files(words[:1])
    with database.opened(tmp_path / database.FILE_NAME) as other:
        finish(other)
    assert in_files(words) == words[1:]


def test_the_index_outlasts_a_thousand_purges(db, monkeypatch):
    monkeypatch.setattr(purging, "_QUICK_TO_REWRITE", 0)
    db.execute("PRAGMA synchronous = OFF")
    (turn_id,) = store(db, make_turn("kept"))
    store(db, make_turn(random.Random(0).randbytes(9000).hex(" ", 3)))
    db.execute("INSERT INTO search (search) VALUES ('optimize')")  # as a large index is, on several levels
    for _ in range(1100):
        mark_turn(db, turn_id, note=secrets.token_hex(4))
        while purge(db):
            pass
    assert matching_ids(db, TurnFilter(q="kept")) == [turn_id]


def test_turns_can_change_while_the_index_is_rebuilt(db, monkeypatch):
    first, second, third = store(db, *(make_turn("shared") for _ in range(3)))
    monkeypatch.setattr(purging, "_MOST_LEVELS", 0)
    with monkeypatch.context() as patch:
        patch.setattr(purging, "STEP_S", 0)
        delete_turn(db, first)
        assert purge(db)
    mark_turn(db, second, note="zebra")
    delete_turn(db, third)
    finish(db)
    assert matching_ids(db, TurnFilter(q="shared zebra")) == [second]
