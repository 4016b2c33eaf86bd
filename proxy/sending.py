"""Sends an exchange's request, and sends it again as the client wrote it if the server refuses what we added."""

import logging
import re
from typing import cast

import httpx

from proxy.exchange import Exchange
from proxy.http_client import NETWORK_ERRORS, Headers, describe
from proxy.upstream import UnreachableError, Upstream
from proxy.wire.loose_json import with_fields

log = logging.getLogger(__name__)
_REFUSALS = (400, 422)
# These are refusals only if they name a field that we added.
_FAILURES = (500, 501)


async def send_exchange(upstream: Upstream, exchange: Exchange, target: str, headers: Headers) -> httpx.Response:
    body = with_fields(exchange.raw_body, exchange.request.body, exchange.added) if exchange.added else None
    if body is None:
        exchange.added = {}
        return await upstream.send("POST", target, headers, exchange.raw_body)
    response = await upstream.send("POST", target, headers, body)
    if response.status_code in _FAILURES:
        message = await _peek(exchange, response)
        if not any(re.search(rb"\b%b\b" % name.encode(), message) for name in exchange.added):
            return response
    elif response.status_code not in _REFUSALS:
        return response
    await response.aclose()
    refused, exchange.added = exchange.added, {}
    response = await upstream.send("POST", target, headers, exchange.raw_body)
    if response.is_success:
        log.warning("The server refused %s, so such requests go without for a while.", ", ".join(refused))
        exchange.why_no_probs = "refused"
        upstream.note_refusal(exchange.shape)
    return response


def broke_off(exchange: Exchange, cause: object) -> UnreachableError:
    return UnreachableError(f"the model server at {exchange.server.url} broke off: {cause}")


async def _peek(exchange: Exchange, response: httpx.Response) -> bytes:
    """Reads the body, and leaves it to be read again."""
    stream = cast(httpx.AsyncByteStream, response.stream)
    try:
        body = b"".join([piece async for piece in stream])
    except NETWORK_ERRORS as error:
        raise broke_off(exchange, describe(error)) from None
    finally:
        await stream.aclose()
    response.stream = httpx.ByteStream(body)
    return body
