"""Stores what a format found: new turns, and turns that have grown."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from sqlite_utils import Database

from proxy.analysis.case import Case, Missing
from proxy.analysis.review import review
from proxy.config.schema import Config
from proxy.records import Round, Turn, joined_answer
from proxy.store import search
from proxy.store.database import transaction
from proxy.store.read.turns import load_turn
from proxy.store.write.lineage import adopt, find_parent, lineage_fingerprints
from proxy.store.write.turns import known_seq, save_review, save_turn, seq_of
from proxy.transfer.source import Found
from proxy.wire.dialects.base import Message
from proxy.wire.redact import scrub_round, scrub_text

# Short transactions, so that a running proxy gets its turn at the lock.
_BATCH = 50


@dataclass
class Imported:
    added: int = 0
    known: int = 0
    failed: int = 0
    # Those of the known turns that had grown.
    updated: int = 0


class Storer:
    """`on_failure` is called while the error of a review's step is handled."""

    def __init__(self, db: Database, config: Config, reviewing: bool, on_failure: Callable[[str], None]) -> None:
        self._db, self._config, self._reviewing, self._on_failure = db, config, reviewing, on_failure
        self.result = Imported()

    def is_stored_in(self, path: Path) -> bool:
        return path.samefile(self._db.execute("PRAGMA database_list").fetchone()[2])

    def store(self, turns: Iterator[Found]) -> None:
        while batch := list(islice(turns, _BATCH)):
            fresh = [found for found in batch if seq_of(self._db, found.turn.id) is None]
            with transaction(self._db):
                added = {id(found): turn for found in fresh if (turn := self._add(found))}
                # Together, because other writes between them make SQLite start a new piece of the index each time.
                for each in added.values():
                    search.index(self._db, known_seq(self._db, each.id))
            for found in batch:
                # Review runs outside the lock, and while the tools' results are still at hand.
                if turn := added.get(id(found)) or self._update(found):
                    self._review(found, turn)

    def _add(self, found: Found) -> Turn | None:
        db, turn = self._db, found.turn if found.verbatim else self._as_stored(found.turn)
        if seq_of(db, turn.id) is not None:
            return None
        turn.parent_id = turn.parent_id or find_parent(db, turn, found.spawned_as)
        save_turn(db, turn, lineage_fingerprints(found.spawned, found.spawned_as), index=False)
        adopt(db, turn.id, found.spawned)
        self.result.added += 1
        return turn

    def _update(self, found: Found) -> Turn | None:
        """Returns the turn as it is stored now, unless that is a fuller version than the one found."""
        self.result.known += 1
        if found.verbatim or not (stored := load_turn(self._db, found.turn.id, context=False)):
            return None
        turn = self._as_stored(found.turn)
        if _extent(turn) <= _extent(stored):
            return stored if _extent(turn) == _extent(stored) else None
        # Dismissals are carried over from the stored flags, so those stay until the next review.
        turn = replace(turn, flags=stored.flags or turn.flags, meta=stored.meta | turn.meta)
        turn = replace(turn, conversation=stored.conversation, label=stored.label)
        with transaction(self._db):
            # Meanwhile the turn may have found its parent, or been deleted.
            for (parent_id,) in self._db.execute("SELECT parent_id FROM turns WHERE id = ?", [turn.id]).fetchall():
                fingerprints = lineage_fingerprints(found.spawned, found.spawned_as)
                save_turn(self._db, replace(turn, parent_id=parent_id), fingerprints, rewrite=True)
            adopt(self._db, turn.id, found.spawned)
        self.result.updated += 1
        return turn

    def _review(self, found: Found, turn: Turn) -> None:
        if not self._reviewing or found.verbatim or turn.reviewed or not turn.is_reviewable:
            return
        if not (config := self._config.for_agent(turn.agent)).review.enabled:
            return
        results = [call.result for round_ in found.turn.rounds for call in round_.tool_calls]
        messages = [*(found.seen or [Message("user", turn.user_text)]), *(Message("tool", r) for r in results if r)]
        missing: list[Missing] = ["request", "sources"] if found.seen is None or turn.shortened else ["request"]
        review(Case(turn, config, messages, missing=frozenset(missing)), self._on_failure)
        with transaction(self._db):
            save_review(self._db, turn)

    def _as_stored(self, turn: Turn) -> Turn:
        """A copy, because review needs the results, and the reader may go on adding to the turn."""
        keep = self._config.for_agent(turn.agent).thoughts.keep_tool_results
        for round_ in turn.rounds:
            scrub_round(round_)
        return replace(
            turn,
            rounds=[_with_results(round_, keep) if round_.tool_calls else round_ for round_ in turn.rounds],
            user_text=scrub_text(turn.user_text),
            answer=joined_answer(turn.rounds),
            conversation=turn.conversation or turn.id,
            origin="import",
        )


def _with_results(round_: Round, keep: bool) -> Round:
    calls = [replace(c, result=c.result and scrub_text(c.result) if keep else None) for c in round_.tool_calls]
    return replace(round_, tool_calls=calls)


def _extent(turn: Turn) -> tuple[int, ...]:
    """Orders the versions of a turn, so that an older or shortened copy never replaces a fuller one."""
    calls = [call for round_ in turn.rounds for call in round_.tool_calls]
    return (
        len(turn.rounds),
        len(calls),
        sum(len(r.reasoning) + len(r.answer) for r in turn.rounds) + sum(len(call.arguments) for call in calls),
        sum(len(round_.tokens) for round_ in turn.rounds),
        ("awaiting_tools", "complete", "error", "interrupted", "cancelled").index(turn.status),
        sum(call.result is not None for call in calls),
        sum(call.error is not None for call in calls),
        not turn.shortened,
        # An earlier release took a notification for the question.
        "prompted_by" in turn.meta,
        len(turn.user_text),
    )
