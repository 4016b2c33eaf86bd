"""Reads a conversation's turns."""

from sqlite_utils import Database

from proxy.records import Turn
from proxy.store.read.feed import latest_turns
from proxy.store.read.filters import TurnFilter


def conversation_turns(db: Database, name: str, agent: str | None = None) -> list[Turn]:
    """Oldest first, without tokens and contexts, and without background requests or thinktap's own."""
    return latest_turns(db, TurnFilter(conversation=name, agent=agent), -1) if name.strip() else []
