"""The parts of a running proxy that outlive a request."""

import asyncio
import logging
from collections import deque
from collections.abc import Coroutine, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sqlite_utils import Database

from proxy.assist.approvals import Approvals
from proxy.config.loader import ConfigFile
from proxy.conversation.history_edits import Edit, Edits, save_edit
from proxy.conversation.matching import Identity
from proxy.conversation.omissions import Omissions
from proxy.events import EventBus, TurnEnded
from proxy.exchange import Exchange
from proxy.records import Turn
from proxy.store.database import opened
from proxy.store.maintenance.upkeep import upkeep
from proxy.store.pool import Readers
from proxy.store.write.turns import save_turn
from proxy.store.writer import Writer
from proxy.telemetry.metrics import Metrics
from proxy.tools.mcp.servers import McpServers
from proxy.tools.toolbox import Toolbox
from proxy.upstream.connection import Upstream
from proxy.upstream.pool import Upstreams

log = logging.getLogger(__name__)
# A little under 250 ms, the most that the database may delay a reply's closing events.
_COMMIT_WAIT_S = 0.22
_BYTES_PER_TOKEN = 500
_RECENT_TURNS = 6


class Runtime:
    def __init__(self, config_file: ConfigFile, database: Path) -> None:
        self.config_file = config_file
        self.stopping = False
        self.bus = EventBus()
        self.metrics = Metrics()
        self.writer = Writer(database, self._upkeep, self.metrics.recording_failed, replaces_damaged=True)
        self.readers = Readers(database, 1, lock_wait_s=0.1, on_damage=self.writer.report_damage)
        self.identity = Identity(self.readers)
        self.upstreams = Upstreams(config_file, self.bus)
        # For whoever watches: what is under way, by turn id, and what has just been stored.
        self.live: dict[str, Exchange] = {}
        self.recent: deque[Turn] = deque(maxlen=_RECENT_TURNS)
        self.under_way: set[Exchange] = set()
        self.approvals = Approvals(self.bus)
        self.toolbox = Toolbox(McpServers(config_file, database.parent / "logs"))
        self.edits = Edits()
        with opened(database) as db:
            self.edits.load(db)
            self.omissions = Omissions(self.readers, db)
        self._tasks: set[asyncio.Task[None]] = set()
        self.bus.subscribe(TurnEnded, self.metrics.count_turn)
        self.metrics.watch_upstreams(lambda: {each.name: bool(each.server) for each in self.upstreams.all})
        self.metrics.waiting.set_function(lambda: len(self.writer))
        self.metrics.approvals.set_function(lambda: len(self.approvals))

    @property
    def upstream(self) -> Upstream:
        """The default server."""
        return self.upstreams.all[0]

    def begin(self, exchange: Exchange) -> None:
        self.under_way.add(exchange)
        if exchange.record:
            self.live[exchange.turn.id] = exchange

    def end(self, exchange: Exchange) -> None:
        self.under_way.discard(exchange)
        if self.live.get(exchange.turn.id) is exchange:
            del self.live[exchange.turn.id]

    async def keep(self, turn: Turn, fingerprints: Sequence[int] = (), request_size: int = 0) -> None:
        """Returns when the turn is committed, or else soon, leaving it in the writer's queue."""
        size = request_size + sum(
            len(r.reasoning) + len(r.answer) + len(r.tokens) * _BYTES_PER_TOKEN for r in turn.rounds
        )
        committed = self.writer.submit(lambda db: save_turn(db, turn, fingerprints), size)
        if not self.writer.stuck:
            await asyncio.wait([asyncio.wrap_future(committed)], timeout=_COMMIT_WAIT_S)
        self.recent = deque((other for other in self.recent if other.id != turn.id), _RECENT_TURNS)
        self.recent.append(replace(turn, rounds=[replace(round_, context=None) for round_ in turn.rounds]))
        if turn.status != "awaiting_tools":
            self.bus.publish(TurnEnded(turn))

    def remember_edit(self, exchange: Exchange, fingerprint: int, edit: Edit, stored: Edit | None = None) -> None:
        """`stored` is what the database gets, if that is less."""
        self.edits.add(fingerprint, edit)
        if exchange.record:
            self.writer.submit(lambda db: save_edit(db, fingerprint, stored or edit, exchange.turn.id))

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """For work that must finish even if its client hangs up."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def recording_failed(self) -> None:
        """Call this in an `except` block."""
        log.exception("Recording failed; the reply is not affected.")
        self.metrics.recording_failed("error")

    def middleware_failed(self, name: str) -> None:
        """Call this in an `except` block."""
        log.exception("%s failed; the reply is not affected.", name)
        self.metrics.middleware_failures.labels(name).inc()

    def check_failed(self, step: str) -> None:
        self.middleware_failed(f"Review.{step}")

    async def aclose(self) -> None:
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self.toolbox.servers.aclose()
        await self.upstreams.close()
        await asyncio.to_thread(self.writer.close)
        self.readers.close()

    def _upkeep(self, db: Database) -> bool:
        return upkeep(db, self.config_file.current().thoughts)
