"""Hashes of what was deleted or said off the record, by which it is kept out when a client sends it again.

They are in the database because another process may do the deleting, and a chat outlasts a restart.
The caller holds the transaction.
"""

import time
from collections.abc import Iterable
from datetime import datetime

from sqlite_utils import Database

from proxy.hashing import hash_of
from proxy.limits import LONGEST_QUESTION
from proxy.store.quoting import quotable_lines
from proxy.wire.redact import scrub_text

_MOST = 300_000
# Any chat may have a shorter reply, such as "Yes."
_DISTINCT_REPLY = 12
EVERYTHING = hash_of("everything")


def of_turn(turn_id: str) -> int:
    return hash_of("turn", turn_id)


def of_conversation(name: str) -> int:
    return hash_of("conversation", name)


def of_question(agent: str, text: str) -> int:
    return hash_of("question", agent, "".join(scrub_text(text)[:LONGEST_QUESTION].split()))


def of_opening(agent: str, text: str) -> int:
    """For the first question of a conversation, which may be being answered again."""
    return hash_of("opening", of_question(agent, text))


def of_lines(agent: str, lines: Iterable[str]) -> list[int]:
    return [hash_of("line", agent, line) for line in lines]


def of_quotations(agent: str, question: str) -> list[int]:
    lines = quotable_lines(question)
    return of_lines(agent, lines[:1] + lines[-1:])


def of_reply(agent: str, text: str) -> list[int]:
    longest = max(reversed(quotable_lines(text)), key=len, default="")
    return of_lines(agent, [longest] if len(longest) >= _DISTINCT_REPLY else [])


def of_said(agent: str, text: str, is_raw: bool) -> list[int]:
    if is_raw:  # it holds the whole chat, and what was just said is at its end
        return of_lines(agent, quotable_lines(text)[-2:])
    return [of_question(agent, text), *of_quotations(agent, text)]


def keep_out(db: Database, hashes: Iterable[int]) -> None:
    now = time.time()
    db.conn.executemany("INSERT OR REPLACE INTO unrecorded (hash, at) VALUES (?, ?)", ((each, now) for each in hashes))
    db.execute("DELETE FROM unrecorded WHERE number <= (SELECT max(number) FROM unrecorded) - ?", [_MOST])


def let_in(db: Database, hashes: Iterable[int]) -> None:
    db.conn.executemany("DELETE FROM unrecorded WHERE hash = ?", ((each,) for each in hashes))


def keeps_any_out(db: Database) -> bool:
    return bool(db.execute("SELECT 1 FROM unrecorded LIMIT 1").fetchall())


def is_kept_out(db: Database, *hashes: int) -> bool:
    return any(db.execute("SELECT 1 FROM unrecorded WHERE hash = ?", [each]).fetchall() for each in hashes)


def was_deleted_since(db: Database, moment: datetime, *hashes: int) -> bool:
    # A time still to come means that the clock was set back, which must not cost every turn until then.
    query, span = "SELECT 1 FROM unrecorded WHERE hash = ? AND at BETWEEN ? AND ?", (moment.timestamp(), time.time())
    return any(db.execute(query, [each, *span]).fetchall() for each in hashes)
