"""Joins requests into turns and conversations: from memory first, and from the database after a restart."""

import asyncio
import logging
import sqlite3
from dataclasses import replace
from typing import NamedTuple

from cachetools import FIFOCache

from proxy.conversation.fingerprints import History
from proxy.records import Turn
from proxy.store.pool import Readers
from proxy.store.read.turns import Link, find_links, load_turn

log = logging.getLogger(__name__)
_MOST_LINKS = 20_000
_MOST_WAITING = 64
_LOOKUP_S = 0.25
# Reading a long tool loop back takes a while, once after a restart. Without it the turn would be split.
_LOAD_S = 5


class _Waiting(NamedTuple):
    turn: Turn
    fingerprints: list[int]


class Place(NamedTuple):
    """The turn that a request continues, or else the conversation that it belongs to, if either is known."""

    turn: Turn | None = None
    conversation: str = ""


class Matcher:
    def __init__(self, readers: Readers) -> None:
        self._readers = readers
        self._links = FIFOCache[int, Link](_MOST_LINKS)
        self._waiting = FIFOCache[str, _Waiting](_MOST_WAITING)
        # The last round of each turn that has been taken up. The database may lag behind this.
        self._claimed = FIFOCache[str, int](_MOST_LINKS)

    async def place(self, history: History, conversation: str) -> Place:
        """A turn that it gives is claimed. It has to be continued, or else given to `release`."""
        calls, may_reopen = history.of_open_calls(), bool(history.written_result)
        for fingerprint in calls:
            for turn, fingerprints in reversed([*self._waiting.values()]):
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
            # A tool result may have to wait while another client's loop is read back.
            links = await asyncio.wait_for(self._readers.run(find_links, fingerprints), _LOAD_S if calls else _LOOKUP_S)
            if (link := next(filter(None, map(links.get, calls)), None)) and self._is_free(link):
                stored = await asyncio.wait_for(self._readers.run(load_turn, link.turn_id, context=False), _LOAD_S)
                if stored and self._awaits(stored, link, conversation, may_reopen) and self.claim(stored):
                    return Place(stored)
        except (TimeoutError, sqlite3.Error) as error:
            log.warning("The database could not say which conversation a request continues: %r", error)
        link = next(filter(None, (self._links.get(each) or links.get(each) for each in fingerprints)), None)
        return Place(conversation=link.conversation if link else "")

    def claim(self, turn: Turn) -> bool:
        """A waiting round is taken up once, so a tool result that is sent again starts a sibling turn."""
        if self._claimed.get(turn.id, 0) >= len(turn.rounds):
            return False
        self._claimed[turn.id] = len(turn.rounds)
        return True

    def release(self, turn: Turn) -> None:
        """For a turn that was claimed, and then not sent to the server after all."""
        self._claimed[turn.id] = len(turn.rounds) - 1

    def remember(self, turn: Turn, fingerprints: list[int], may_reopen: bool = False) -> None:
        """`may_reopen` is for a client such as aider, which may come back about a reply that ended the turn."""
        self._links.update(dict.fromkeys(fingerprints, Link(turn.id, turn.conversation, len(turn.rounds) - 1)))
        self._waiting.pop(turn.id, None)
        if _is_open(turn, may_reopen):
            # A copy, because the writer's thread may still be reading the turn.
            self._waiting[turn.id] = _Waiting(without_context(turn), fingerprints)

    def _is_free(self, link: Link) -> bool:
        return self._claimed.get(link.turn_id, 0) <= link.number

    @staticmethod
    def _awaits(turn: Turn, link: Link, conversation: str, may_reopen: bool) -> bool:
        last_round = link.number == len(turn.rounds) - 1
        return _is_open(turn, may_reopen) and last_round and conversation in ("", turn.conversation)


def _is_open(turn: Turn, may_reopen: bool) -> bool:
    return turn.status == "awaiting_tools" or (may_reopen and turn.status == "complete" and turn.kind == "agent")


def without_context(turn: Turn) -> Turn:
    """A copy that is light enough to be kept in memory. Its last round is a copy too."""
    last = turn.rounds[-1:]
    rounds = [replace(round_, context=None) if round_.context else round_ for round_ in turn.rounds[:-1]]
    return replace(turn, rounds=[*rounds, *(replace(round_, context=None) for round_ in last)])
