"""Joins requests into turns and conversations: from memory first, and from the database after a restart."""

import asyncio
import logging
import sqlite3
from collections import OrderedDict
from dataclasses import replace
from typing import NamedTuple

from proxy.conversation.fingerprints import History
from proxy.records import Turn
from proxy.store.pool import Readers
from proxy.store.read.turns import Link, find_links, load_turn

log = logging.getLogger(__name__)
_MOST_LINKS = 20_000
_MOST_WAITING = 64
_LOOKUP_S = 0.25


class Place(NamedTuple):
    """The turn that a request continues, or else the conversation that it belongs to, if either is known."""

    turn: Turn | None = None
    conversation: str = ""


class _Waiting(NamedTuple):
    turn: Turn
    fingerprints: list[int]


class Identity:
    def __init__(self, readers: Readers) -> None:
        self._readers = readers
        self._links: OrderedDict[int, Link] = OrderedDict()
        self._waiting: OrderedDict[str, _Waiting] = OrderedDict()
        # The last round of each turn that has been taken up. The database may lag behind this.
        self._claimed: OrderedDict[str, int] = OrderedDict()

    async def place(self, history: History, conversation: str) -> Place:
        calls = history.of_open_calls()
        for fingerprint in calls:
            for turn, fingerprints in reversed(self._waiting.values()):
                if fingerprint in fingerprints and conversation in ("", turn.conversation) and self.claim(turn):
                    return Place(turn)
            if fingerprint in self._links:
                break  # this round is known, so a weaker fingerprint could only find another turn's
        fingerprints = calls + ([] if conversation else history.of_earlier_replies())
        if not fingerprints:
            return Place()
        if not calls and (link := self._links.get(fingerprints[0])):
            return Place(conversation=link.conversation)
        links: dict[int, Link] = {}
        try:
            async with asyncio.timeout(_LOOKUP_S):
                links = await self._readers.run(find_links, fingerprints)
                if link := next(filter(None, map(links.get, calls)), None):
                    stored = await self._readers.run(load_turn, link.turn_id, context=False)
                    if stored and self._awaits(stored, link, conversation) and self.claim(stored):
                        return Place(stored)
        except (TimeoutError, sqlite3.Error) as error:
            log.warning("The database could not say which conversation a request continues: %r", error)
        link = next(
            filter(None, (self._links.get(fingerprint) or links.get(fingerprint) for fingerprint in fingerprints)), None
        )
        return Place(conversation=link.conversation if link else "")

    def claim(self, turn: Turn) -> bool:
        """A waiting round is taken up once, so a tool result that is sent again starts a sibling turn."""
        if self._claimed.get(turn.id, 0) >= len(turn.rounds):
            return False
        self._waiting.pop(turn.id, None)
        self._claimed[turn.id] = len(turn.rounds)
        self._claimed.move_to_end(turn.id)
        if len(self._claimed) > _MOST_LINKS:
            self._claimed.popitem(last=False)
        return True

    def remember(self, turn: Turn, fingerprints: list[int]) -> None:
        for fingerprint in fingerprints:
            self._links[fingerprint] = Link(turn.id, turn.conversation, len(turn.rounds) - 1)
            self._links.move_to_end(fingerprint)
        while len(self._links) > _MOST_LINKS:
            self._links.popitem(last=False)
        if turn.status == "awaiting_tools":
            # A copy, because the writer's thread may still be reading the turn.
            rounds = [replace(round_, context=None) for round_ in turn.rounds]
            self._waiting[turn.id] = _Waiting(replace(turn, rounds=rounds), fingerprints)
            if len(self._waiting) > _MOST_WAITING:
                self._waiting.popitem(last=False)

    @staticmethod
    def _awaits(turn: Turn, link: Link, conversation: str) -> bool:
        last_round = link.number == len(turn.rounds) - 1
        return turn.status == "awaiting_tools" and last_round and conversation in ("", turn.conversation)
