"""The one way in which thinktap itself calls the model. Each call is an ordinary, reviewed turn."""

import asyncio
import time

from proxy.caller import Caller
from proxy.errors import UserError
from proxy.exchange import Exchange
from proxy.http_client import NETWORK_ERRORS, describe
from proxy.recorder import Recorder
from proxy.records import Json, Status, Turn, to_json
from proxy.sending import send_exchange
from proxy.upstream import UnreachableError
from proxy.wire.routes import CHAT
from proxy.wire.tap import Tap

_HEADERS = [(b"Content-Type", b"application/json")]


async def ask(recorder: Recorder, body: Json, caller: Caller, origin: str) -> Turn:
    """A chat request. It is streamed, because only then does hanging up always free the server's slot."""
    runtime = recorder.runtime
    config = runtime.config_file.current()
    server = await runtime.upstream.ready(config.upstream)
    raw_body = to_json({"model": next(iter(server.models), "")} | body | {"stream": True})
    exchange = await recorder.open(CHAT, raw_body, caller, {}, config.for_agent(caller.agent), server)
    if exchange is None:
        raise UserError("the request is not a JSON object")
    exchange.turn.origin = origin
    broken_off: Status | None = "cancelled"
    try:
        await _listen(recorder, exchange)
        broken_off = None
    finally:
        await asyncio.shield(runtime.spawn(recorder.close(exchange, broken_off)))
    return exchange.turn


async def _listen(recorder: Recorder, exchange: Exchange) -> None:
    tap = Tap(exchange.dialect, {}, recorder.runtime.recording_failed)
    exchange.reply = tap.reply
    try:
        response = await send_exchange(recorder.runtime.upstream, exchange, "/v1/chat/completions", _HEADERS)
        try:
            async for data in response.aiter_bytes():
                tap.feed(data)
                if exchange.first_token_s is None and tap.reply.has_output:
                    exchange.first_token_s = round(time.monotonic() - exchange.started, 4)
        finally:
            await response.aclose()
        tap.end()
        if not tap.reply.finished:
            tap.reply.fail(f"the server ended its reply early (HTTP {response.status_code})")
    except (UnreachableError, *NETWORK_ERRORS) as error:
        tap.reply.fail(describe(error))
