"""Reads a conversation's turns."""

from sqlite_utils import Database

from proxy.records import Turn
from proxy.store.read.feed import latest_turns
from proxy.store.read.filters import TurnFilter


def conversation_turns(db: Database, name: str, agent: str | None = None) -> list[Turn]:
    """Oldest first, without tokens and contexts, and without background requests or thinktap's own."""
    return latest_turns(db, TurnFilter(conversation=name, agent=agent), -1) if name.strip() else []


def conversation_size(db: Database, name: str, up_to: str) -> tuple[int, int]:
    """How many of its turns come no later than the turn `up_to`, and how many it has."""
    sql, values, _ = TurnFilter(conversation=name).select()
    query = f"SELECT total(t.seq <= (SELECT seq FROM turns WHERE id = ?)), count(*) {sql}"
    place, size = db.execute(query, [up_to, *values]).fetchone()
    return (int(place), size) if name else (1, 1)
