"""HTTP as a proxy must handle it: which headers travel, and replies that we do not read."""

from collections.abc import AsyncIterator, Sequence
from typing import TypeVar, cast
from urllib.parse import unquote_plus

import httpx
from aiohttp import web
from multidict import CIMultiDict

from proxy.http.auth import KEY_HEADERS, holds_key
from proxy.http.kept_stream import KeptStream
from proxy.records import Json, to_json
from proxy.upstream.http_client import NETWORK_ERRORS
from proxy.wire.dialects.base import Dialect

_HOP_BY_HOP = frozenset(
    b"connection keep-alive proxy-authenticate proxy-authorization proxy-connection te trailer transfer-encoding "
    b"upgrade".split()
)
# aiohttp has decoded the body. X-Conversation-Id would stop llama-server from noticing our hang-up.
_NOT_FORWARDED = _HOP_BY_HOP | {b"host", b"content-length", b"content-encoding", b"expect", b"x-conversation-id"}
_PEEKED_BYTES = 2**16
_Response = TypeVar("_Response", bound=web.StreamResponse)


def request_headers(
    request: web.BaseRequest, own_keys: Sequence[str], *, to_be_read: bool
) -> list[tuple[bytes, bytes]]:
    """A reply that is `to_be_read` is asked for uncompressed."""
    dropped = _NOT_FORWARDED | {name.strip().lower().encode() for name in _named_by_connection(request)}
    if own_keys:
        dropped |= {name.encode() for name in KEY_HEADERS if holds_key(request.headers.get(name, ""), own_keys)}
    if to_be_read:
        dropped |= {b"accept-encoding"}
    return [
        (name, value.decode(errors="replace").encode())
        for name, value in request.raw_headers
        if (lower := name.lower()) not in dropped and not lower.startswith(b"x-thinktap-")
    ]


def request_query(request: web.BaseRequest, own_keys: Sequence[str]) -> str:
    """As it was written, less a `key` that is one of ours."""
    return "&".join(
        pair
        for pair in request.rel_url.raw_query_string.split("&")
        if not (pair.startswith("key=") and holds_key(unquote_plus(pair.removeprefix("key=")), own_keys))
    )


def response_headers(upstream: httpx.Response, *, to_be_read: bool) -> CIMultiDict[str]:
    dropped = _HOP_BY_HOP | {b"content-length", b"content-encoding"} if to_be_read else _HOP_BY_HOP
    return CIMultiDict(
        (name.decode(), value.decode(errors="replace"))
        for name, value in upstream.headers.raw
        if name.lower() not in dropped
    )


def raw_chunks(upstream: httpx.Response) -> AsyncIterator[bytes]:
    """The body as it arrives, without the cost that httpx's own iterators add to every token."""
    return aiter(cast(httpx.AsyncByteStream, upstream.stream))


async def prefixed(start: bytes, rest: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    yield start
    async for piece in rest:
        yield piece


async def peek(upstream: httpx.Response) -> bytes:
    """The start of the body, which is left to be read again."""
    stream = upstream.stream = _Peeked(cast(httpx.AsyncByteStream, upstream.stream))
    while len(stream.start) < _PEEKED_BYTES and (piece := await anext(stream.rest, None)) is not None:
        stream.start += piece
    return stream.start


class _Peeked(httpx.AsyncByteStream):
    def __init__(self, stream: httpx.AsyncByteStream) -> None:
        self._stream, self.start, self.rest = stream, b"", aiter(stream)

    def __aiter__(self) -> AsyncIterator[bytes]:
        return prefixed(self.start, self.rest)

    async def aclose(self) -> None:
        await self._stream.aclose()


def response_like(upstream: httpx.Response, kept: KeptStream | None, *, to_be_read: bool) -> web.StreamResponse:
    """With the server's status and headers. It is `kept` if the server has answered with a stream."""
    headers = response_headers(upstream, to_be_read=to_be_read)
    if kept is None or not upstream.is_success or "event-stream" not in headers.get("Content-Type", ""):
        return web.StreamResponse(status=upstream.status_code, reason=upstream.reason_phrase, headers=headers)
    kept.set_status(upstream.status_code, upstream.reason_phrase)
    kept.headers.extend(headers)
    return kept


async def pass_through(
    request: web.BaseRequest, upstream: httpx.Response, kept: KeptStream | None = None
) -> web.StreamResponse:
    response = response_like(upstream, kept, to_be_read=False)
    try:
        await response.prepare(request)
        async for data in raw_chunks(upstream):
            await response.write(data)
    except NETWORK_ERRORS:
        break_off(request, response)
    finally:
        await upstream.aclose()
    return response


def break_off(request: web.BaseRequest, response: web.StreamResponse) -> None:
    """Closes the connection without ending the body, so that the client can tell that the reply is incomplete."""
    if isinstance(response, KeptStream):
        response.is_broken = True
    elif request.transport:
        request.transport.close()


def error_response(request: web.BaseRequest, dialect: Dialect, status: int, kind: str, message: str) -> web.Response:
    return own_response(request, status, dialect.error_body(status, kind, f"thinktap: {message}"))


def own_response(request: web.BaseRequest, status: int, body: Json | list[Json]) -> web.Response:
    response = web.Response(status=status, body=to_json(body), content_type="application/json")
    return response if status == 403 else allow_origin(request, response)


def allow_origin(request: web.BaseRequest, response: _Response) -> _Response:
    if "Origin" in request.headers:
        response.headers["Access-Control-Allow-Origin"] = request.headers["Origin"]
    return response


def _named_by_connection(request: web.BaseRequest) -> list[str]:
    return request.headers.get("Connection", "").encode(errors="replace").decode().split(",")
