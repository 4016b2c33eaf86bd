"""Keeps web pages on other sites away from both ports, DNS rebinding included."""

import asyncio
import socket
from collections.abc import Collection, Mapping
from functools import lru_cache
from ipaddress import ip_address
from typing import Literal
from urllib.parse import urlsplit

from proxy.config.schema import Listener

# Electron, Tauri, Capacitor and VS Code. Browser extensions and sandboxed frames ("null") are not among them.
_DESKTOP_SCHEMES = ("app", "file", "tauri", "capacitor", "electron", "vscode-file", "vscode-webview", "wails")


@lru_cache(maxsize=64)
def is_loopback(name: str) -> bool:
    try:
        return ip_address(name).is_loopback
    except ValueError:
        return name == "localhost" or name.endswith(".localhost")


def refusal(
    headers: Mapping[str, str], listener: Listener, table: Literal["proxy", "viewer"], any_host: bool
) -> str | None:
    """Why the request may not be served, naming the setting that would allow it."""
    host = headers.get("Host", "localhost").lower()
    name = _host_name(f"//{host}")
    allowed = [entry.lower() for entry in (*listener.allowed_hosts, listener.host)]
    if not (any_host or is_loopback(name) or name in allowed or host in allowed or "*" in allowed):
        return f"the Host {host!r} is not this machine's loopback; to allow it, add it to {table}.allowed_hosts"
    origin = headers.get("Origin")
    if origin is None:
        return None
    origin = origin.lower()
    scheme, _, authority = origin.partition("://")
    allowed = [entry.lower().rstrip("/") for entry in listener.allowed_origins]
    is_web = scheme in ("http", "https")
    if (is_web and authority == host) or origin in allowed or "*" in allowed:
        return None
    if table == "proxy" and (scheme in _DESKTOP_SCHEMES or (is_web and is_loopback(_host_name(origin)))):
        return None
    return f"the Origin {origin!r} is foreign; to allow it, add it to {table}.allowed_origins"


async def is_own_address(url: str, own_ports: Collection[int]) -> bool:
    parts = urlsplit(url)
    if (parts.port or (443 if parts.scheme == "https" else 80)) not in own_ports:
        return False
    try:
        for family, *_, address in await asyncio.get_running_loop().getaddrinfo(parts.hostname, 0):
            # Only this machine's own addresses can be bound.
            with socket.socket(family) as trial:
                trial.bind(address)
    except OSError:
        return False
    return True


def _host_name(url: str) -> str:
    try:
        parts = urlsplit(url)
    except ValueError:
        return ""
    return "" if "@" in parts.netloc else (parts.hostname or "").rstrip(".")
