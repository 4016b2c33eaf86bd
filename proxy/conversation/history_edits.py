"""What the model is shown in place of replies that we changed.

A change to a reply holds no text. It names stretches of the reply that the client sends back, counted in visible
characters, because clients trim white space. Text that the client never saw is kept as long as the turn it was for.
"""

import re
from contextlib import suppress
from typing import NamedTuple

import orjson
from cachetools import FIFOCache
from sqlite_utils import Database

from proxy.wire.dialects.editor import Rewrite
from proxy.wire.redact import scrub_text
from proxy.wire.think_tags import Span, TagPairs, split_thinking, without_thinking

MOST_EDITS = 20_000
# In characters. Each edit is charged its text, and a little more for itself.
_ROOM, _OVERHEAD = 8_000_000, 200
_VISIBLE = re.compile(r"\S")


class Edit(NamedTuple):
    """`keep` is the model's own part of the reply. `unsourced` are details within that part, to remind it of.

    `added` is text that the client does not hold.
    """

    keep: Span | None = None
    unsourced: tuple[Span, ...] = ()
    added: str = ""


def as_fingerprinted(text: str) -> str:
    """What survives a client's trimming and our scrubbing. Stored fingerprints depend on it."""
    return "".join(scrub_text(text).split())


def visible(text: str) -> int:
    return len("".join(text.split()))


def offsets(text: str, span: Span) -> Span:
    """Where a stretch of visible characters lies."""
    positions = [match.start() for match in _VISIBLE.finditer(text)][slice(*span)]
    return (positions[0], positions[-1] + 1) if positions else (0, 0)


def own_part(text: str, keep: Span, tags: TagPairs) -> Rewrite:
    answer = without_thinking(text, tags)
    start, end = offsets(answer, keep)
    if keep[0]:
        return Rewrite(answer[start:end], drops_thinking=True)
    # The model's own bytes are kept as they were, thinking too, or the prompt cache would be lost.
    return Rewrite(text[: split_thinking(text, tags).answer[0][0]] + answer[:end])


class Edits:
    def __init__(self) -> None:
        self._by_fingerprint = FIFOCache[int, Edit](_ROOM, lambda edit: _OVERHEAD + len(edit.added))
        self._successors = FIFOCache[int, str](MOST_EDITS)
        # Whether any `added` text has been a JSON list of calls, which are costly to look for, and not a note.
        self.has_steps = False

    def __len__(self) -> int:
        return len(self._by_fingerprint)

    @property
    def has_text(self) -> bool:
        return self._by_fingerprint.currsize > _OVERHEAD * len(self)

    def get(self, fingerprint: int) -> Edit:
        return self._by_fingerprint.get(fingerprint, Edit())

    def add(self, fingerprint: int, edit: Edit) -> None:
        self.has_steps |= edit.added.startswith("[{")
        with suppress(ValueError):  # it is larger than all the room
            self._by_fingerprint[fingerprint] = edit

    def successor(self, fingerprint: int) -> str | None:
        """Where the server keeps the history: its id for the sub-request that took a reply's place."""
        return self._successors.get(fingerprint)

    def add_successor(self, fingerprint: int, reply_id: str) -> None:
        self._successors[fingerprint] = reply_id

    def load(self, db: Database) -> None:
        query = "SELECT anchor, keep, unsourced, added FROM edits ORDER BY number"
        for fingerprint, keep, unsourced, added in db.execute(query):
            kept, spans = orjson.loads(keep), tuple((a, b) for a, b in orjson.loads(unsourced))
            self.add(fingerprint, Edit(kept and (kept[0], kept[1]), spans, added))


def save_edit(db: Database, fingerprint: int, edit: Edit, turn_id: str) -> None:
    row = [
        fingerprint,
        orjson.dumps(edit.keep).decode(),
        orjson.dumps(edit.unsourced).decode(),
        edit.added,
        turn_id if edit.added else None,
    ]
    query = "INSERT OR REPLACE INTO edits (anchor, keep, unsourced, added, turn_id) VALUES (?, ?, ?, ?, ?)"
    number = db.execute(query, row).lastrowid
    db.execute("DELETE FROM edits WHERE number <= ?", [(number or 0) - MOST_EDITS])
