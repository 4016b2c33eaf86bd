"""Who may use a port, where that takes a key."""

from collections.abc import Iterable, Mapping
from hmac import compare_digest

from proxy.config import ProxyConfig, ViewerConfig
from proxy.guard import is_loopback


def keys_of(listener: ProxyConfig | ViewerConfig) -> tuple[str, ...]:
    return listener.api_keys if isinstance(listener, ProxyConfig) else tuple(filter(None, [listener.token]))


def unprotected(listener: ProxyConfig | ViewerConfig, address: str) -> str | None:
    """Why a port at this address may not be served as it is set up."""
    if is_loopback(address) or keys_of(listener) or listener.allow_unauthenticated:
        return None
    table, key = ("proxy", "api_keys") if isinstance(listener, ProxyConfig) else ("viewer", "token")
    return (
        f"{address} is not loopback, so anyone who can reach it could use it; "
        f"set {table}.{key}, or accept that with {table}.allow_unauthenticated = true"
    )


def offered_keys(headers: Mapping[str, str]) -> list[str]:
    """As OpenAI's clients send a key, and as Anthropic's do."""
    scheme, _, bearer = headers.get("Authorization", "").partition(" ")
    return [key for key in (bearer.strip() if scheme.lower() == "bearer" else "", headers.get("X-Api-Key", "")) if key]


def is_known(offered: Iterable[str], known: Iterable[str]) -> bool:
    return any(compare_digest(a.encode(errors="replace"), b.encode()) for b in known for a in offered)
