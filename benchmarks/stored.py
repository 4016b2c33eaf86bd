"""Reads what a benchmark left in thinktap's database."""

from collections import Counter
from pathlib import Path

from benchmarks.report import BrokenRunError
from proxy.store.database import opened
from proxy.store.read.filters import TurnFilter
from proxy.store.read.turns import each_turn


def check_recorded(database: Path, replies: Counter[int]) -> None:
    """Each reply, counted by its length, must be a complete turn with that many measured tokens and their runners-up.

    A proxy that drops its record would otherwise look fast.
    """
    with opened(database) as db:
        stored = Counter(
            sum(token.logprob is not None and bool(token.alternatives) for run in turn.rounds for token in run.tokens)
            for turn in each_turn(db, TurnFilter(), context=False)
            if turn.status == "complete"
        )
    if stored != replies:
        missing, unexpected = dict(replies - stored), dict(stored - replies)
        raise BrokenRunError(
            f"thinktap did not store what it relayed. Turns by token count: missing {missing}, unexpected {unexpected}"
        )


def token_bytes(database: Path) -> int:
    with opened(database) as db:
        return int(db.execute("SELECT total(length(tokens)) FROM rounds").fetchone()[0])


def checkpointed_bytes(database: Path) -> int:
    with opened(database) as db:
        if db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            raise BrokenRunError("the database was too busy for a checkpoint")
    return database.stat().st_size
