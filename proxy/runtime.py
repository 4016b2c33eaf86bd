"""The parts of a running proxy that outlive a request."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from cachetools import LRUCache
from sqlite_utils import Database

from proxy.assist.approvals import Approvals
from proxy.config.loader import ConfigFile
from proxy.conversation.history_edits import Edit, Edits, save_edit
from proxy.conversation.matching import Matcher, without_context
from proxy.conversation.omissions import Omissions
from proxy.conversation.screening import Source, hashes_of_news, save_screened
from proxy.events import EventBus, TurnEnded, Warned
from proxy.exchange import Exchange
from proxy.records import Flag, Turn
from proxy.reviewer import Reviewer
from proxy.snapshot import Snapshot, snapshot
from proxy.store.database import opened
from proxy.store.maintenance.upkeep import upkeep
from proxy.store.pool import Readers
from proxy.store.prompt_keys import prompt_key
from proxy.store.write.deletion import discard_turn
from proxy.store.write.turns import save_review
from proxy.store.write.unrecorded import keep_out
from proxy.store.writer import Writer
from proxy.telemetry.metrics import Metrics
from proxy.tools.mcp.servers import McpServers
from proxy.tools.toolbox import Toolbox
from proxy.upstream.connection import Upstream
from proxy.upstream.pool import Upstreams
from proxy.upstream.traffic import Traffic
from proxy.wire.dialects.base import Request

log = logging.getLogger(__name__)
# A little under 250 ms, the most that the database may delay a reply's closing events.
_COMMIT_WAIT_S = 0.22
_REVIEW_AT_EXIT_S = 1.0
_BYTES_PER_TOKEN = 500
_RECENT_TURNS = 6
_MOST_WARNED_TURNS = 256
_SWITCH_WATCH_S = 0.2


class Runtime:
    def __init__(self, config_file: ConfigFile, database: Path) -> None:
        self.config_file = config_file
        self.stopping = False
        # Set by whoever starts the viewer.
        self.viewer_url = ""
        self.bus = EventBus()
        self.metrics = Metrics()
        self.writer = Writer(database, self._upkeep, self.metrics.recording_failed, replaces_damaged=True)
        self.readers = Readers(database, 1, lock_wait_s=0.1, on_damage=self.writer.report_damage)
        self.matcher = Matcher(self.readers)
        self.reviewer = Reviewer(lambda step: self.middleware_failed(f"Review.{step}"))
        self.upstreams = Upstreams(config_file, self.bus)
        # For whoever watches: what has just been stored.
        self.recent: deque[Turn] = deque(maxlen=_RECENT_TURNS)
        self.traffic = Traffic()
        self.under_way: list[Exchange] = []
        # How many are watching those.
        self.spectators = 0
        # Those of them whose turn began with them.
        self._first: set[Exchange] = set()
        self._switch_watch: asyncio.TimerHandle | None = None
        self.approvals = Approvals(self.bus)
        self.toolbox = Toolbox(McpServers(config_file, database.parent / "logs"))
        self.edits = Edits()
        with opened(database) as db:
            self.edits.load(db)
            self.omissions = Omissions(self.readers, db)
        self._tasks: set[asyncio.Task[None]] = set()
        self._late_reviews: set[asyncio.Task[None]] = set()
        # By turn: the codes of the warnings that were announced.
        self._warned = LRUCache[str, set[str]](_MOST_WARNED_TURNS)
        self.bus.subscribe(TurnEnded, self.metrics.count_turn)
        self.metrics.watch_upstreams(lambda: {each.name: bool(each.server) for each in self.upstreams.all})
        self.metrics.waiting.set_function(lambda: len(self.writer))
        self.metrics.approvals.set_function(lambda: len(self.approvals))

    @property
    def upstream(self) -> Upstream:
        """The default server."""
        return self.upstreams.all[0]

    @property
    def is_idle(self) -> bool:
        """Whether all that has ended is reviewed and stored, as far as the database allows."""
        return not self._late_reviews and (self.writer.stuck or not len(self.writer))

    def begin(self, exchange: Exchange) -> None:
        self.under_way.append(exchange)
        if not exchange.turn.rounds:
            self._first.add(exchange)
        else:  # a restart does not make its warnings new
            self._warned.setdefault(exchange.turn.id, set(_warnings(exchange.turn)))
        if exchange.record and not self._switch_watch:
            self.follow_switch()

    def end(self, exchange: Exchange) -> None:
        self._first.discard(exchange)
        with suppress(ValueError):
            self.under_way.remove(exchange)

    def follow_switch(self) -> None:
        """Drops the replies under way for which recording is now off. Switching it on again brings none back."""
        config = self.config_file.current()
        for exchange in self.under_way:
            turn = exchange.turn
            if exchange.record and not config.for_agent(turn.agent).thoughts.enabled:
                exchange.record = False
                if exchange in self._first:
                    self.writer.submit(partial(discard_turn, turn_id=turn.id), client=turn.agent)
                if turn.origin == "client" and turn.kind != "background":
                    self.keep_off_record(turn.agent, exchange.request)
        if self._switch_watch:
            self._switch_watch.cancel()
        # The file may be switched off and on again within one long reply.
        watching, loop = any(exchange.record for exchange in self.under_way), asyncio.get_running_loop()
        self._switch_watch = loop.call_later(_SWITCH_WATCH_S, self.follow_switch) if watching else None

    def keep_off_record(self, agent: str, request: Request) -> None:
        if hashes := hashes_of_news(agent, request):
            self.writer.submit(partial(keep_out, hashes=hashes), client=agent)

    def running(self) -> dict[str, Snapshot]:
        """The recorded requests that are under way, by turn id."""
        return {exchange.turn.id: snapshot(exchange) for exchange in self.under_way if exchange.record}

    async def keep(self, turn: Turn, fingerprints: Sequence[int] = (), request_size: int = 0, since: int = 0) -> None:
        """Returns when the turn is committed, or else soon. `since` is the first round that is not stored yet."""
        reviewing = self.reviewer.running(turn)
        new = turn.rounds[since:]
        size = request_size + sum(len(r.reasoning) + len(r.answer) + len(r.tokens) * _BYTES_PER_TOKEN for r in new)
        if not await self._save(turn, fingerprints, size):
            return
        self._show(turn)
        if reviewing:
            task = asyncio.create_task(self._keep_review(turn, reviewing))
            self._late_reviews.add(task)
            task.add_done_callback(self._late_reviews.discard)
        else:
            self._announce(turn)

    async def save(self, exchange: Exchange, turn: Turn) -> None:
        """Stores a turn as it stands in mid-request, and tells nobody."""
        if exchange.record:
            await self._save(turn)

    async def _save(self, turn: Turn, fingerprints: Sequence[int] = (), size: int = 0) -> bool:
        """False if the turn is known to stay out of the record."""
        # A sub-request is begun after the request that it serves, so that one is found first.
        exchange = next((each for each in self.under_way if each.turn.id in (turn.id, turn.parent_id)), None)
        if exchange and not exchange.record:
            return False
        copy, source, is_kept = replace(turn), _source_of(exchange) if exchange else None, True

        def write(db: Database) -> None:
            nonlocal is_kept
            if exchange and not exchange.config.thoughts.keep_context:  # or else the store reads the prompt itself
                copy.prompt_key = prompt_key(exchange.request.system)
            is_kept = save_screened(db, copy, fingerprints, source)

        await self._write(write, size, turn.agent, is_turn=True)
        return is_kept

    async def _keep_review(self, turn: Turn, reviewing: asyncio.Task[None]) -> None:
        await asyncio.wait([reviewing])
        if turn.reviewed:
            await self._write(partial(save_review, turn=replace(turn)), client=turn.agent)
        if any(other.id == turn.id and len(other.rounds) == len(turn.rounds) for other in self.recent):
            self._show(turn)
        self._announce(turn)

    async def _write(
        self, apply: Callable[[Database], None], size: int = 0, client: str = "", is_turn: bool = False
    ) -> None:
        committed = self.writer.submit(apply, size, client, is_turn)
        if not self.writer.stuck:
            await asyncio.wait([asyncio.wrap_future(committed)], timeout=_COMMIT_WAIT_S)

    def _show(self, turn: Turn) -> None:
        self.recent = deque((other for other in self.recent if other.id != turn.id), _RECENT_TURNS)
        self.recent.append(without_context(turn))

    def _announce(self, turn: Turn) -> None:
        known, warnings = self._warned.get(turn.id, set()), _warnings(turn)
        if turn.origin == "client" and (new := [flag for code, flag in warnings.items() if code not in known]):
            self._warned[turn.id] = known | warnings.keys()
            self.bus.publish(Warned(turn, new))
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

    async def aclose(self) -> None:
        await asyncio.gather(*self._tasks, return_exceptions=True)
        if self._switch_watch:
            self._switch_watch.cancel()
        await self.reviewer.aclose(_REVIEW_AT_EXIT_S)
        await asyncio.gather(*self._late_reviews, return_exceptions=True)
        await self.toolbox.servers.aclose()
        await self.upstreams.close()
        await asyncio.to_thread(self.writer.close)
        self.readers.close()

    def _upkeep(self, db: Database) -> bool:
        return upkeep(db, self.config_file.current().thoughts)


def _warnings(turn: Turn) -> dict[str, Flag]:
    return {flag.code: flag for flag in turn.flags if flag.severity == "warning" and not flag.dismissed}


def _source_of(exchange: Exchange) -> Source:
    return Source(replace(exchange.turn, rounds=[]), exchange.history, exchange.route.dialect, exchange.request.raw)
