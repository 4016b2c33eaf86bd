"""Asks the model for an experiment. Each call is an ordinary, reviewed turn."""

import asyncio
from collections.abc import Callable

from proxy.errors import UserError
from proxy.exchange import Exchange
from proxy.http.request_info import Caller
from proxy.recorder import Recorder
from proxy.records import Json, Status, Turn, to_json
from proxy.upstream.connection import Upstream
from proxy.upstream.route import Route
from proxy.upstream.send import listen
from proxy.wire.dialects.registry import RECORDED_ROUTES

CHAT_ROUTE = "/v1/chat/completions"


async def ask(
    recorder: Recorder,
    body: Json,
    caller: Caller,
    origin: str,
    parent_id: str | None = None,
    upstream: Upstream | None = None,
    *,
    stream: bool = True,
    route: str = CHAT_ROUTE,
    started: Callable[[Exchange], None] | None = None,
) -> Turn:
    """A request that follows no client's. By default its model picks the server."""
    runtime = recorder.runtime
    config = runtime.config_file.current().for_agent(caller.agent)
    upstream = upstream or await runtime.upstreams.for_model(body.get("model", ""))
    server = await upstream.ready()
    raw_body = to_json({"model": next(iter(server.models), "")} | body | {"stream": stream})
    exchange = await recorder.open(
        Route(RECORDED_ROUTES[route], upstream, server, route), raw_body, caller, {}, config, origin
    )
    if exchange is None:
        raise UserError("the request is not a JSON object")
    exchange.turn.parent_id = parent_id
    broken_off: Status | None = "cancelled"
    try:
        if started:
            started(exchange)
        await listen(runtime, exchange)
        broken_off = None if exchange.reply.finished else "cancelled"  # it was stopped early
    finally:
        await asyncio.shield(runtime.spawn(recorder.close(exchange, broken_off)))
    return exchange.turn
