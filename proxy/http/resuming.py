"""llama-server's resumable streams, by which its chat page survives a reload.

We keep them in the server's place. Its copy would hold what we asked for and lack what we added, so the client's byte
offsets would not fit it, and it would hand out replies that we have withheld.
"""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import unquote

from aiohttp import web

from proxy.http.headers import allow_origin, break_off, error_response, own_response
from proxy.http.kept_stream import KeptStream
from proxy.limits import KEPT_STREAM_S, LARGEST_KEPT_STREAM, MOST_KEPT_BYTES
from proxy.records import Json
from proxy.upstream.connection import Upstream
from proxy.upstream.http_client import NETWORK_ERRORS, Headers, UnreachableError
from proxy.wire.dialects.registry import CHAT
from proxy.wire.loose_json import load_object
from proxy.wire.redact import credentials_in

log = logging.getLogger(__name__)
# The replies that go on after their request has been hung up on.
UNATTENDED = web.AppKey("unattended", set[asyncio.Task[Any]])
_STREAM, _LOOKUP = "/v1/stream", "/v1/streams/lookup"
_ASKING_S = 2.0
# So that empty streams count towards the limit too.
_OVERHEAD = 2**14


class _Key(NamedTuple):
    """The server checks its API key before it replays. We cannot, so a stream is only for the key that began it."""

    credentials: frozenset[str]
    conversation: str


async def is_resumable(request: web.Request, body: bytes, upstream: Upstream, headers: Callable[[], Headers]) -> bool:
    """Only if the server would have resumed it. With an older one, hanging up is how the page says Stop."""
    if not request.headers.get("X-Conversation-Id") or not (await upstream.ready()).profile.may_resume_streams:
        return False
    if (load_object(body) or {}).get("stream") is not True:
        return False
    with suppress(UnreachableError, TimeoutError, *NETWORK_ERRORS):
        async with asyncio.timeout(_ASKING_S):
            answer = await upstream.send("POST", _LOOKUP, headers(), b'{"conversation_ids":[]}')
            await answer.aclose()
            return answer.status_code == 200
    return False


class ResumableStreams:
    def __init__(self) -> None:
        self.unattended: set[asyncio.Task[Any]] = set()
        self._tasks: set[asyncio.Task[web.StreamResponse]] = set()
        self._running: dict[_Key, tuple[KeptStream, asyncio.Task[web.StreamResponse]]] = {}
        # Oldest first.
        self._finished: dict[_Key, tuple[KeptStream, asyncio.TimerHandle]] = {}
        self._finished_bytes = 0

    async def run(
        self, request: web.Request, relay: Callable[[KeptStream], Coroutine[Any, Any, web.StreamResponse]]
    ) -> web.StreamResponse:
        """The relay goes on if the client hangs up. A conversation's new reply ends its last, as on the server."""
        key, stream = _key(request, request.headers["X-Conversation-Id"]), KeptStream()
        self._discard(key)
        task = asyncio.create_task(relay(stream))
        self._running[key] = stream, task
        self._tasks.add(task)
        task.add_done_callback(lambda _: self._finish(key, stream, task))
        try:
            await stream.begun_or_completed()
            if stream.has_begun:
                response = web.StreamResponse(status=stream.status, reason=stream.reason, headers=stream.headers)
            elif task.cancelled():
                response = _event_stream(request)
            else:
                return task.result()
            return await _follow(request, response, stream, 0)
        finally:
            if not task.done():
                self.unattended.add(task)

    async def answer(self, request: web.Request, path: str, body: bytes) -> web.StreamResponse | None:
        """None unless the request is about a stream that is kept here."""
        if not path.startswith(_STREAM):
            return None
        if path == _LOOKUP and request.method == "POST":
            found = self._look_up(request, (load_object(body) or {}).get("conversation_ids"))
            return own_response(request, 200, found) if found else None
        # The first builds that could resume had the name in the path.
        name = request.query.get("conv_id", "") if path == _STREAM else unquote(path.removeprefix(_STREAM + "/"))
        key = _key(request, name)
        if not (entry := self._running.get(key) or self._finished.get(key)):
            return None
        if request.method == "DELETE":
            self._discard(key)
            return allow_origin(request, web.Response(status=204))
        return await _replay(request, entry[0]) if request.method == "GET" else None

    async def close(self, app: web.Application) -> None:
        for key in [*self._running, *self._finished]:
            self._discard(key)
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _look_up(self, request: web.Request, names: object) -> list[Json]:
        """With a router, the page adds `::MODEL` to a conversation's name, and asks without."""
        wanted = {name for name in names if isinstance(name, str)} if isinstance(names, list) else set()
        credentials = _key(request, "").credentials
        return [
            {
                "conversation_id": name,
                "is_done": bool(stream.completed_at),
                "total_bytes": stream.end,
                "started_at": stream.started_at,
                "completed_at": stream.completed_at,
            }
            for (owner, name), (stream, _) in (*self._running.items(), *self._finished.items())
            if owner == credentials and (name in wanted or name.partition("::")[0] in wanted)
        ]

    def _finish(self, key: _Key, stream: KeptStream, task: asyncio.Task[web.StreamResponse]) -> None:
        self._tasks.discard(task)
        self.unattended.discard(task)
        if not task.cancelled() and task.exception():
            log.error("Relaying a resumable stream failed.", exc_info=task.exception())
            stream.is_broken = True
        stream.complete()
        if self._running.get(key) != (stream, task):
            return
        del self._running[key]
        if stream.has_begun:
            self._finished[key] = stream, asyncio.get_running_loop().call_later(KEPT_STREAM_S, self._discard, key)
            self._finished_bytes += _size(stream)
            while self._finished_bytes > MOST_KEPT_BYTES:
                self._discard(next(iter(self._finished)))

    def _discard(self, key: _Key) -> None:
        if running := self._running.pop(key, None):
            running[1].cancel()
        if finished := self._finished.pop(key, None):
            finished[1].cancel()
            self._finished_bytes -= _size(finished[0])


def _key(request: web.Request, conversation: str) -> _Key:
    return _Key(frozenset(credentials_in(request.headers, request.query)), conversation)


def _size(stream: KeptStream) -> int:
    return stream.end - stream.start + _OVERHEAD


def _event_stream(request: web.Request) -> web.StreamResponse:
    headers = {"Content-Type": "text/event-stream", "Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return allow_origin(request, web.StreamResponse(headers=headers))


async def _replay(request: web.Request, stream: KeptStream) -> web.StreamResponse:
    offset = request.query.get("from") or "0"
    if not (offset.isdecimal() and len(offset) < 20):
        message = "`from` must be a number of bytes"
    elif int(offset) < stream.start:
        message = f"only the last {LARGEST_KEPT_STREAM // 2**20} MB of a stream can be resumed"
    else:
        return await _follow(request, _event_stream(request), stream, int(offset))
    return error_response(request, CHAT, 400, "invalid_request_error", message)


async def _follow(
    request: web.Request, response: web.StreamResponse, stream: KeptStream, offset: int
) -> web.StreamResponse:
    try:
        await response.prepare(request)
        async for data in stream.read_from(offset):
            await response.write(data)
    except ConnectionError:
        break_off(request, response)
    if stream.is_broken:
        break_off(request, response)
    return response
