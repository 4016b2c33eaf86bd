"""Sends an exchange's request, and sends it again as the client wrote it if the server refuses what we added."""

import logging
import re
from dataclasses import replace
from functools import partial

import httpx
import orjson

from proxy.exchange import Exchange
from proxy.http.headers import peek
from proxy.records import Assist, Json, to_json
from proxy.runtime import Runtime
from proxy.upstream.connection import UnreachableError
from proxy.upstream.http_client import NETWORK_ERRORS, describe
from proxy.wire.loose_json import as_object, as_text, load_object, with_fields
from proxy.wire.redact import scrub_error

log = logging.getLogger(__name__)
_REFUSALS = (400, 422)
# These are refusals only if they name a field that we added.
_FAILURES = (500, 501)
_REJECTS_TOOLS = re.compile(
    r"(?:support|allow|unknown|unrecognized)\w*\W.{0,40}(?:tool|function)"
    r"|(?:tool|function).{0,40}(?:not (?:\w+ )?(?:supported|enabled|allowed|available)|unsupported|requires --)",
    re.IGNORECASE,
)


async def send_exchange(exchange: Exchange) -> httpx.Response:
    if exchange.offer and exchange.offer.fallback is not None and not exchange.is_look:
        return await _send_or_drop_tools(exchange, exchange.offer.fallback)
    return await _send(exchange)


async def _send_or_drop_tools(exchange: Exchange, fallback: Json) -> httpx.Response:
    body = _our_version(exchange) or exchange.raw_body
    response = await exchange.upstream.send("POST", exchange.target, exchange.headers, body)
    if response.status_code not in (*_REFUSALS, *_FAILURES, 404):
        return response
    error = load_object(message := await _peek(exchange, response)) or {}
    said = as_text(as_object(error.get("error")).get("message") or error.get("error")) or message.decode(
        errors="replace"
    )
    if not _REJECTS_TOOLS.search(said) or any(name in said for name in exchange.added):
        return await _send(exchange, response)
    await response.aclose()
    exchange.edit(fallback)
    exchange.offer, exchange.request = None, replace(exchange.request, tools=[])
    summary = (
        f"the server rejected tools, so it was asked without them: {scrub_error(said, exchange.credentials)[:200]}"
    )
    exchange.turn.assists = [*exchange.turn.assists, Assist("no_tools", "answered", summary)]
    return await _send(exchange)


async def _send(exchange: Exchange, first: httpx.Response | None = None) -> httpx.Response:
    """`first` is the answer to our version, if that has been sent already."""
    upstream = exchange.upstream
    send = partial(upstream.send, "POST", exchange.target, exchange.headers)
    body = _our_version(exchange)
    if body is None:
        exchange.added = {}
        return first or await send(exchange.raw_body)
    response = first or await send(body)
    if response.status_code in _FAILURES:
        message = await _peek(exchange, response)
        if not any(re.search(rb"\b%b\b" % name.encode(), message) for name in exchange.added):
            return response
    elif response.status_code not in _REFUSALS:
        return response
    # The client's own request would bring back tools that the user has switched off, and lack ours.
    may_undo = not (exchange.offer and exchange.offer.answers_calls)
    if not exchange.added and not may_undo:
        return response
    await response.aclose()
    refused, exchange.added = exchange.added, {}
    response = await send(to_json(exchange.body) if exchange.edited and refused else exchange.raw_body)
    if refused and response.is_success:
        log.warning("The server refused %s, so such requests go without for a while.", ", ".join(refused))
        exchange.why_no_probs = "refused"
        upstream.note_refusal(exchange.shape)
    elif exchange.edited and may_undo:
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
                if exchange.stop_early and exchange.stop_early():
                    return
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
