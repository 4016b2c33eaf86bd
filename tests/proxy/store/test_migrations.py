from contextlib import closing

from proxy.store.database import connect, opened, prepare, transaction
from proxy.store.migrations import migrations
from proxy.store.read.filters import TurnFilter
from proxy.store.read.turns import each_turn
from proxy.store.write.turns import save_turn
from tests.support.turns import make_turn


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
