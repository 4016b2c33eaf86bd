"""Copies the database while it is in use."""

import os
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from proxy.errors import UserError
from proxy.store.database import SIDE_FILES, DamagedError, first_damage, inspected, is_damage


def back_up(source: Path, target: Path, overwrite: bool = False) -> int:
    """Gives the number of turns in the copy, which gets its name only once it is whole and checked."""
    try:
        _check_places(source, target, overwrite)
        with tempfile.TemporaryDirectory(prefix=".thinktap-backup-", dir=target.parent) as folder:
            draft = Path(folder) / "draft"
            draft.touch(mode=0o600)
            turns = _copy(source, draft, target)
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            if not overwrite:
                # Claims the name, which may have been taken during the copy.
                target.touch(mode=0o600, exist_ok=False)
            draft.replace(target)
    except OSError as error:
        raise UserError(f"cannot write {target}: {error.strerror}") from None
    return turns


def _check_places(source: Path, target: Path, overwrite: bool) -> None:
    if not source.exists():
        raise UserError(f"there is no database at {source}")
    if target.resolve() in [Path(f"{source.resolve()}{ending}") for ending in ("", *SIDE_FILES)]:
        raise UserError(f"{target} is part of the database itself; choose another file")
    if target.exists() and not target.is_file():
        raise UserError(f"{target} is not a regular file; choose another")
    if os.path.lexists(target) and not overwrite:
        raise UserError(f"{target} already exists; choose another name, or replace it with --force")
    for side_file in (Path(f"{target}{ending}") for ending in SIDE_FILES):
        if side_file.exists():
            raise UserError(f"SQLite would mix {side_file} into the copy; choose another name")


def _copy(source: Path, draft: Path, target: Path) -> int:
    with inspected(source) as db, closing(sqlite3.connect(draft)) as copy:
        try:
            # In one step it is one snapshot, and the write-ahead log lets the writer carry on.
            db.conn.backup(copy)
            if damage := first_damage(copy, "integrity_check"):
                raise DamagedError(source, damage)
            return int(copy.execute("SELECT count(*) FROM turns").fetchone()[0])
        except sqlite3.DatabaseError as error:
            if is_damage(error):
                raise
            raise UserError(f"cannot copy {source} to {target}: {error}") from None
