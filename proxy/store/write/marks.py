"""The marks that a reader may put on turns. Each function is one short transaction."""

from datetime import UTC, datetime
from typing import Literal

from sqlite_utils import Database

from proxy.errors import UserError
from proxy.records import Json, to_json
from proxy.store import search
from proxy.store.database import NotStoredError, count_change, transaction
from proxy.store.maintenance.purging import count_erasure
from proxy.store.read.turns import summaries
from proxy.store.write.derived_columns import flag_columns
from proxy.store.write.turns import iso_time, known_seq, stored_flags, update_row

LONGEST_NOTE = 20_000


def mark_turn(
    db: Database,
    turn_id: str,
    *,
    note: str | None = None,
    old_note: str | None = None,
    read: bool | None = None,
    **marks: object,
) -> Json:
    """`marks` are columns, such as `starred`. `old_note` is the text that `note` was edited from."""
    with transaction(db):
        seq = known_seq(db, turn_id)
        if read is not None:
            # Not counted as a change, or every open page would reload its list at each keystroke in another.
            update_row(db, "turns", seq, {"read": read})
        if marks:
            update_row(db, "turns", seq, marks | {"changed": count_change(db)})
        if note is not None:
            _write_note(db, seq, note if old_note is None else _keeping_both(_note(db, seq), old_note, note))
        return summaries(db, [seq])[0]


def rule_on_receipt(db: Database, turn_id: str, receipt: Literal["approved", "rejected"]) -> Json:
    with transaction(db):
        seq = known_seq(db, turn_id)
        if db.execute("SELECT receipt FROM turns WHERE seq = ?", [seq]).fetchone()[0] is None:
            raise UserError("receipt: this turn is not tainted, so there is nothing to approve or reject")
        decision = {"receipt": receipt, "decided_at": iso_time(datetime.now(UTC))}
        update_row(db, "turns", seq, decision | {"changed": count_change(db)})
        return summaries(db, [seq])[0]


def dismiss_flag(db: Database, turn_id: str, position: int, dismissed: bool) -> Json:
    with transaction(db):
        seq = known_seq(db, turn_id)
        flags = stored_flags(db, seq)
        if position >= len(flags):
            raise NotStoredError(f"the turn has no flag {position}; they count from 0")
        flags[position].dismissed = dismissed
        update_row(db, "details", seq, {"flags": to_json(flags).decode()})
        update_row(db, "turns", seq, flag_columns(flags) | {"changed": count_change(db)})
        return summaries(db, [seq])[0]


def add_to_note(db: Database, turn_id: str, text: str) -> None:
    """The caller holds the transaction."""
    seq = known_seq(db, turn_id)
    old = _note(db, seq)
    _write_note(db, seq, f"{old}\n\n{text}" if old else text)


def _note(db: Database, seq: int) -> str:
    return str(db.execute("SELECT note FROM details WHERE seq = ?", [seq]).fetchone()[0])


def _keeping_both(stored: str, old: str, new: str) -> str:
    """If someone else has changed the note since it read `old`, what is new goes below theirs."""
    if stored == old or new.startswith(stored):
        return new
    added = new.removeprefix(old).lstrip()
    # A request whose answer was lost is sent again.
    if not added or stored.endswith(f"\n\n{added}"):
        return stored
    if len(both := f"{stored}\n\n{added}") > LONGEST_NOTE:
        raise UserError(f"note: it was changed elsewhere, and both texts together pass {LONGEST_NOTE:,} characters")
    return both


def _write_note(db: Database, seq: int, note: str) -> None:
    old = _note(db, seq)
    if note == old:
        return
    search.unindex(db, seq)
    update_row(db, "details", seq, {"note": note})
    update_row(db, "turns", seq, {"noted": bool(note), "changed": count_change(db)})
    search.index(db, seq)
    if old not in note:
        count_erasure(db)
