"""What the model saw. Each message is stored once, so a long conversation grows linearly."""

from collections.abc import Sequence
from threading import Lock
from typing import Any, NamedTuple

import orjson
from cachetools import LRUCache
from sqlite_utils import Database

from proxy.hashing import hash_bytes, hash_of
from proxy.records import Context
from proxy.wire.redact import scrub

# Every request repeats the history. A block of messages that was saved lately is known by one hash, without scrubbing.
_BLOCK = 16
_block_ends = LRUCache[object, int | None](4096)
_block_ends_lock = Lock()


class ContextKeys(NamedTuple):
    """The system prompt stays outside the chain, because some clients change it with every request."""

    system: int | None = None
    tools: int | None = None
    history: int | None = None


def save_context(db: Database, context: Context | None) -> ContextKeys:
    if context is None:
        return ContextKeys()
    head = None
    for start in range(0, len(context.messages), _BLOCK):
        head = _save_block(db, head, context.messages[start : start + _BLOCK])
    system = None if context.system is None else _save_messages(db, [context.system])[0]
    return ContextKeys(system, _save_messages(db, [context.tools])[0], head)


class ContextLoader:
    """Reads each message once, so the contexts that it gives share their messages."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._messages: dict[int | None, Any] = {None: None}
        # For each link met so far, a list that starts with its history, and the length of that history.
        self._histories: dict[int | None, tuple[list[Any], int]] = {None: ([], 0)}

    def load(self, keys: ContextKeys) -> Context | None:
        if keys.tools is None:
            return None
        link, unread = keys.history, []
        while link not in self._histories:
            parent, message = self._db.execute("SELECT parent, message FROM history WHERE hash = ?", [link]).fetchone()
            unread.append((link, message))
            link = parent
        known, length = self._histories[link]
        messages = known[:length]
        for link, message in reversed(unread):
            messages.append(self._message(message))
            self._histories[link] = messages, len(messages)
        return Context(self._message(keys.system), messages, self._message(keys.tools))

    def _message(self, key: int | None) -> Any:
        if key not in self._messages:
            (body,) = self._db.execute("SELECT body FROM messages WHERE hash = ?", [key]).fetchone()
            self._messages[key] = orjson.loads(body)
        return self._messages[key]


def release_context(db: Database, keys: ContextKeys) -> None:
    """After a round is deleted, deletes whatever only that round used."""
    messages = {keys.system, keys.tools}
    link = keys.history
    while link is not None:
        row = db.execute(
            """DELETE FROM history WHERE hash = :link
               AND NOT EXISTS (SELECT 1 FROM history WHERE parent = :link)
               AND NOT EXISTS (SELECT 1 FROM rounds WHERE history = :link)
               RETURNING parent, message""",
            {"link": link},
        ).fetchall()
        link, message = row[0] if row else (None, None)
        messages.add(message)
    for message in messages - {None}:
        db.execute(
            """DELETE FROM messages WHERE hash = :hash
               AND NOT EXISTS (SELECT 1 FROM history WHERE message = :hash)
               AND NOT EXISTS (SELECT 1 FROM rounds WHERE system = :hash)
               AND NOT EXISTS (SELECT 1 FROM rounds WHERE tools = :hash)""",
            {"hash": message},
        )


def _save_block(db: Database, head: int | None, messages: list[Any]) -> int | None:
    """Chains messages on to `head`, and gives the last link."""
    try:
        key = head, hash(orjson.dumps(messages))
    except orjson.JSONEncodeError:  # nested too deeply, until it is scrubbed
        key = None
    with _block_ends_lock:
        end = _block_ends.get(key)
    # It may have been deleted since. If it is there, so is everything before it.
    if db.execute("SELECT 1 FROM history WHERE hash = ?", [end]).fetchone():
        return end
    links = []
    for message_hash in _save_messages(db, messages):
        parent, head = head, hash_of(head, message_hash)
        links.append((head, parent, message_hash))
    _insert(db, "history", links)
    if key:
        with _block_ends_lock:
            _block_ends[key] = head
    return head


def _save_messages(db: Database, messages: list[Any]) -> list[int]:
    rows = [(hash_bytes(body), body.decode()) for body in (orjson.dumps(scrub(message)) for message in messages)]
    _insert(db, "messages", rows)
    return [key for key, _ in rows]


def _insert(db: Database, table: str, rows: Sequence[Sequence[object]]) -> None:
    """One statement for all, because after each this thread has to wait for its turn in the interpreter."""
    marks = ",".join([f"({','.join('?' * len(rows[0]))})"] * len(rows))
    db.execute(f"INSERT OR IGNORE INTO {table} VALUES {marks}", [value for row in rows for value in row])
