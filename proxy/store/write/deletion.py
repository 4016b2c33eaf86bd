"""Deletes what a reader asks to. Each function is one short transaction."""

import time
from collections import deque

from sqlite_utils import Database

from proxy.records import Json
from proxy.store.database import STEP_S, transaction
from proxy.store.maintenance.purging import count_erasure
from proxy.store.write.turns import delete_turns, family_of, known_seq, seq_of

_FAMILY_HAS_STAR = """
    WITH RECURSIVE family(id, parent_id, starred) AS (
      SELECT id, parent_id, starred FROM turns WHERE seq = ?
      UNION SELECT t.id, t.parent_id, t.starred FROM family JOIN turns t ON t.id = family.parent_id
      UNION SELECT t.id, t.parent_id, t.starred FROM family JOIN turns t ON t.parent_id = family.id)
    SELECT max(starred) FROM family"""


def delete_turn(db: Database, turn_id: str) -> Json:
    with transaction(db):
        seq = known_seq(db, turn_id)
        (conversation,) = db.execute("SELECT conversation FROM turns WHERE seq = ?", [seq]).fetchone()
        deleted = _erase_family(db, seq)
        (later_turns,) = db.execute(
            """SELECT count(*) FROM turns t WHERE conversation = ? AND seq > ?
               AND EXISTS (SELECT 1 FROM rounds r WHERE r.seq = t.seq AND r.tools IS NOT NULL)""",
            [conversation, seq],
        ).fetchone()
    return {"deleted": deleted, "conversation": conversation, "later_turns": later_turns}


def delete_some(db: Database, ids: deque[str]) -> tuple[int, int]:
    """Takes ids off the queue for one step. Gives how many turns it deleted, and how many it spared for a star."""
    deleted = kept = 0
    with transaction(db):
        deadline = time.monotonic() + STEP_S
        while ids and time.monotonic() < deadline:
            if (seq := seq_of(db, ids.popleft())) is None:
                continue  # it went with its parent
            if db.execute(_FAMILY_HAS_STAR, [seq]).fetchone()[0]:
                kept += 1
            else:
                deleted += _erase_family(db, seq)
    return deleted, kept


def _erase_family(db: Database, seq: int) -> int:
    family = [member for member, _ in family_of(db, seq)]
    delete_turns(db, family)
    count_erasure(db)
    return len(family)
