from contextlib import closing

from proxy.records import Round
from proxy.store.database import connect, opened, prepare, transaction
from proxy.store.migrations import migrations
from proxy.store.read.filters import TurnFilter
from proxy.store.read.turns import each_turn, matching_ids
from proxy.store.write import derived_columns
from proxy.store.write.deletion import delete_turn
from proxy.store.write.turns import save_turn
from tests.support.turns import make_turn, store


def test_turns_of_the_first_schema_open_whole(tmp_path):
    with opened(prepare(tmp_path / "new")) as db:
        with transaction(db):
            save_turn(db, make_turn(starred=True, note="Kept."))
        expected = list(each_turn(db, TurnFilter()))
    old = connect(tmp_path / "thinktap.db")
    with closing(old.conn):
        migrations.apply(old, stop_before="m002_traces")
        old.execute("ATTACH ? AS new", [str(tmp_path / "new" / "thinktap.db")])
        for table in ("turns", "details", "rounds"):
            columns = ", ".join(old[table].columns_dict)
            old.execute(f"INSERT INTO {table} ({columns}) SELECT {columns} FROM new.{table}")
        assert "receipt" not in old["turns"].columns_dict
    with opened(prepare(tmp_path)) as db:
        assert list(each_turn(db, TurnFilter())) == expected != []
        assert db.execute("SELECT ended = changed FROM turns").fetchall() == [(1,)]


def test_a_long_loop_that_was_waiting_in_the_second_schema_goes_on(tmp_path, monkeypatch):
    turn = make_turn(rounds=[Round(f"word{number}x") for number in range(20)], status="awaiting_tools")
    with opened(prepare(tmp_path)) as db, monkeypatch.context() as patch:
        patch.setattr(derived_columns, "_SHORT_LOOP", 1000)  # every turn was indexed then
        store(db, turn)
        db.execute("ALTER TABLE turns DROP COLUMN unindexed")
        db.execute("DELETE FROM _sqlite_migrations WHERE name = 'm003_long_loops'")
    with opened(prepare(tmp_path)) as db:
        for status in ("awaiting_tools", "complete"):
            assert matching_ids(db, TurnFilter(q=f"word0x word{len(turn.rounds) - 1}x")) == [turn.id]
            turn.rounds, turn.status = [*turn.rounds, Round(f"word{len(turn.rounds)}x")], status
            store(db, turn)
        delete_turn(db, turn.id)
        assert db.execute("SELECT count(*) FROM search WHERE search MATCH 'word*'").fetchone() == (0,)
