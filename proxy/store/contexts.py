"""What the model saw. Each message is stored once, so a long conversation grows linearly."""

from typing import Any, NamedTuple

import orjson
from sqlite_utils import Database

from proxy.hashing import hash_bytes, hash_of
from proxy.records import Context
from proxy.wire.redact import scrub


class ContextKeys(NamedTuple):
    """The system prompt stays outside the chain, because some clients change it with every request."""

    system: int | None = None
    tools: int | None = None
    history: int | None = None


def save_context(db: Database, context: Context | None) -> ContextKeys:
    if context is None:
        return ContextKeys()
    links = []
    head: int | None = None
    for message in context.messages:
        body = orjson.dumps(scrub(message))
        parent, message_hash = head, hash_bytes(body)
        head = hash_of(parent, message_hash)
        links.append((head, parent, message_hash, body))
    for link, parent, message_hash, body in reversed(links):
        if not db.execute("INSERT OR IGNORE INTO history VALUES (?, ?, ?)", [link, parent, message_hash]).rowcount:
            break  # everything before a known link is known too
        _save_message(db, body)
    system = None if context.system is None else _save_message(db, orjson.dumps(scrub(context.system)))
    return ContextKeys(system, _save_message(db, orjson.dumps(scrub(context.tools))), head)


def load_context(db: Database, keys: ContextKeys) -> Context | None:
    if keys.tools is None:
        return None
    chain = db.execute(
        """WITH RECURSIVE chain(parent, message, depth) AS (
             SELECT parent, message, 0 FROM history WHERE hash = ?
             UNION ALL
             SELECT history.parent, history.message, depth + 1 FROM chain JOIN history ON hash = chain.parent)
           SELECT body FROM chain JOIN messages ON hash = message ORDER BY depth DESC""",
        [keys.history],
    )
    messages = [orjson.loads(body) for (body,) in chain]
    return Context(_load_message(db, keys.system), messages, _load_message(db, keys.tools))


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


def _save_message(db: Database, body: bytes) -> int:
    key = hash_bytes(body)
    db.execute("INSERT OR IGNORE INTO messages VALUES (?, ?)", [key, body.decode()])
    return key


def _load_message(db: Database, key: int | None) -> Any:
    row = db.execute("SELECT body FROM messages WHERE hash = ?", [key]).fetchone()
    return orjson.loads(row[0]) if row else None
