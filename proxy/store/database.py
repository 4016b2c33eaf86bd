"""Opens the database."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Literal

from sqlite_utils import Database

from proxy.errors import UserError
from proxy.store.migrations import migrations
from proxy.store.search import has_words

FILE_NAME = "thinktap.db"
SIDE_FILES = ("-wal", "-shm", "-journal")
# Damage that has no error code of its own.
_GARBLED = ("unsupported file format", "Could not decode to UTF-8")
# Long work holds the lock for a step, then pauses: other writers only poll for it, and would never find it free.
STEP_S, PAUSE_S = 0.05, 0.025


class NotStoredError(UserError):
    """What was asked for is not in the database."""


class DamagedError(UserError):
    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(f"{path} is damaged ({reason}); `thinktap doctor` says what to do")
        self.reason = reason


class TooNewError(UserError):
    """The database has had a migration that this release does not know."""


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
    with inspected(path) as db:
        outdated = needs_migrating(db, path)
    if outdated:
        with opened(path) as db:
            db.execute("PRAGMA auto_vacuum = INCREMENTAL")
            db.execute("PRAGMA journal_mode = WAL")
            with transaction(db):
                migrations.apply(db)
    return path


def needs_migrating(db: Database, path: Path) -> bool:
    with closing(sqlite3.connect(":memory:")) as empty:
        known = {migration.name for migration in migrations.pending(Database(empty, execute_plugins=False))}
    applied = {migration.name for migration in migrations.applied(db)}
    if unknown := applied - known:
        raise TooNewError(
            f"{path} is from a newer release of thinktap (migration {min(unknown)!r}) and was left as it is; "
            "upgrade thinktap, or choose another --data-dir"
        )
    return applied != known


def connect(path: Path, lock_wait_s: float = 10) -> Database:
    connection = sqlite3.connect(path, timeout=lock_wait_s, isolation_level=None, check_same_thread=False)
    connection.create_function("has_words", 3, has_words, deterministic=True)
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
    with _explained(path):
        db = connect(path)
        with closing(db.conn):
            yield db


@contextmanager
def inspected(path: Path) -> Iterator[Database]:
    """For a file that may be damaged or too new, and has to stay as it is."""
    # On closing, a writable connection folds the log into the file. A read-only one leaves a new log behind.
    mode = "ro" if Path(f"{path}-wal").exists() else "rw"
    address = f"{path.absolute().as_uri()}?mode={mode}"
    with _explained(path), closing(sqlite3.connect(address, uri=True, timeout=10, isolation_level=None)) as connection:
        try:
            yield Database(connection, execute_plugins=False)
        except UnicodeDecodeError:  # SQLite's complaint quotes the garbled bytes
            raise DamagedError(path, "malformed database schema") from None
        except sqlite3.OperationalError as error:
            if str(error).startswith(_GARBLED):
                raise DamagedError(path, "its header or its text is garbled") from None
            raise


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        if is_damage(error):
            raise DamagedError(path, str(error)) from None
        raise UserError(f"cannot use {path}: {error}") from None


def is_damage(error: Exception) -> bool:
    # The low byte of an extended code is its family.
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def first_damage(connection: sqlite3.Connection, check: Literal["quick_check", "integrity_check"]) -> str | None:
    (verdict,) = connection.execute(f"PRAGMA {check}(1)").fetchone()
    return None if verdict == "ok" else str(verdict).splitlines()[-1]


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
