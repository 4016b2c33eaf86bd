import secrets

from proxy.config.schema import ThoughtsConfig
from proxy.records import Context, Round
from proxy.store.maintenance.retention import trim, used_bytes
from proxy.store.read.turns import load_turn
from tests.support.turns import make_turn, store


def trimmed(db, **limits):
    while trim(db, ThoughtsConfig(**limits)):
        pass
    db.execute("INSERT INTO search (search) VALUES ('integrity-check')")
    return [turn_id for (turn_id,) in db.execute("SELECT id FROM turns ORDER BY seq")]


def test_the_oldest_go_but_never_a_starred_or_annotated_one(db):
    store(db, make_turn(id="star", starred=True), make_turn(id="note", note="!"))
    store(db, *(make_turn(id=str(number)) for number in range(120)))
    assert trimmed(db, max_records=4) == ["star", "note", "118", "119"]
    assert trimmed(db, max_records=1) == ["star", "note", "119"]


def test_families_go_whole_or_stay_whole(db):
    for name, starred in (("a", False), ("b", True)):
        store(db, make_turn(id=name), make_turn(id=name + "1", parent_id=name, origin="vote", starred=starred))
    store(db, make_turn(id="c"))
    assert trimmed(db, max_records=1) == ["b", "b1", "c"]


def test_the_lab_never_pushes_out_a_clients_turns(db):
    store(db, make_turn(id="client"), *(make_turn(id=f"lab{number}", origin="probe") for number in range(4)))
    assert trimmed(db, max_records=2) == ["client", "lab2", "lab3"]


def test_age(db):
    store(db, make_turn(id="old", days_ago=9), make_turn(id="kept", days_ago=8, starred=True), make_turn(id="new"))
    assert trimmed(db) == ["old", "kept", "new"]
    assert trimmed(db, max_age_days=7) == ["kept", "new"]


def test_size(db):
    ids = store(db, *(make_turn(rounds=[Round(context=Context(secrets.token_hex(20_000)))]) for _ in range(50)))
    left = trimmed(db, max_size_gb=0.001)
    assert left == ids[-len(left) :]
    assert 900_000 < used_bytes(db) <= 1_000_000


def test_messages_go_with_the_last_turn_that_used_them(db):
    def turn(name, *messages):
        return make_turn(id=name, rounds=[Round(context=Context("system", list(messages)))])

    store(db, turn("a", "shared", "only a"), turn("b", "shared", "only b"))
    assert trimmed(db, max_records=1) == ["b"]
    assert load_turn(db, "b").rounds[0].context == Context("system", ["shared", "only b"])
    assert {body for (body,) in db.execute("SELECT body FROM messages")} == {'"system"', "[]", '"shared"', '"only b"'}
