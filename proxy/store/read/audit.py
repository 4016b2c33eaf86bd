"""Each conversation's traces, and what became of the turns that had none."""

from dataclasses import dataclass
from typing import Literal

from sqlite_utils import Database

from proxy.records import Status
from proxy.store.read.filters import TurnFilter

# A rejected turn is settled only if its client got an approved replacement.
_STANDS_REJECTED = """t.receipt = 'rejected' AND NOT EXISTS (
    SELECT 1 FROM turns c WHERE c.parent_id = t.id AND c.origin = 'replacement' AND c.receipt = 'approved')"""
_COUNTED = (
    "t.thinking_chars",
    "t.receipt = 'pending'",
    f"t.receipt = 'tainted' OR {_STANDS_REJECTED}",
    _STANDS_REJECTED,
    "t.receipt IS NULL AND t.thinking_chars IS NULL AND t.status = 'complete'",
)


@dataclass
class Audited:
    """`status` is that of the latest turn. `unchecked` turns had no reasoning while receipts were off."""

    agent: str
    conversation: str
    status: Status
    last_at: str
    turns: int
    traces: int
    pending: int
    tainted: int
    rejected: int
    unchecked: int
    verdict: Literal["accepted", "unchecked", "tainted", "pending"] = "accepted"

    def __post_init__(self) -> None:
        if self.pending:
            self.verdict = "pending"
        elif self.tainted:
            self.verdict = "tainted"
        elif self.unchecked:
            self.verdict = "unchecked"


def audit(db: Database, wanted: TurnFilter) -> list[Audited]:
    sql, values, _ = wanted.select()
    counts = ", ".join(f"count(*) FILTER (WHERE {condition})" for condition in _COUNTED)
    # Beside max(), SQLite takes the plain columns from the row that has the maximum.
    query = f"""SELECT max(t.seq) AS latest, t.agent, t.conversation, t.status, t.started_at, count(*), {counts}
                {sql} GROUP BY t.agent, t.conversation ORDER BY t.agent, latest"""
    return [Audited(*row[1:]) for row in db.execute(query, values)]
