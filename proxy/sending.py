"""Sends an exchange's request, and sends it again as the client wrote it if the server refuses what we added."""

import logging
import re
from functools import partial

import httpx
import orjson

from proxy.exchange import Exchange
from proxy.forwarding import peek
from proxy.http_client import NETWORK_ERRORS, describe
from proxy.records import to_json
from proxy.runtime import Runtime
from proxy.upstream import UnreachableError
from proxy.wire.loose_json import with_fields

log = logging.getLogger(__name__)
_REFUSALS = (400, 422)
# These are refusals only if they name a field that we added.
_FAILURES = (500, 501)


async def send_exchange(exchange: Exchange) -> httpx.Response:
    upstream = exchange.upstream
    send = partial(upstream.send, "POST", exchange.target, exchange.headers)
    body = _our_version(exchange)
    if body is None:
        exchange.added = {}
        return await send(exchange.raw_body)
    response = await send(body)
    if response.status_code in _FAILURES:
        message = await _peek(exchange, response)
        if not any(re.search(rb"\b%b\b" % name.encode(), message) for name in exchange.added):
            return response
    elif response.status_code not in _REFUSALS:
        return response
    await response.aclose()
    refused, exchange.added = exchange.added, {}
    response = await send(to_json(exchange.body) if exchange.edited and refused else exchange.raw_body)
    if refused and response.is_success:
        log.warning("The server refused %s, so such requests go without for a while.", ", ".join(refused))
        exchange.why_no_probs = "refused"
        upstream.note_refusal(exchange.shape)
    elif exchange.edited:
        exchange.body, exchange.edited = exchange.request.body, False
        if refused and response.status_code in _REFUSALS:
            await response.aclose()
            response = await send(exchange.raw_body)
    return response


async def listen(runtime: Runtime, exchange: Exchange) -> None:
    """For a request of our own. It is streamed, because only then does hanging up always free the server's slot."""
    try:
        response = await send_exchange(exchange)
        tap = exchange.new_tap(runtime.recording_failed)
        try:
            async for data in response.aiter_bytes():
                tap.feed(data)
                if exchange.first_token_s is None:
                    exchange.note_first_token()
        finally:
            await response.aclose()
        tap.end()
        if not tap.reply.finished:
            tap.reply.fail(f"the server ended its reply early (HTTP {response.status_code})")
    except (UnreachableError, *NETWORK_ERRORS) as error:
        exchange.reply.fail(describe(error))


def _our_version(exchange: Exchange) -> bytes | None:
    if exchange.edited:
        try:
            return to_json(exchange.body | exchange.added)
        except orjson.JSONEncodeError:  # nested too deeply
            exchange.body, exchange.edited = exchange.request.body, False
    return with_fields(exchange.raw_body, exchange.body, exchange.added) if exchange.added else None


def broke_off(exchange: Exchange, cause: object) -> UnreachableError:
    return UnreachableError(f"the model server at {exchange.server.url} broke off: {cause}")


async def _peek(exchange: Exchange, response: httpx.Response) -> bytes:
    """Reads the start of the body, and leaves all of it to be read."""
    try:
        return await peek(response)
    except NETWORK_ERRORS as error:
        await response.aclose()
        raise broke_off(exchange, describe(error)) from None
