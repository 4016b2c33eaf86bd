import asyncio
import json
import shutil

import pytest

from proxy.store import database
from tests.proxy.store.test_corruption import spoil
from tests.support.process import thinktap


async def test_a_backup_made_while_serving_can_be_restored(tap, start_tap, upstream, tmp_path):
    first, target = await tap.record("Keep me"), tmp_path / "a copy?.db"
    copying = asyncio.create_task(thinktap(tap, "backup", target, "--json"))
    while not copying.done():
        await tap.record()
    result = json.loads(copying.result().out)
    assert target.stat().st_mode & 0o777 == 0o600
    restored = await start_tap(upstream.url)
    await restored.stop()
    shutil.copy(target, restored.data_dir / "thinktap.db")
    await restored.start()
    assert await restored.turn(first) == first
    with restored.database() as db:
        assert db.execute("SELECT count(*) FROM turns").fetchone() == (result["turns"],)
        assert db.execute("PRAGMA journal_mode").fetchone() == ("wal",)


def test_only_force_replaces_a_file(run, tmp_path):
    database.prepare(tmp_path / "data")
    target = tmp_path / "copy.db"
    target.write_text("precious")
    assert "--force" in run("backup", target).output
    assert target.read_text() == "precious"
    assert run("backup", target, "--force").exit_code == 0
    assert target.read_bytes().startswith(b"SQLite")
    assert target.stat().st_mode & 0o777 == 0o600
    assert sorted(path.name for path in tmp_path.iterdir()) == ["copy.db", "data"]


def test_a_damaged_database_does_not_replace_a_good_backup(run, tmp_path):
    spoil(database.prepare(tmp_path / "data"), "rounds")
    target = tmp_path / "copy.db"
    target.write_text("precious")
    result = run("backup", target, "--force")
    assert (result.exit_code, "is damaged" in result.output, target.read_text()) == (1, True, "precious")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["copy.db", "data", "thinktap.db"]


@pytest.mark.parametrize(
    ("name", "cause"),
    [("data/thinktap.db", "itself"), ("data/thinktap.db-wal", "itself"), ("no/copy.db", "No such"), ("used.db", "mix")],
)
def test_a_bad_place_is_refused(run, tmp_path, name, cause):
    database.prepare(tmp_path / "data")
    (tmp_path / "used.db-wal").touch()
    result = run("backup", tmp_path / name, "--force")
    assert (result.exit_code, cause in result.output) == (1, True)


def test_no_database_is_made_in_order_to_copy_it(run, tmp_path):
    assert "no database" in run("backup", tmp_path / "copy.db").output
    assert not list(tmp_path.iterdir())
