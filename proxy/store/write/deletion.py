"""Deletes what a reader asks to. Each function holds the lock only briefly."""

import time
from collections import deque

from sqlite_utils import Database

from proxy.records import LISTED_ORIGINS, Json
from proxy.store.database import STEP_S, NotStoredError, transaction
from proxy.store.maintenance.purging import count_erasure
from proxy.store.write import unrecorded
from proxy.store.write.belonging import belongings, said_in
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


def preview_deletion(db: Database, conversation: str) -> Json:
    """How many of each sort would go with a conversation, and how many turns would stay for a star."""
    own, others = _turns_in(db, conversation), belongings(db, conversation)
    if not own:
        raise NotStoredError(f"no conversation has the name {conversation!r}")
    subjects = dict(db.execute("SELECT id, turn_id FROM jobs").fetchall())
    sorts = {"turns": own, "attempts": others.attempts, "background": others.background}
    sorts["jobs"] = [subjects.get(job, "") for job in others.jobs]
    counts = {sort: sum(not _is_spared(db, each) for each in ids) for sort, ids in sorts.items()}
    return counts | {"kept": sum(_is_spared(db, each) for each in (*own, *others.attempts, *others.background))}


def begin_deletion(db: Database, conversation: str | None) -> deque[str]:
    """Bars what is still under way, and gives the ids for `delete_some`. Without a name, it is the whole record."""
    if conversation is None:
        with transaction(db):
            unrecorded.keep_out(db, [unrecorded.EVERYTHING])
            db.execute("DELETE FROM jobs WHERE kind = 'replay'")  # these belong to no one turn
        return deque(turn_id for (turn_id,) in db.execute("SELECT id FROM turns ORDER BY seq"))
    if not _turns_in(db, conversation):
        raise NotStoredError(f"no conversation has the name {conversation!r}")
    said = said_in(db, conversation)
    hashes = [each for turn in said for each in unrecorded.of_quotations(turn.agent, turn.question)]
    hashes += (unrecorded.of_opening(turn.agent, turn.question) for turn in said if turn.id == conversation)
    with transaction(db):
        unrecorded.keep_out(db, [unrecorded.of_conversation(conversation), *hashes])
    others = belongings(db, conversation)
    names = [conversation, *others.attempts, *others.jobs]
    with transaction(db):
        unrecorded.keep_out(db, map(unrecorded.of_conversation, names))
    return deque(dict.fromkeys([*(each for name in names for each in _turns_in(db, name)), *others.background]))


def discard_turn(db: Database, turn_id: str) -> None:
    """Takes back what was written for a turn that is not to be stored after all. The caller holds the transaction."""
    unrecorded.keep_out(db, [unrecorded.of_turn(turn_id)])
    if db.execute("DELETE FROM edits WHERE turn_id = ?", [turn_id]).rowcount:
        count_erasure(db)
    for (seq,) in db.execute("SELECT seq FROM turns WHERE id = ?1 OR parent_id = ?1", [turn_id]).fetchall():
        _erase_family(db, seq)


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
    for member in family:
        _forget(db, member)
    delete_turns(db, family)
    count_erasure(db)
    return len(family)


def _forget(db: Database, seq: int) -> None:
    """Sees that a turn's text neither comes back with a later request, nor stays in a job."""
    query = """SELECT id, agent, conversation, user_text, origin, kind,
               (SELECT api IN ('completions', 'native', 'ollama_generate') FROM rounds WHERE seq = ?1 AND number = 0)
               FROM turns JOIN details USING (seq) WHERE seq = ?1"""
    turn_id, agent, conversation, question, origin, kind, is_raw = db.execute(query, [seq]).fetchone()
    is_spoken = origin in LISTED_ORIGINS and kind != "background"
    said = unrecorded.of_said(agent, question, is_raw) if is_spoken else []
    unrecorded.keep_out(db, [unrecorded.of_turn(turn_id), *said])
    if origin not in LISTED_ORIGINS:
        # Reflections and replays only point to their steps, and other jobs quote them.
        query = "DELETE FROM jobs WHERE kind NOT IN ('reflect', 'replay') AND (id = ? OR instr(state, ?))"
        db.execute(query, [conversation, turn_id])


def _turns_in(db: Database, conversation: str) -> list[str]:
    return [row[0] for row in db.execute("SELECT id FROM turns WHERE conversation = ? ORDER BY seq", [conversation])]


def _is_spared(db: Database, turn_id: str) -> bool:
    return bool(db.execute(_FAMILY_HAS_STAR, [seq_of(db, turn_id)]).fetchone()[0])
