"""Sends an exchange's request, and sends it again as the client wrote it if the server refuses what we added."""

import logging

import httpx

from proxy.exchange import Exchange
from proxy.http_client import Headers
from proxy.upstream import Upstream
from proxy.wire.loose_json import with_fields

log = logging.getLogger(__name__)
_REFUSALS = (400, 422)


async def send_exchange(upstream: Upstream, exchange: Exchange, target: str, headers: Headers) -> httpx.Response:
    if not exchange.added:
        return await upstream.send("POST", target, headers, exchange.raw_body)
    body = with_fields(exchange.raw_body, exchange.request.body, exchange.added)
    response = await upstream.send("POST", target, headers, body)
    if response.status_code not in _REFUSALS:
        return response
    await response.aclose()
    refused, exchange.added = exchange.added, {}
    response = await upstream.send("POST", target, headers, exchange.raw_body)
    if response.is_success:
        log.warning("The server refused %s, so such requests go without for a while.", ", ".join(refused))
        exchange.why_no_probs = "refused"
        upstream.note_refusal(exchange.shape)
    return response
