"""`/api/live`: turns as they happen, as server-sent events, and the buttons that end one.

Each connection takes its own snapshots of the running exchanges. The relay therefore does nothing for the monitor,
and nothing queues up behind a page that has stopped reading.
"""

import asyncio
import sqlite3
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Literal

from aiohttp import web
from sqlite_utils import Database

from proxy.assist.interrupting import end_thinking, stop
from proxy.exchange import Interruption
from proxy.records import Json, Turn, to_json
from proxy.runtime import Runtime
from proxy.store.pool import Readers
from proxy.store.write.turns import seq_of
from viewer.context import SITE, Body, error_response, json_response, read_body
from viewer.live.cards import Card

routes = web.RouteTableDef()
_POLL_S = 0.1
_DELETION_CHECK_S = 1.0
_STALLED_S = 30.0


@routes.get("/api/live", allow_head=False)
async def get_live(request: web.Request) -> web.StreamResponse:
    site = request.app[SITE]
    runtime = site.runtime
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"})
    # After any of these the page connects again, and catches up.
    with suppress(ConnectionError, sqlite3.OperationalError):
        await response.prepare(request)
        await response.write(_event("hello", {"proxy": runtime is not None}))
        if runtime is not None:
            watcher = Watcher(runtime, site.readers)
            runtime.spectators += 1
            try:
                while not runtime.stopping and request.transport:
                    async for event in watcher.news():
                        await _deliver(request, response, event, runtime)
                    await asyncio.sleep(_POLL_S)
            finally:
                runtime.spectators -= 1
    return response


class Press(Body):
    action: Literal["answer", "stop"]
    # As the card showed it. An agent's turn may have gone on to another since.
    round: int


@routes.post("/api/live/{id}")
async def interrupt(request: web.Request) -> web.Response:
    runtime, press = request.app[SITE].runtime, await read_body(request, Press)
    seen = request.match_info["id"], press.round
    running = runtime.under_way if runtime else []
    exchange = next((each for each in running if (each.turn.id, len(each.turn.rounds)) == seen), None)
    if not runtime or not exchange or not exchange.can_be_ended:
        return error_response(409, "That reply is no longer running.")
    if press.action == "stop":
        stop(exchange, Interruption("a person pressed Stop", status="cancelled"))
    elif not end_thinking(runtime, exchange, Interruption("a person pressed Answer now", wants_answer=True)):
        return error_response(409, "The model is not thinking now.")
    return json_response({"action": press.action})


class Watcher:
    """One page's view of the running and the recent turns."""

    def __init__(self, runtime: Runtime, readers: Readers) -> None:
        self._runtime, self._readers = runtime, readers
        self._cards: dict[str, Card] = {}
        self._exists: dict[str, bool] = {}
        self._checked_at = 0.0

    async def news(self) -> AsyncIterator[bytes]:
        live = self._runtime.running()
        recent = await self._recent()
        for turn_id in self._cards.keys() - live.keys() - recent.keys():
            del self._cards[turn_id]
            yield _event("gone", {"id": turn_id})
        for turn_id in live | recent:
            card, now = self._cards.get(turn_id) or Card(), live.get(turn_id)
            if now is None:
                update = await card.follow_stored(recent[turn_id])
            elif card.follows(now) or not now.finished:
                update = await card.follow_live(now, recent.get(turn_id))
            else:
                continue  # its round may have joined the turn already, and is about to be stored
            self._cards[turn_id] = card
            if update:
                yield _event("turn", {"id": turn_id} | update)

    async def _recent(self) -> dict[str, Turn]:
        """Without those that have been deleted, here or by another process."""
        turns = {turn.id: turn for turn in self._runtime.recent}
        if turns.keys() != self._exists.keys() or time.monotonic() - self._checked_at > _DELETION_CHECK_S:
            # A turn that is on the page stays there while it may still be waiting for the database.
            awaited = set(self._cards) if len(self._runtime.writer) else set()
            stored = await self._readers.run(_stored_among, list(turns)) if turns else set()
            self._exists = {turn_id: turn_id in stored or turn_id in awaited for turn_id in turns}
            self._checked_at = time.monotonic()
        return {turn_id: turn for turn_id, turn in turns.items() if self._exists[turn_id]}


def _stored_among(db: Database, turn_ids: list[str]) -> set[str]:
    return {turn_id for turn_id in turn_ids if seq_of(db, turn_id) is not None}


def _event(name: str, value: Json) -> bytes:
    return b"event: %b\ndata: %b\n\n" % (name.encode(), to_json(value))


async def _deliver(request: web.Request, response: web.StreamResponse, event: bytes, runtime: Runtime) -> None:
    """Hangs up on a page that has stopped reading, and does so at once at shutdown."""
    writing, deadline = asyncio.ensure_future(response.write(event)), time.monotonic() + _STALLED_S
    try:
        while not (await asyncio.wait([writing], timeout=_POLL_S))[0]:
            if runtime.stopping or time.monotonic() > deadline:
                if request.transport:
                    request.transport.abort()
                raise ConnectionAbortedError
        writing.result()
    finally:
        if not writing.cancel() and not writing.cancelled():
            writing.exception()  # marks it as seen
