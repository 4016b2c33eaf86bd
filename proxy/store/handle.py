"""Lasting connections, which move on when the database's files are removed or replaced under them."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from threading import Lock, RLock
from typing import NamedTuple
from weakref import WeakSet

from sqlite_utils import Database

from proxy.store.database import connect

# Taken to look at the files, and to move them.
moving_files = RLock()
_open = WeakSet["Handle"]()


class Inodes(NamedTuple):
    database: int | None
    wal: int | None
    shm: int | None


def inode_of(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except OSError:
        return None


def _inodes(path: Path) -> Inodes:
    return Inodes(*(inode_of(Path(f"{path}{ending}")) for ending in ("", "-wal", "-shm")))


class Handle:
    """For one thread at a time. While no file has the name, it stays with the one that it has."""

    def __init__(self, path: Path, lock_wait_s: float) -> None:
        self.path, self._lock_wait_s = path, lock_wait_s
        self._in_use = Lock()
        self._db: Database | None = None
        with moving_files:
            self._connect()

    @property
    def inode(self) -> int | None:
        return self._inodes.database

    @contextmanager
    def using(self) -> Iterator[Database]:
        with moving_files:
            if self.path.exists():
                self.leave_old_files()
            db = self._db or self._connect()
            self._in_use.acquire()
        try:
            yield db
        finally:
            self._in_use.release()

    def leave_old_files(self) -> None:
        """All handles leave together, because SQLite shares a file's side files among a process's connections."""
        with moving_files:
            now = _inodes(self.path)
            for handle in [each for each in _open if each.path == self.path and each._inodes != now]:
                handle._leave()

    def close(self) -> None:
        with moving_files, self._in_use:
            _open.discard(self)
            if self._db:
                self._db.conn.close()
            self._db = None

    def _connect(self) -> Database:
        if not self.path.exists():  # SQLite would make an empty file that everyone can read
            raise sqlite3.OperationalError(f"{self.path} is gone")
        self._db = connect(self.path, self._lock_wait_s)
        self._inodes = _inodes(self.path)
        _open.add(self)
        return self._db

    def _leave(self) -> None:
        with self._in_use:
            assert self._db is not None
            old, self._db, now = self._db.conn, None, _inodes(self.path)
            _open.discard(self)
            moved, log_stayed = now.database != self.inode, now.wal == self._inodes.wal
            with closing(old), suppress(sqlite3.Error):
                if moved == log_stayed:  # parted from its log, a file lacks its latest turns
                    old.execute("PRAGMA wal_checkpoint(FULL)").fetchall()
            # SQLite would mix the old file's log into the new one.
            for ending, mine, there in zip(("-wal", "-shm"), self._inodes[1:], now[1:], strict=True):
                if moved and mine == there:
                    with suppress(OSError):
                        Path(f"{self.path}{ending}").unlink()
