"""Exchanges that are kept from the model. Another process decides which, and a running proxy follows at once."""

from collections.abc import Iterable
from pathlib import Path

from sqlite_utils import Database

from proxy.conversation.history_edits import as_fingerprinted
from proxy.hashing import hash_of
from proxy.store.database import transaction
from proxy.store.pool import Readers

# Touched after each change, since looking at a file costs a request far less than asking the database.
_BELL = "omissions.changed"


def omission_fingerprint(agent: str, question: str, answer: str) -> int:
    """`answer` is the reply as the client holds it, without thinking."""
    return hash_of("omit", agent, as_fingerprinted(question), as_fingerprinted(answer))


def stored_omissions(db: Database) -> frozenset[int]:
    return frozenset(fingerprint for (fingerprint,) in db.execute("SELECT anchor FROM omissions"))


def set_omitted(db: Database, data_dir: Path, fingerprints: Iterable[int], omitted: bool) -> None:
    query = "INSERT OR IGNORE INTO omissions VALUES (?)" if omitted else "DELETE FROM omissions WHERE anchor = ?"
    with transaction(db):
        db.conn.executemany(query, ((fingerprint,) for fingerprint in fingerprints))
    (data_dir / _BELL).touch()


class Omissions:
    def __init__(self, readers: Readers, db: Database) -> None:
        self._readers, self._bell = readers, readers.path.with_name(_BELL)
        self._rung_at, self._fingerprints = self._last_rung(), stored_omissions(db)

    async def current(self) -> frozenset[int]:
        if (rung_at := self._last_rung()) != self._rung_at:
            self._fingerprints, self._rung_at = await self._readers.run(stored_omissions), rung_at
        return self._fingerprints

    def _last_rung(self) -> int | None:
        try:
            return self._bell.stat().st_mtime_ns
        except OSError:
            return None
