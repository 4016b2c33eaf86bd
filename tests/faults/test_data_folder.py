"""The database is removed, replaced or locked under the real process."""

import asyncio
import shutil
import sqlite3
import sys
from contextlib import closing

import pytest

from proxy.store import database
from tests.support.process import thinktap
from tests.support.script import eventually
from tests.support.turns import make_turn, store

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="removes open files and sends signals")


def questions(path):
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return [text for (text,) in db.execute("SELECT user_text FROM details ORDER BY seq")]


async def listed(tap):
    return [turn["user_text"] for turn in await tap.turns()][::-1]


async def recording(tap):
    return (await tap.get("/healthz")).json()["recording"]


async def is_writable(tap):
    return (await recording(tap))["writable"]


def remove(tap, pattern):
    for path in [*tap.data_dir.glob(pattern)]:
        path.unlink()


async def test_turns_are_stored_after_each_kind_of_removal(tap_process, tmp_path):
    tap, path = tap_process, tap_process.data_dir / "thinktap.db"
    removals = [
        lambda: shutil.rmtree(tap.data_dir),
        path.unlink,
        lambda: remove(tap, "thinktap.db*"),
        lambda: tap.data_dir.rename(tmp_path / "moved"),
    ]
    await tap.record("Before")
    for number, removal in enumerate(removals, 1):
        removal()
        await tap.record(f"After {number}")
        for _ in range(3):  # every reader
            assert await listed(tap) == [f"After {number}"]
        assert await tap.metric("thinktap_recording_failures_total", reason="replaced") == number
        assert await recording(tap) == {"writable": True, "waiting": 0, "problem": None}
    assert tap.output.count("was removed") == len(removals)
    assert (tap.data_dir.stat().st_mode | path.stat().st_mode) & 0o077 == 0
    await tap.kill()
    assert (questions(path), questions(tmp_path / "moved/thinktap.db")) == (["After 4"], ["After 3"])


async def test_a_file_that_is_moved_away_and_back_is_whole(tap_process, tmp_path):
    tap, path = tap_process, tap_process.data_dir / "thinktap.db"
    await tap.record("First")
    path.rename(tmp_path / "away.db")
    await tap.record("Meanwhile")
    assert questions(tmp_path / "away.db") == ["First"]
    (tmp_path / "away.db").replace(path)
    await tap.record("Last")
    await tap.kill()
    assert questions(path) == ["First", "Last"]


async def test_a_restored_backup_is_not_mixed_with_the_old_log(tap_process, tmp_path):
    tap, path = tap_process, tap_process.data_dir / "thinktap.db"
    with database.opened(backup := database.prepare(tmp_path / "backup")) as db:
        store(db, *(make_turn("Restored", "word " * 500) for _ in range(20)))
    await tap.record("Before")
    backup.replace(path)
    assert await listed(tap) == ["Restored"] * 20
    await tap.record("After")
    await tap.prints("was replaced")
    await tap.kill()
    assert questions(path) == ["Restored"] * 20 + ["After"]


@pytest.mark.parametrize("pattern", ["*-wal", "*.db-*"])
async def test_nothing_is_lost_with_the_side_files(tap_process, pattern):
    await tap_process.record("Before")
    remove(tap_process, pattern)
    await tap_process.record("After")
    await tap_process.kill()
    assert questions(tap_process.data_dir / "thinktap.db") == ["Before", "After"]


async def test_turns_wait_while_no_folder_can_be_made(tap_process):
    tap = tap_process
    shutil.rmtree(tap.data_dir)
    tap.data_dir.write_text("in the way")
    assert not await is_writable(tap)
    assert b"Canberra" in (await tap.ask("Waiting")).content
    await tap.prints("cannot be written")
    health = await recording(tap)
    assert (health["writable"], health["waiting"] > 0, "data folder" in health["problem"]) == (False, True, True)
    tap.data_dir.unlink()
    await eventually(lambda: is_writable(tap))
    await eventually(lambda: listed(tap))
    assert "Waiting" in (await thinktap(tap, "log")).out


async def test_health_tells_of_writes_that_fail(tap):
    with tap.database() as db:
        db.execute("ALTER TABLE rounds RENAME TO elsewhere")
        await tap.ask()
        assert not await is_writable(tap)
        db.execute("ALTER TABLE elsewhere RENAME TO rounds")
    await tap.ask()
    assert await is_writable(tap)


@pytest.mark.parametrize("ending", ["unlocked", "second signal", "out of time"])
async def test_a_stop_waits_for_a_locked_database(start_tap, upstream, monkeypatch, ending):
    monkeypatch.setattr("tests.support.tap.Tap.shutdown_s", 3 if ending == "out of time" else 600)
    tap = await start_tap(upstream.url, process=True)
    with tap.database() as db:
        db.execute("BEGIN IMMEDIATE")
        for question in ("One", "Two"):
            await tap.ask(question)
        tap.process.terminate()
        await tap.prints("a second signal drops them")
        if ending == "unlocked":
            await asyncio.sleep(2)
            db.execute("ROLLBACK")
        elif ending == "second signal":
            tap.process.terminate()
        await eventually(lambda: tap.process.returncode is not None)
    assert questions(tap.data_dir / "thinktap.db") == (["One", "Two"] if ending == "unlocked" else [])
    assert ("were not recorded" in tap.output) == (ending != "unlocked")
