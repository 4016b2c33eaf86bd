"""How the layers above hear what the proxy does, without the proxy calling up."""

import logging
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from proxy.records import Flag, Turn
from proxy.upstream.discovery import Server

log = logging.getLogger(__name__)
Event = TypeVar("Event")


@dataclass(frozen=True)
class TurnEnded:
    """Published once for a turn, however many rounds it took."""

    turn: Turn


@dataclass(frozen=True)
class Warned:
    """A client's turn, which may still be running, has warnings of a kind that it did not have before."""

    turn: Turn
    flags: list[Flag]


@dataclass(frozen=True)
class ServerChanged:
    url: str
    server: Server | None


class EventBus:
    def __init__(self) -> None:
        self._listeners: defaultdict[type, list[Callable[[Any], None]]] = defaultdict(list)

    def subscribe(self, kind: type[Event], listener: Callable[[Event], None]) -> None:
        """Listeners run on the event loop, and must not block."""
        self._listeners[kind].append(listener)

    def publish(self, event: object) -> None:
        for listener in self._listeners[type(event)]:
            try:
                listener(event)
            except Exception:
                log.exception("A listener for %s failed.", type(event).__name__)
