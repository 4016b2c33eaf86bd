"""The proxy's port: every route passes through, and those that run the model are recorded."""

from contextlib import nullcontext
from functools import partial

from aiohttp import web

from proxy.config.schema import Config
from proxy.http.auth import CHALLENGE, denial, is_preflight
from proxy.http.headers import (
    error_response,
    own_response,
    pass_through,
    request_headers,
    request_query,
    response_headers,
)
from proxy.http.kept_stream import KeptStream
from proxy.http.relay import Relay
from proxy.http.request_info import read_caller, split_agent
from proxy.http.resuming import UNATTENDED, ResumableStreams, is_resumable
from proxy.recorder import Recorder
from proxy.upstream.connection import Upstream
from proxy.upstream.http_client import UnreachableError
from proxy.upstream.route import Route
from proxy.wire.dialects.base import Dialect
from proxy.wire.dialects.registry import CHAT, dialect_for
from proxy.wire.loose_json import is_too_deep, load_object
from proxy.wire.redact import credentials_in


class ProxyServer:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._runtime = recorder, recorder.runtime
        self._streams = ResumableStreams()

    def application(self) -> web.Application:
        app = web.Application()
        app.router.add_route("*", "/{path:[\\s\\S]*}", self._handle)
        app[UNATTENDED] = self._streams.unattended
        app.on_shutdown.append(self._streams.close)
        return app

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        config = self._runtime.config_file.current()
        agent, path = split_agent(request.rel_url.raw_path)
        dialect = dialect_for(path, request.query)
        if denied := denial(request, config.proxy):
            kind = "forbidden" if denied.status == 403 else "authentication_error"
            response = error_response(request, dialect or CHAT, denied.status, kind, denied.reason)
            if denied.status == 401 and "text/html" in request.headers.get("Accept", ""):
                response.headers.update(CHALLENGE)
            return response
        if is_preflight(request):
            return await self._preflight(request, path)
        try:
            body = await _read_body(request, config)
        except web.RequestPayloadError as error:
            return error_response(request, dialect or CHAT, 400, "invalid_request_error", f"unreadable body: {error}")
        if body is None:
            message = f"the request is larger than proxy.max_body_mb ({config.proxy.max_body_mb:g} MB)"
            return error_response(request, dialect or CHAT, 413, "request_too_large", message)
        if (resumed := await self._streams.answer(request, path, body)) is not None:
            return resumed
        query = request_query(request, config.proxy.api_keys)
        target = f"{path}?{query}" if query else path
        upstreams = self._runtime.upstreams
        if request.method == "GET" and path.rstrip("/") in ("/v1/models", "/models") and len(upstreams.all) > 1:
            models = await upstreams.models(request_headers(request, config.proxy.api_keys, to_be_read=True))
            if models is not None:
                return own_response(request, 200, {"object": "list", "data": models})
        model_in_url = (dialect.model_in_url if dialect else "") or request.query.get("model", "")
        upstream = await upstreams.for_request(body, model_in_url)
        forward = partial(self._forward, request, agent, dialect, upstream, target, body)
        headers = partial(request_headers, request, config.proxy.api_keys, to_be_read=True)
        if dialect and request.method == "POST" and await is_resumable(request, body, upstream, headers):
            return await self._streams.run(request, forward)
        return await forward(None)

    async def _forward(
        self,
        request: web.Request,
        agent: str,
        dialect: Dialect | None,
        upstream: Upstream,
        target: str,
        body: bytes,
        kept: KeptStream | None,
    ) -> web.StreamResponse:
        uses_model = self._runtime.traffic.request() if dialect and request.method == "POST" else nullcontext()
        with self._runtime.metrics.in_flight.track_inprogress(), uses_model:
            if dialect and request.method == "POST":
                relayed = await self._relay(request, agent, dialect, upstream, target, body, kept)
                if relayed is not None:
                    return relayed
            own_keys = self._runtime.config_file.current().proxy.api_keys
            try:
                await upstream.ready()
                headers = request_headers(request, own_keys, to_be_read=kept is not None)
                answer = await upstream.send(request.method, target, headers, body)
            except UnreachableError as error:
                return error_response(request, dialect or CHAT, 502, "upstream_unreachable", str(error))
            return await pass_through(request, answer, kept)

    async def _preflight(self, request: web.Request, path: str) -> web.Response:
        """The server is asked the bare question, and only its answer to that is passed back."""
        upstream = self._runtime.upstream
        asked = request_headers(request, (), to_be_read=True)
        bare = [header for header in asked if header[0].lower().startswith((b"origin", b"access-control-request-"))]
        try:
            await upstream.ready()
            answer = await upstream.send("OPTIONS", path, bare, b"", with_key=False)
        except UnreachableError:
            return error_response(request, CHAT, 502, "upstream_unreachable", "the model server did not answer")
        await answer.aclose()
        headers = response_headers(answer, to_be_read=True).items()
        rules = [(name, value) for name, value in headers if name.lower().startswith(("access-control-", "vary"))]
        return web.Response(status=answer.status_code, headers=rules)

    async def _relay(
        self,
        request: web.Request,
        agent: str,
        dialect: Dialect,
        upstream: Upstream,
        target: str,
        body: bytes,
        kept: KeptStream | None,
    ) -> web.StreamResponse | None:
        """None if the request is simply to be passed on."""
        config, chain = self._runtime.config_file.current(), self._recorder.chain
        try:
            caller = read_caller(agent, request.headers)
            config = config.for_agent(caller.agent)
            is_recorded = caller.record and config.thoughts.enabled
            if not is_recorded and not chain.acts(config):
                self._recorder.pass_unrecorded(dialect, body, caller, request.headers)
                return None
            headers = request_headers(request, config.proxy.api_keys, to_be_read=True)
            keys = tuple(credentials_in(request.headers, request.query))
            route = Route(dialect, upstream, await upstream.ready(), target, headers, keys)
            exchange = await self._recorder.open(route, body, caller, request.headers, config)
        except Exception:
            self._runtime.recording_failed()
            refusal = chain.fails_closed(config)
            return error_response(request, dialect, *refusal) if refusal else None
        if exchange:
            return await Relay(self._recorder, exchange, request, kept).run()
        if is_recorded and is_too_deep(body):
            message = "the request's JSON is nested too deeply to be recorded"
        elif chain.fails_closed(config) and load_object(body) is None:
            # A server may read what we cannot, and its reply would not be held.
            message = "the request could not be read as a JSON object, so its reply could not be held"
        else:
            return None
        return error_response(request, dialect, 400, "invalid_request_error", message)


async def _read_body(request: web.Request, config: Config) -> bytes | None:
    """None as soon as it is known to be over the limit."""
    room = config.proxy.max_body_mb * 2**20
    if (request.content_length or 0) > room:
        return None
    pieces = []
    while piece := await request.content.readany():
        pieces.append(piece)
        room -= len(piece)
        if room < 0:
            return None
    return b"".join(pieces)
