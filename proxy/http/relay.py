"""Carries a recorded request to the server, and its reply back."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import replace

import httpx
from aiohttp import web

from proxy.exchange import Exchange
from proxy.http.headers import (
    allow_origin,
    break_off,
    error_response,
    pass_through,
    prefixed,
    raw_chunks,
    response_like,
)
from proxy.http.kept_stream import KeptStream
from proxy.http.reply_writer import amended_body, amended_events, keeping_alive, refusal_body
from proxy.limits import LARGEST_EVENT
from proxy.recorder import Recorder
from proxy.records import Status, to_json
from proxy.upstream.http_client import NETWORK_ERRORS, UnreachableError, describe
from proxy.upstream.send import CLOSING_WAIT_S, broke_off, note_late_refusal, send_exchange
from proxy.wire.dialects.endings import ENDINGS
from proxy.wire.dialects.gathering import gathered
from proxy.wire.framing import SSE
from proxy.wire.sse import split_done
from proxy.wire.tap import Tap

TURN_HEADER = "X-Thinktap-Turn"
_READABLE_ENCODINGS = ("", "identity", "gzip", "deflate", "zstd")


class Relay:
    def __init__(
        self, recorder: Recorder, exchange: Exchange, request: web.BaseRequest, kept: KeptStream | None
    ) -> None:
        self._recorder, self._runtime = recorder, recorder.runtime
        self._exchange, self._request, self._kept = exchange, request, kept
        self._amended = False
        self._recording: asyncio.Task[None] | None = None
        self._response: web.StreamResponse | None = None
        self._gathered = bytearray()
        # It runs out when someone has us hang up on the server.
        self._patience = asyncio.timeout(None)

    async def run(self) -> web.StreamResponse:
        exchange = self._exchange
        try:
            try:
                async with self._patience:
                    return await self._relay()
            except TimeoutError:
                if not self._patience.expired():
                    raise
            return await self._cut_short()
        except UnreachableError as error:
            exchange.reply.fail(str(error))
            await asyncio.shield(self._record())
            response = error_response(self._request, exchange.route.dialect, 502, "upstream_unreachable", str(error))
            if exchange.record:
                response.headers[TURN_HEADER] = exchange.turn.id
            return response
        finally:
            # Only a hang-up or a shutdown gets here with nothing recorded.
            exchange.client.hung_up = True
            self._record(None if exchange.reply.finished else "interrupted" if self._runtime.stopping else "cancelled")

    async def _relay(self) -> web.StreamResponse:
        exchange = self._exchange
        if exchange.route.editor and exchange.request.choices == 1:
            exchange.incoming.hang_up = self._hang_up
        try:
            upstream = await send_exchange(exchange)
            try:
                return await self._answer(upstream)
            finally:
                await upstream.aclose()
        finally:
            self._let_it_end()

    def _hang_up(self) -> None:
        self._exchange.incoming.hang_up = None
        self._patience.reschedule(0)

    def _let_it_end(self) -> None:
        """From here on the reply is not cut short, even if that was asked for a moment ago."""
        self._exchange.incoming.hang_up = None
        if self._patience.when() is not None and not self._patience.expired():
            self._patience.reschedule(None)

    async def _cut_short(self) -> web.StreamResponse:
        """The server has been hung up on, perhaps before it said anything."""
        exchange, incoming = self._exchange, self._exchange.incoming
        tap, response = incoming.tap or exchange.new_tap(self._runtime.recording_failed), self._response
        if response is None:
            is_sse = exchange.route.dialect.framing is SSE
            headers = {"Content-Type": "text/event-stream" if is_sse else "application/x-ndjson"}
            response = self._kept or web.StreamResponse()
            response.headers.update(headers | ({TURN_HEADER: exchange.turn.id} if exchange.record else {}))
            allow_origin(self._request, response)
        incoming.is_cut, tap.reply.model = True, tap.reply.model or exchange.turn.model
        tap.end_with(ENDINGS[exchange.route.dialect.api](tap.reply))
        status = incoming.interruptions[-1].status
        with suppress(ConnectionError):
            if exchange.request.stream:
                await response.prepare(self._request)
                exchange.client.write = response.write
                self._record(status)
                async with keeping_alive(exchange, response):
                    await self._close(tap, response)
            else:
                self._record(status)
                await self._send_gathered(tap, response)
        return response

    def _record(self, broken_off: Status | None = None) -> asyncio.Task[None]:
        if self._recording is None:
            self._let_it_end()
            self._recording = self._runtime.spawn(self._recorder.close(self._exchange, broken_off))
        return self._recording

    async def _answer(self, upstream: httpx.Response) -> web.StreamResponse:
        exchange = self._exchange
        encoding = upstream.headers.get("content-encoding", "").lower()
        if encoding not in _READABLE_ENCODINGS or not upstream.is_success:
            self._let_it_end()
        if encoding not in _READABLE_ENCODINGS:
            fate = "withheld" if exchange.plan.refusal else "relayed"
            exchange.reply.fail(f"the reply was {fate} unread, because it came compressed with {encoding}")
            if exchange.plan.refusal:
                return error_response(self._request, exchange.route.dialect, *exchange.plan.refusal)
            return await pass_through(self._request, upstream)
        tap = exchange.new_tap(self._runtime.recording_failed)
        response = self._response = response_like(upstream, self._kept, to_be_read=True)
        if exchange.record:
            response.headers[TURN_HEADER] = exchange.turn.id
        chunks = upstream.aiter_bytes() if encoding else raw_chunks(upstream)
        content_type = upstream.headers.get("content-type", "")
        is_sse = exchange.route.dialect.framing is SSE
        is_one_body = "/json" in content_type and is_sse
        is_asked_for = exchange.request.stream or exchange.is_gathered
        streamed = "event-stream" in content_type or (is_asked_for and not is_one_body)
        try:
            if streamed and not exchange.request.stream and (is_sse or not exchange.is_gathered):
                # Some gateways call every reply a stream.
                first = await _next(chunks) or b""
                streamed, chunks = not first.lstrip().startswith(b"{"), prefixed(first, chunks)
            if streamed and upstream.is_success and exchange.is_gathered:
                await self._gather(chunks, tap, response)
            elif streamed and upstream.is_success:
                async with keeping_alive(exchange, response):
                    # In a task of its own, each token wakes one coroutine and not the dozen that lead here.
                    await asyncio.create_task(self._stream(chunks, tap, response))
            else:
                await self._whole(chunks, tap, response)
        except _ServerBrokeOffError as error:
            if not response.prepared:
                raise broke_off(exchange, error) from None
            break_off(self._request, response)
        except ConnectionError:
            pass  # the client has hung up
        return response

    async def _whole(self, chunks: AsyncIterator[bytes], tap: Tap, response: web.StreamResponse) -> None:
        self._let_it_end()
        data = bytearray()
        while (piece := await _next(chunks)) is not None:
            data += piece
            if len(data) > LARGEST_EVENT:
                await self._unread(data, chunks, tap, response)
                return
        body, done = split_done(bytes(data))
        body = tap.whole(body)
        if not tap.reply.error and (response.status >= 300 or not tap.reply.ended):
            tap.reply.fail(f"HTTP {response.status}: {body[:300].decode(errors='replace')}")
        await self._send_body(body, response, done)

    async def _gather(self, chunks: AsyncIterator[bytes], tap: Tap, response: web.StreamResponse) -> None:
        incoming, reply = self._exchange.incoming, tap.reply
        why = "its reply was not finished"
        try:
            while not reply.ended:
                async with asyncio.timeout(CLOSING_WAIT_S if reply.finished else None):
                    if (data := await _next(chunks)) is None:
                        break
                self._gathered += tap.feed(data)
                if incoming.first_token_s is None:
                    incoming.note_first_token()
                if reply.finished:
                    self._let_it_end()
        except (TimeoutError, _ServerBrokeOffError) as error:
            why = str(error)
        tap.end()
        if not reply.finished:
            raise _ServerBrokeOffError(why)
        await self._send_gathered(tap, response)

    async def _send_gathered(self, tap: Tap, response: web.StreamResponse) -> None:
        dialect, stream = self._exchange.route.dialect, bytes(self._gathered) + tap.release()
        response.headers["Content-Type"] = "application/json"
        self._record()
        if tap.reply.error:
            response.set_status(502)
            body = to_json(dialect.error_body(502, "upstream_error", tap.reply.error))
        else:
            body = await asyncio.to_thread(gathered, dialect, stream, tap.reply)
        await self._send_body(body, response)

    async def _send_body(self, body: bytes, response: web.StreamResponse, done: bytes = b"") -> None:
        await asyncio.shield(self._record())
        body = self._amend(amended_body, body) + done
        if refusal := self._exchange.plan.refusal:
            response.set_status(refusal.status)
            body = to_json(refusal_body(self._exchange, refusal))
        response.content_length = len(body)
        await response.prepare(self._request)
        await response.write_eof(body)

    async def _unread(
        self, start: bytearray, chunks: AsyncIterator[bytes], tap: Tap, response: web.StreamResponse
    ) -> None:
        tap.miss()
        if response.status >= 300:
            tap.reply.fail(f"HTTP {response.status}: {start[:300].decode(errors='replace')}")
        await response.prepare(self._request)
        await response.write(start)
        try:
            while (piece := await _next(chunks)) is not None:
                await response.write(piece)
        except _ServerBrokeOffError as error:
            tap.reply.fail(f"the connection to the server broke: {error}")
            raise
        tap.reply.ended = True
        await asyncio.shield(self._record())

    async def _stream(self, chunks: AsyncIterator[bytes], tap: Tap, response: web.StreamResponse) -> None:
        exchange, incoming, reply = self._exchange, self._exchange.incoming, tap.reply
        await response.prepare(self._request)
        exchange.client.write = response.write
        try:
            while True:
                is_closing = tap.held and reply.closing
                data = await (self._next_closing(chunks, tap, response) if is_closing else _next(chunks))
                if data is None:
                    break
                if ready := tap.feed(data):
                    await response.write(ready)
                if incoming.first_token_s is None:
                    incoming.note_first_token()
                if reply.ended:
                    await self._close(tap, response)
        except _ServerBrokeOffError as error:
            await self._end(tap, response, f"the connection to the server broke: {error}")
            raise
        reply.ended |= tap.missed_some
        await self._end(tap, response, "the server ended the stream before the reply was finished")

    async def _next_closing(self, chunks: AsyncIterator[bytes], tap: Tap, response: web.StreamResponse) -> bytes | None:
        self._let_it_end()
        reading = asyncio.ensure_future(_next(chunks))
        try:
            done, _ = await asyncio.wait([reading], timeout=CLOSING_WAIT_S)
            if not done:
                await self._close(tap, response)
            return await reading
        finally:
            if not reading.cancel() and not reading.cancelled():
                reading.exception()  # marks it as seen

    async def _end(self, tap: Tap, response: web.StreamResponse, if_unfinished: str) -> None:
        tap.end()
        if not tap.reply.finished:
            had_begun = tap.reply.has_output or tap.missed_some
            tap.reply.error = if_unfinished if had_begun else "the server sent an empty stream"
            self._record("interrupted" if had_begun else "error")
        await self._close(tap, response)

    async def _close(self, tap: Tap, response: web.StreamResponse) -> None:
        """The turn is committed before its closing events go out."""
        if self._recording is None:
            note_late_refusal(self._exchange)
        await asyncio.shield(self._record())
        exchange, is_first, held = self._exchange, not self._amended, tap.release()
        closing = self._amend(amended_events, held)
        if refusal := exchange.plan.refusal:
            closing = exchange.route.dialect.error_event(refusal_body(exchange, refusal), held) if is_first else b""
        if closing:
            await response.write(closing)

    def _amend(self, amend: Callable[[Exchange, bytes], bytes], original: bytes) -> bytes:
        """If that fails, the first answer stands, unless the user has asked for replies to be held."""
        exchange, is_first = self._exchange, not self._amended
        self._amended = True
        try:
            return amend(exchange, original) if is_first and exchange.plan.changes_reply else original
        except Exception:
            self._runtime.middleware_failed("Delivery")
            refusal = exchange.plan.refusal or self._recorder.chain.fails_closed(exchange.config)
            exchange.plan = replace(exchange.plan, refusal=refusal)
            return original


class _ServerBrokeOffError(Exception):
    """Kept apart from the errors of writing to the client, which look the same."""


async def _next(chunks: AsyncIterator[bytes]) -> bytes | None:
    try:
        return await anext(chunks, None)
    except NETWORK_ERRORS as error:
        raise _ServerBrokeOffError(describe(error)) from None
