"""What the model is shown in place of replies that we changed.

An edit holds no text. It names stretches of the reply that the client sends back, counted in visible characters,
because clients trim white space.
"""

from collections import OrderedDict
from typing import NamedTuple

import orjson
from sqlite_utils import Database

from proxy.wire.think_tags import Span

MOST_EDITS = 20_000


class Edit(NamedTuple):
    """`keep` is the model's own part of the reply. `unsourced` are details within that part, to remind it of."""

    keep: Span | None = None
    unsourced: tuple[Span, ...] = ()


class Edits:
    def __init__(self) -> None:
        self._by_anchor: OrderedDict[int, Edit] = OrderedDict()
        self._successors: OrderedDict[int, str] = OrderedDict()

    def __len__(self) -> int:
        return len(self._by_anchor)

    def get(self, anchor: int) -> Edit:
        return self._by_anchor.get(anchor, Edit())

    def add(self, anchor: int, edit: Edit) -> None:
        self._by_anchor[anchor] = edit
        self._by_anchor.move_to_end(anchor)
        if len(self._by_anchor) > MOST_EDITS:
            self._by_anchor.popitem(last=False)

    def successor(self, anchor: int) -> str | None:
        """Where the server keeps the history: its id for the look that took a reply's place."""
        return self._successors.get(anchor)

    def add_successor(self, anchor: int, reply_id: str) -> None:
        self._successors[anchor] = reply_id
        if len(self._successors) > MOST_EDITS:
            self._successors.popitem(last=False)

    def load(self, db: Database) -> None:
        for anchor, keep, unsourced in db.execute("SELECT anchor, keep, unsourced FROM edits ORDER BY number"):
            kept = orjson.loads(keep)
            self.add(anchor, Edit(kept and (kept[0], kept[1]), tuple((a, b) for a, b in orjson.loads(unsourced))))


def save_edit(db: Database, anchor: int, edit: Edit) -> None:
    row = [anchor, orjson.dumps(edit.keep).decode(), orjson.dumps(edit.unsourced).decode()]
    number = db.execute("INSERT OR REPLACE INTO edits (anchor, keep, unsourced) VALUES (?, ?, ?)", row).lastrowid
    db.execute("DELETE FROM edits WHERE number <= ?", [(number or 0) - MOST_EDITS])
