"""Sends an exchange's request, and sends it again with less of ours in it if the server rejects it."""

import asyncio
import logging
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import httpx
import orjson

from proxy.exchange import Exchange
from proxy.http.headers import peek
from proxy.records import Assist, Json, to_json
from proxy.rounds import without_keys
from proxy.runtime import Runtime
from proxy.upstream.http_client import NETWORK_ERRORS, UnreachableError, describe
from proxy.wire.loose_json import as_object, as_text, load_object, with_fields
from proxy.wire.tap import Tap

log = logging.getLogger(__name__)
# How long a finish reason waits for the usage and [DONE] that should follow it.
CLOSING_WAIT_S = 2.0
# A connection can be used again only if its body is read to the end, which usually comes right after [DONE].
_END_OF_BODY_WAIT_S = 0.05
_BAD_REQUEST = (400, 422)
# These blame the request only if their message does.
_FAILURES = (404, 500, 501)
_REJECTS_TOOLS = re.compile(
    r"(?:support|allow|unknown|unrecognized)\w*\W.{0,40}(?:tool|function)"
    r"|(?:tool|function).{0,40}(?:not (?:\w+ )?(?:supported|enabled|allowed|available)|unsupported|requires --)",
    re.IGNORECASE,
)


class Rejection(NamedTuple):
    status: int
    message: str
    names_added_field: bool


def _without_tools(exchange: Exchange, rejection: Rejection) -> bool:
    fallback = exchange.offer and exchange.offer.fallback
    if not fallback or rejection.names_added_field or not _REJECTS_TOOLS.search(rejection.message):
        return False
    exchange.body, exchange.offer, exchange.request = fallback, None, replace(exchange.request, tools=[])
    said = without_keys(exchange, rejection.message)[:200]
    assist = Assist("no_tools", "answered", f"the server rejected tools, so it was asked without them: {said}")
    exchange.turn.assists = [*exchange.turn.assists, assist]
    return True


def _without_added_fields(exchange: Exchange, rejection: Rejection) -> bool:
    if not exchange.added or not (rejection.status in _BAD_REQUEST or rejection.names_added_field):
        return False
    exchange.added = {}
    return True


def _as_the_client_wrote_it(exchange: Exchange, rejection: Rejection) -> bool:
    # That would bring back tools which the user has switched off, and lack ours.
    if not exchange.edited or rejection.status not in _BAD_REQUEST or (exchange.offer and exchange.offer.answers_calls):
        return False
    exchange.body = exchange.request.body
    return True


# Each changes the request if that may answer the rejection, and says whether it did. They are tried once, in order.
VARIANTS: list[Callable[[Exchange, Rejection], bool]] = [_without_tools, _without_added_fields, _as_the_client_wrote_it]


async def send_exchange(exchange: Exchange) -> httpx.Response:
    response = await _send(exchange)
    for vary in VARIANTS:
        is_ours = exchange.edited or exchange.added or exchange.offer
        if not is_ours or response.status_code not in (*_BAD_REQUEST, *_FAILURES):
            break
        added = exchange.added
        if vary(exchange, await _rejection(exchange, response)):
            await response.aclose()
            response = await _send(exchange)
            if added and not exchange.added and response.is_success:
                _go_without(exchange, added)
    return response


def note_late_refusal(exchange: Exchange) -> None:
    """A gateway that has answered 200 already passes a refusal on inside the stream, too late to ask again."""
    if exchange.reply.error and not exchange.reply.has_output and _names_added_field(exchange, exchange.reply.error):
        _go_without(exchange, exchange.added)


def _go_without(exchange: Exchange, added: Json) -> None:
    log.warning("The server refused %s, so such requests go without for a while.", ", ".join(added))
    exchange.why_no_probs = "refused"
    exchange.route.upstream.note_refusal(exchange.shape)


def _names_added_field(exchange: Exchange, text: str) -> bool:
    return any(re.search(rf"\b{name}\b", text) for name in exchange.added)


async def listen(runtime: Runtime, exchange: Exchange) -> None:
    """For a request of our own. It is streamed, because only then does hanging up always free the server's slot."""
    try:
        response = await send_exchange(exchange)
        tap = exchange.new_tap(runtime.recording_failed)
        try:
            if not await _read(exchange, response, tap):
                return
        except NETWORK_ERRORS:
            if not tap.reply.finished:
                raise
        finally:
            await response.aclose()
        tap.end()
        if not tap.reply.finished:
            tap.reply.fail(f"the server ended its reply early (HTTP {response.status_code})")
    except (UnreachableError, *NETWORK_ERRORS) as error:
        exchange.reply.fail(describe(error))


async def _read(exchange: Exchange, response: httpx.Response, tap: Tap) -> bool:
    """Reads until the reply is over, even if the server leaves its socket open. False if it was stopped early."""
    incoming, reply, now = exchange.incoming, tap.reply, asyncio.get_running_loop().time
    with suppress(TimeoutError):
        async with asyncio.timeout(None) as patience:
            async for data in response.aiter_bytes():
                tap.feed(data)
                if incoming.first_token_s is None:
                    incoming.note_first_token()
                if incoming.stop_early and incoming.stop_early():
                    return False
                if reply.finished:
                    deadline = now() + (_END_OF_BODY_WAIT_S if reply.ended else CLOSING_WAIT_S)
                    patience.reschedule(min(deadline, patience.when() or deadline))
                elif patience.when():  # another choice has begun
                    patience.reschedule(None)
    return True


def broke_off(exchange: Exchange, cause: object) -> UnreachableError:
    return UnreachableError(f"the model server at {exchange.route.server.url} broke off: {cause}")


async def _send(exchange: Exchange) -> httpx.Response:
    route, body = exchange.route, _our_version(exchange)
    if body is None:
        exchange.added = {}
    return await route.upstream.send("POST", route.target, route.headers, body or exchange.raw_body)


def _our_version(exchange: Exchange) -> bytes | None:
    if exchange.edited:
        try:
            return to_json(exchange.body | exchange.added)
        except orjson.JSONEncodeError:  # nested too deeply
            exchange.body = exchange.request.body
    return with_fields(exchange.raw_body, exchange.body, exchange.added) if exchange.added else None


async def _rejection(exchange: Exchange, response: httpx.Response) -> Rejection:
    """Reads the start of the body, and leaves all of it to be read."""
    try:
        start = await peek(response)
    except NETWORK_ERRORS as error:
        await response.aclose()
        raise broke_off(exchange, describe(error)) from None
    error_field, text = (load_object(start) or {}).get("error"), start.decode(errors="replace")
    message = as_text(as_object(error_field).get("message") or error_field) or text
    return Rejection(response.status_code, message, _names_added_field(exchange, text))
