"""Who may use a port, where that takes a key."""

import base64
from collections.abc import Iterable
from hmac import compare_digest
from typing import Literal, NamedTuple

from aiohttp import web

from proxy.config.schema import ProxyConfig, ViewerConfig
from proxy.http.origin_check import is_loopback, refusal

KEY_HEADERS = ("authorization", "x-api-key", "x-goog-api-key")
CHALLENGE = {"WWW-Authenticate": 'Basic realm="thinktap: any name, and the key as the password"'}
Port = ProxyConfig | ViewerConfig


class Denial(NamedTuple):
    status: Literal[401, 403]
    reason: str


def denial(request: web.BaseRequest, port: Port) -> Denial | None:
    table, setting, keys = _protection(port)
    # The keys may have been taken out of the settings since the port was opened.
    local_address = request.transport and request.transport.get_extra_info("sockname")
    if local_address and (problem := unprotected(port, local_address[0])):
        return Denial(403, problem)
    # A page that has rebound its name to this machine has no key, so with keys any Host will do.
    if reason := refusal(request.headers, port, table, any_host=bool(keys)):
        return Denial(403, reason)
    if keys and not is_preflight(request) and not any(holds_key(offer, keys) for offer in _offers(request, port)):
        return Denial(401, f"the key is missing or wrong; send {table}.{setting} as a bearer token")
    return None


def is_preflight(request: web.BaseRequest) -> bool:
    """A browser asks this without a key, so nothing may be done for it but to answer the question."""
    return request.method == "OPTIONS" and all(
        name in request.headers for name in ("Origin", "Access-Control-Request-Method")
    )


def unprotected(port: Port, address: str) -> str | None:
    """Why a port at this address may not be served as it is set up."""
    table, setting, keys = _protection(port)
    if is_loopback(address) or keys or port.allow_unauthenticated:
        return None
    return (
        f"{address} is not loopback, so anyone who can reach it could use it; "
        f"set {table}.{setting}, or accept that with {table}.allow_unauthenticated = true"
    )


def holds_key(header: str, keys: Iterable[str]) -> bool:
    """As a bearer token, as the password that a browser asked for, or bare."""
    scheme, _, value = header.strip().partition(" ")
    offered = (value.strip() or scheme).encode(errors="replace")
    if scheme.lower() == "basic":
        try:
            offered = base64.b64decode(offered).partition(b":")[2]
        except ValueError:
            return False
    return any(compare_digest(offered, key.encode()) for key in keys)


def _offers(request: web.BaseRequest, port: Port) -> list[str]:
    """Gemini's clients may put their key in the URL."""
    in_url = [request.query.get("key", "")] if isinstance(port, ProxyConfig) else []
    return [*(request.headers.get(name, "") for name in KEY_HEADERS), *in_url]


def _protection(port: Port) -> tuple[Literal["proxy", "viewer"], str, tuple[str, ...]]:
    if isinstance(port, ProxyConfig):
        return "proxy", "api_keys", port.api_keys
    return "viewer", "token", (port.token,) if port.token else ()
