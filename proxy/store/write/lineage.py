"""Puts imported sub-agents under their parents, whichever is stored first. The caller holds the transaction."""

from collections.abc import Sequence

from sqlite_utils import Database

from proxy.hashing import hash_of
from proxy.records import Turn
from proxy.store.database import count_change
from proxy.store.write.turns import count_roots, seq_at, update_row


def lineage_fingerprints(spawned: Sequence[str], spawned_as: Sequence[str]) -> list[int]:
    return [*(hash_of("parent of", name) for name in spawned), *(hash_of("spawned as", name) for name in spawned_as)]


def find_parent(db: Database, turn: Turn, names: Sequence[str]) -> str | None:
    """Of several that dispatched the same task, the last before the turn."""
    query = """SELECT id FROM anchors JOIN turns USING (seq) WHERE hash = :hash
               ORDER BY seq > :seq, abs(seq - :seq) LIMIT 1"""
    wanted = ({"hash": hash_of("parent of", name), "seq": seq_at(turn.started_at)} for name in names)
    return next((parent for values in wanted for (parent,) in db.execute(query, values)), None)


def adopt(db: Database, parent_id: str, names: Sequence[str]) -> None:
    query = """SELECT seq FROM anchors JOIN turns USING (seq) WHERE hash = :hash AND parent_id IS NULL
               AND conversation != (SELECT conversation FROM turns WHERE id = :parent)"""
    for name in names:
        for (seq,) in db.execute(query, {"hash": hash_of("spawned as", name), "parent": parent_id}).fetchall():
            update_row(db, "turns", seq, {"parent_id": parent_id, "changed": count_change(db)})
            count_roots(db, None, -1)
