"""Sets a damaged database aside. Only the process that records may do that."""

import logging
import os
import tempfile
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from proxy.errors import UserError
from proxy.store.database import FILE_NAME, SIDE_FILES, DamagedError, inspected, prepare
from proxy.store.handle import moving_files

log = logging.getLogger(__name__)
_MARK = f"{FILE_NAME}.damaged-"


def prepare_or_replace(data_dir: Path) -> tuple[Path, bool]:
    """The database's path, and whether a damaged one had to make way.

    Checking every page of a large file would hold up the start, so only what starting needs is read.
    """
    path = data_dir / FILE_NAME
    try:
        with inspected(prepare(data_dir)) as db:
            for table in ("counters", "edits"):
                db.execute(f"SELECT * FROM {table}").fetchall()
    except DamagedError as error:
        set_aside(path, error.reason)
        return path, True
    return path, False


def set_aside(path: Path, reason: str) -> None:
    """Connections may stay open: SQLite neither checkpoints nor removes the log of a file that has moved."""
    try:
        # The new one is made first, so that on a full disk nothing moves.
        with tempfile.TemporaryDirectory(prefix=".fresh-", dir=path.parent) as folder:
            fresh = prepare(Path(folder))
            handle, name = tempfile.mkstemp(prefix=f"{_MARK}{datetime.now(UTC):%Y%m%dT%H%M%SZ}-", dir=path.parent)
            os.close(handle)
            with moving_files:
                for ending in (*SIDE_FILES, ""):
                    with suppress(FileNotFoundError):
                        Path(f"{path}{ending}").replace(name + ending)
                fresh.replace(path)
    except OSError as error:
        raise UserError(f"{path} is damaged ({reason}) and cannot be set aside: {error.strerror}") from None
    log.error("The database is damaged (%s). It is kept as %s, and a new one takes over.", reason, name)


def set_aside_files(data_dir: Path) -> list[Path]:
    return sorted(path for path in data_dir.glob(f"{_MARK}*") if not path.name.endswith(SIDE_FILES))
