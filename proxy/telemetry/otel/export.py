"""Hands ended turns to a thread that sends them, so that a collector cannot hold up a reply."""

import asyncio
import logging
import threading
from collections import deque
from dataclasses import dataclass, replace

from prometheus_client import Counter

from proxy.config.schema import OtelConfig
from proxy.events import TurnEnded
from proxy.records import Turn
from proxy.runtime import Runtime

log = logging.getLogger(__name__)
MOST_WAITING_TURNS = 1000
MOST_WAITING_CHARACTERS = 16_000_000
_BATCH_TURNS = 100
_BATCH_CHARACTERS = 500_000
_SHUTDOWN_S = 2


@dataclass(slots=True)
class _Waiting:
    turn: Turn
    config: OtelConfig
    characters: int


class TraceExport:
    def __init__(self, runtime: Runtime) -> None:
        self._config_file = runtime.config_file
        self._outcomes = Counter(
            "thinktap_exported_turns", "Turns for otel.endpoint.", ["outcome"], registry=runtime.metrics.registry
        )
        self._waiting: deque[_Waiting] = deque()
        self._characters = 0
        self._closing = False
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None
        runtime.bus.subscribe(TurnEnded, self._hand_off)
        if self._config_file.current().otel.endpoint:
            self._start()

    async def aclose(self) -> None:
        if self._thread:
            with self._changed:
                self._closing = True
                self._changed.notify()
            await asyncio.to_thread(self._thread.join, _SHUTDOWN_S)
            with self._changed:
                self._waiting.clear()

    def _start(self) -> None:
        for outcome in ("sent", "failed", "overflow"):
            self._outcomes.labels(outcome)
        # A daemon, because a request to a hanging collector cannot be cancelled.
        self._thread = threading.Thread(target=self._work, name="otel", daemon=True)
        self._thread.start()

    def _hand_off(self, event: TurnEnded) -> None:
        config = self._config_file.current().otel
        if not config.endpoint:
            return
        if not self._thread:
            self._start()
        # Tokens and context are the bulk of a turn, and are not sent.
        turn = replace(event.turn, rounds=[replace(round_, tokens=[], context=None) for round_ in event.turn.rounds])
        waiting = _Waiting(turn, config, _characters(turn))
        with self._changed:
            if len(self._waiting) >= MOST_WAITING_TURNS or self._characters >= MOST_WAITING_CHARACTERS:
                self._outcomes.labels("overflow").inc()
                return
            self._waiting.append(waiting)
            self._characters += waiting.characters
            self._changed.notify()

    def _work(self) -> None:
        try:
            from proxy.telemetry.otel.sender import Sender
        except ImportError as error:
            log.warning(
                "otel.endpoint is set, but no traces are sent: %s. "
                "Install thinktap with its otel extra (pipx install --force '.[otel]') and restart it.",
                error,
            )
            while batch := self._next_batch():
                self._outcomes.labels("failed").inc(len(batch))
            return
        with Sender() as sender:
            while batch := self._next_batch():
                sent = sender.send([waiting.turn for waiting in batch], batch[0].config)
                self._outcomes.labels("sent" if sent else "failed").inc(len(batch))

    def _next_batch(self) -> list[_Waiting]:
        """Turns that ended under the same settings. Empty only once it is closing and nothing waits."""
        batch: list[_Waiting] = []
        characters = 0
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closing)
            while self._waiting and len(batch) < _BATCH_TURNS and characters < _BATCH_CHARACTERS:
                if batch and self._waiting[0].config != batch[0].config:
                    break
                batch.append(self._waiting.popleft())
                characters += batch[-1].characters
            self._characters -= characters
        return batch


def _characters(turn: Turn) -> int:
    calls = (len(call.arguments) + len(call.result or "") for round_ in turn.rounds for call in round_.tool_calls)
    return len(turn.user_text) + sum(len(round_.reasoning) + len(round_.answer) for round_ in turn.rounds) + sum(calls)
