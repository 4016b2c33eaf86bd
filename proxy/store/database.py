"""Opens the database."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlite_utils import Database

from proxy.errors import UserError
from proxy.store.migrations import migrations

FILE_NAME = "thinktap.db"
# Long work holds the lock for a step, then pauses: other writers only poll for it, and would never find it free.
STEP_S, PAUSE_S = 0.05, 0.025


class NotStoredError(UserError):
    """What was asked for is not in the database."""


def prepare(data_dir: Path) -> Path:
    """Creates or migrates the database, and returns its path."""
    path = data_dir / FILE_NAME
    try:
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not path.exists():
            # SQLite gives its side files the permissions of this one.
            path.touch(mode=0o600)
    except OSError as error:
        raise UserError(f"cannot write to the data folder {data_dir}: {error.strerror}") from None
    if not os.access(data_dir, os.W_OK) or not os.access(path, os.W_OK):
        raise UserError(f"cannot write to the data folder {data_dir}: Permission denied")
    with opened(path) as db:
        if migrations.pending(db):
            db.execute("PRAGMA auto_vacuum = INCREMENTAL")
            db.execute("PRAGMA journal_mode = WAL")
            with transaction(db):
                migrations.apply(db)
    return path


def connect(path: Path, lock_wait_s: float = 10) -> Database:
    connection = sqlite3.connect(path, timeout=lock_wait_s, isolation_level=None, check_same_thread=False)
    db = Database(connection, execute_plugins=False)
    try:
        # With a write-ahead log, NORMAL survives a killed process and spares each turn an fsync.
        for pragma in ("synchronous = NORMAL", "secure_delete = ON", "journal_size_limit = 8388608"):
            db.execute(f"PRAGMA {pragma}")
    except sqlite3.Error:
        connection.close()
        raise
    return db


@contextmanager
def opened(path: Path) -> Iterator[Database]:
    """A connection for a command, whose database errors are the user's to hear about."""
    try:
        db = connect(path)
        try:
            yield db
        finally:
            db.conn.close()
    except sqlite3.DatabaseError as error:
        raise UserError(f"cannot use {path}: {error}") from None


@contextmanager
def transaction(db: Database, mode: str = "IMMEDIATE") -> Iterator[None]:
    """Takes the write lock first: a transaction that reads and then writes fails at once when it meets one."""
    db.execute(f"BEGIN {mode}")
    with db.conn:
        yield


def count_change(db: Database) -> int:
    db.execute("UPDATE counters SET value = value + 1 WHERE name = 'changes'")
    return counter(db, "changes")


def set_counter(db: Database, name: str, value: int) -> None:
    db.execute("UPDATE counters SET value = ? WHERE name = ?", [value, name])


def counter(db: Database, name: str) -> int:
    return int(db.execute("SELECT value FROM counters WHERE name = ?", [name]).fetchone()[0])
