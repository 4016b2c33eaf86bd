import sqlite3
from contextlib import closing

import pytest

from proxy.store import database
from proxy.store.maintenance import corruption
from proxy.store.write.turns import save_turn
from proxy.store.writer import Writer
from tests.support.process import thinktap
from tests.support.script import eventually
from tests.support.turns import make_turn

RUBBISH = b"not a database\n" * 300


def spoil(path, table):
    """Overwrites a table's first page, and commits something so that no connection trusts its cache."""
    with closing(sqlite3.connect(path, isolation_level=None, timeout=20)) as db:
        assert db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0] == 0
        (page,) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [table]).fetchone()
        (size,) = db.execute("PRAGMA page_size").fetchone()
        with path.open("r+b") as file:
            file.seek((page - 1) * size)
            file.write(RUBBISH[:size])
        db.execute("PRAGMA user_version = 1")


async def test_each_damaged_file_is_kept_with_its_log_at_the_start(tap, caplog):
    for round_ in (b"1", b"2"):
        await tap.stop()
        (tap.data_dir / "thinktap.db").write_bytes(RUBBISH + round_)
        (tap.data_dir / "thinktap.db-wal").write_bytes(b"log " + round_)
        await tap.start()
        assert (await tap.record())["status"] == "complete"
        assert await tap.metric("thinktap_recording_failures_total", reason="damaged") == 1
    kept = corruption.set_aside_files(tap.data_dir)
    contents = {(path.read_bytes(), path.with_name(f"{path.name}-wal").read_bytes()) for path in kept}
    assert contents == {(RUBBISH + b"1", b"log 1"), (RUBBISH + b"2", b"log 2")}
    assert all(str(path) in caplog.text for path in kept)
    assert (tap.data_dir / "thinktap.db").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("table", ["counters", "edits"])
def test_damage_to_what_starting_reads_is_found(tmp_path, table):
    spoil(database.prepare(tmp_path), table)
    assert corruption.prepare_or_replace(tmp_path)[1]
    assert not corruption.prepare_or_replace(tmp_path)[1]


@pytest.mark.parametrize(("good", "bad"), [(b"TABLE turns", b"TAB\xffE turns"), (b"m001_", b"m\xff01_")])
def test_garbled_bytes_that_have_no_error_code_count_as_damage(tmp_path, good, bad):
    path = database.prepare(tmp_path)
    path.write_bytes(path.read_bytes().replace(good, bad))
    assert corruption.prepare_or_replace(tmp_path)[1]


def test_garbled_text_does_not_stop_the_writer(db, tmp_path):
    failures = []
    with closing(Writer(tmp_path / "thinktap.db", lambda db: False, failures.append)) as writer:
        writer.submit(lambda db: db.execute("SELECT CAST(x'ff' AS TEXT)").fetchall())
        writer.submit(lambda db: save_turn(db, make_turn()))
    assert (failures, db["turns"].count) == (["error"], 1)


@pytest.mark.parametrize("met_by", ["writer", "reader"])
async def test_a_new_file_takes_over_while_serving(tap_process, met_by):
    tap = tap_process
    before = await tap.record("Before the damage")
    spoil(tap.data_dir / "thinktap.db", "rounds")
    if met_by == "reader":
        response = await tap.get(f"/api/turns/{before['id']}")
        assert (response.status_code, "damaged" in response.text) == (503, True)
    else:
        assert b"Canberra" in (await tap.ask("During")).content
    await tap.prints("a new one takes over")
    await tap.record("After")
    for _ in range(4):  # every reader
        asked = [turn["user_text"] for turn in await tap.turns()]
        assert asked == (["After"] if met_by == "reader" else ["After", "During"])
    assert await tap.metric("thinktap_recording_failures_total", reason="damaged") == 1
    await tap.kill()
    await tap.start()
    assert len(await tap.turns()) == len(asked)
    (kept,) = corruption.set_aside_files(tap.data_dir)
    with database.inspected(kept) as db:
        assert db.execute("SELECT id FROM turns").fetchall() == [(before["id"],)]
        assert db.execute("PRAGMA user_version").fetchone() == (1,)  # this was only in its log


async def test_only_the_writer_that_records_replaces_a_file(tmp_path):
    path, failures = database.prepare(tmp_path), []
    spoil(path, "rounds")
    with closing(Writer(path, lambda db: False, failures.append)) as writer:
        writer.submit(lambda db: save_turn(db, make_turn()))
        await eventually(lambda: failures)
    assert (failures, corruption.set_aside_files(tmp_path)) == (["error"], [])


@pytest.mark.parametrize("command", [["log"], ["view", "--viewer-port", "0"]])
async def test_commands_that_read_move_nothing(tap, command):
    await tap.stop()
    (tap.data_dir / "thinktap.db").write_bytes(RUBBISH)
    result = await thinktap(tap, *command)
    assert (result.code, "is damaged" in result.err) == (1, True)
    assert {path.name: path.read_bytes() for path in tap.data_dir.iterdir()} == {"thinktap.db": RUBBISH}


def test_a_database_from_a_newer_release_is_left_alone(tmp_path):
    path = database.prepare(tmp_path)
    with database.opened(path) as db:
        db.execute("INSERT INTO _sqlite_migrations (migration_set, name) VALUES ('thinktap', 'm999_later')")
    before = path.read_bytes()
    with pytest.raises(database.TooNewError, match=r"newer release.*m999_later"):
        corruption.prepare_or_replace(tmp_path)
    assert {each: each.read_bytes() for each in tmp_path.iterdir()} == {path: before}
