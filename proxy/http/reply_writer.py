"""Puts an exchange's reply plan on the wire, and keeps the client's connection alive until it is settled."""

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


def amended_events(exchange: Exchange, held: bytes) -> bytes:
    plan, reply = exchange.plan, exchange.reply
    if plan.replacement:
        held, reply = plan.replacement.release(), plan.replacement.reply
    editor = exchange.route.editor
    if not editor or not (plan.paragraphs or plan.calls or plan.retracted):
        return held
    splitter = exchange.route.dialect.framing.splitter()
    events, unsent = [*splitter.feed(held), bytes(splitter.rest)], ""
    if plan.retracted:
        events, unsent = editor.retracted(events, reply), editor.text_of_events(events)
    return editor.amend_stream(events, _amendment(exchange, True, unsent), reply)


def amended_body(exchange: Exchange, original: bytes) -> bytes:
    if not exchange.route.editor or not exchange.plan.changes_reply or (body := load_object(original)) is None:
        return original
    exchange.route.editor.amend_whole(body, _amendment(exchange, streamed=False))
    return to_json(body)


def _amendment(exchange: Exchange, streamed: bool, unsent: str = "") -> Amendment:
    return replace(
        exchange.plan.amendment(streamed, unsent, exchange.client.streamed),
        tools=as_objects(exchange.request.body.get("tools")),
    )


def refusal_body(exchange: Exchange, refusal: Refusal) -> Json:
    return exchange.route.dialect.error_body(refusal.status, refusal.kind, f"thinktap: {refusal.message}")


@asynccontextmanager
async def keeping_alive(exchange: Exchange, response: web.StreamResponse) -> AsyncIterator[None]:
    adaptive, route, incoming = exchange.config.adaptive, exchange.route, exchange.incoming

    async def beat() -> None:
        with suppress(ConnectionError):
            while True:
                await asyncio.sleep(adaptive.keepalive_s)
                # Only while we are the cause of the silence.
                if incoming.tap and incoming.tap.held:
                    event = route.editor and adaptive.keepalive == "event" and route.editor.empty_event(incoming.reply)
                    await response.write(event or route.dialect.heartbeat)

    beating = asyncio.create_task(beat()) if exchange.hold and adaptive.keepalive != "off" else None
    try:
        yield
    finally:
        if beating:
            beating.cancel()
