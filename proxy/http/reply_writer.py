"""Puts an exchange's delivery on the wire, and keeps the client's connection alive until it is settled."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

from aiohttp import web

from proxy.assist.reply_plan import Refusal
from proxy.exchange import Exchange
from proxy.records import Json, to_json
from proxy.wire.dialects.editor import Amendment
from proxy.wire.loose_json import as_objects, load_object
from proxy.wire.sse import EventSplitter


def amended_events(exchange: Exchange, held: bytes) -> bytes:
    delivery, reply = exchange.delivery, exchange.reply
    if delivery.replacement:
        held, reply = delivery.replacement.tap.release(), delivery.replacement.tap.reply
    editor = exchange.editor
    if not editor or not (delivery.paragraphs or delivery.calls or delivery.retracted):
        return held
    splitter = EventSplitter()
    events, unsent = [*splitter.feed(held), bytes(splitter.rest)], ""
    if delivery.retracted:
        events, unsent = editor.retracted(events, reply), editor.text_of_events(events)
    return editor.amend_stream(events, _amendment(exchange, True, unsent), reply)


def amended_body(exchange: Exchange, original: bytes) -> bytes:
    if not exchange.editor or not exchange.delivery.changes_reply or (body := load_object(original)) is None:
        return original
    exchange.editor.amend_whole(body, _amendment(exchange, streamed=False))
    return to_json(body)


def _amendment(exchange: Exchange, streamed: bool, unsent: str = "") -> Amendment:
    return replace(exchange.delivery.amendment(streamed, unsent), tools=as_objects(exchange.request.body.get("tools")))


def refusal_body(exchange: Exchange, refusal: Refusal) -> Json:
    return exchange.dialect.error_body(refusal.status, refusal.kind, f"thinktap: {refusal.message}")


@asynccontextmanager
async def keeping_alive(exchange: Exchange, response: web.StreamResponse) -> AsyncIterator[None]:
    adaptive = exchange.config.adaptive

    async def beat() -> None:
        with suppress(ConnectionError):
            while True:
                await asyncio.sleep(adaptive.keepalive_s)
                # Only while we are the cause of the silence.
                if exchange.tap and exchange.tap.held and (exchange.looking_since or exchange.hold != "closing"):
                    event = (
                        exchange.editor
                        and adaptive.keepalive == "event"
                        and exchange.editor.empty_event(exchange.reply)
                    )
                    await response.write(event or exchange.dialect.heartbeat)

    may_wait = exchange.config.assists or exchange.hold != "closing"
    beating = asyncio.create_task(beat()) if may_wait and adaptive.keepalive != "off" else None
    try:
        yield
    finally:
        if beating:
            beating.cancel()
