"""The database and the ports."""

import asyncio
import errno
import os
import shutil
import socket
from pathlib import Path
from urllib.parse import urlsplit

import httpx

from introspection.doctor.findings import Finding
from proxy.config.schema import Config, ProxyConfig, ViewerConfig
from proxy.errors import UserError
from proxy.http.auth import unprotected
from proxy.store.database import DamagedError, TooNewError, first_damage, inspected, needs_migrating
from proxy.store.maintenance.corruption import set_aside_files
from proxy.upstream.http_client import NETWORK_ERRORS, Client
from proxy.wire.loose_json import as_text, load_object

_LITTLE_ROOM = 200e6
_ANSWER_S = 3
_RESTORE = "Stop thinktap and restore a backup, as docs/running.md describes."


def check_database(path: Path, thorough: bool) -> list[Finding]:
    folder = next(parent for parent in path.absolute().parents if os.path.exists(parent))  # noqa: PTH110 (never raises)
    writable = folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)
    if not writable or (path.exists() and not os.access(path, os.W_OK)):
        return [
            Finding("database", "fault", f"{path} cannot be written.", "Make it yours, or choose another --data-dir.")
        ]
    findings = [_contents(path, thorough)]
    if (free := shutil.disk_usage(folder).free) < _LITTLE_ROOM:
        fix = "Make room, or lower thoughts.max_size_gb."
        findings.append(Finding("disk", "gap" if free else "fault", f"{free / 1e6:.0f} MB are free in {folder}.", fix))
    if kept := set_aside_files(path.parent):
        detail = f"Damaged databases that were set aside: {len(kept)}. The latest is {kept[-1]}."
        findings.append(
            Finding("set aside", "gap", detail, "Rescue the turns (docs/running.md), then delete the files.")
        )
    return findings


def _contents(path: Path, thorough: bool) -> Finding:
    if not path.exists():
        return Finding("database", "ok", f"{path} will be made at the first start.")
    try:
        with inspected(path) as db:
            outdated = needs_migrating(db, path)
            if thorough and (damage := first_damage(db.conn, "quick_check")):
                raise DamagedError(path, damage)
            if outdated:
                return Finding("database", "ok", f"{path} will be brought up to date at the next start.")
            turns = db["turns"].count
    except DamagedError as error:
        fix = f"{_RESTORE} Otherwise `thinktap serve` sets it aside when it meets the damage, and starts a new one."
        return Finding("database", "fault", f"{path} is damaged ({error.reason}).", fix)
    except TooNewError as error:
        detail, _, fix = str(error).rpartition("; ")
        return Finding("database", "fault", f"{detail}.", f"{fix.capitalize()}.")
    except UserError as error:
        return Finding("database", "fault", str(error), "Close other programs that use it, and check the disk.")
    checked = " Its pages are sound." if thorough else ""
    held = f"{turns:,} turn{'s' * (turns != 1)} in {path.stat().st_size / 1e6:.1f} MB"
    return Finding("database", "ok", f"{path} has {held}.{checked}")


async def check_ports(config: Config) -> list[Finding]:
    if config.proxy.port == config.viewer.port != 0 and config.proxy.host == config.viewer.host:
        return [Finding("ports", "fault", f"Both ports are {config.proxy.port}.", "Change proxy.port or viewer.port.")]
    return [await _port(config, "proxy", config.proxy), await _port(config, "viewer", config.viewer)]


async def _port(config: Config, table: str, listener: ProxyConfig | ViewerConfig) -> Finding:
    check, address = f"{table} port", f"{listener.host}:{listener.port}"
    if problem := unprotected(listener, listener.host):
        detail, _, fix = problem.partition("; ")
        return Finding(check, "fault", f"{detail}.", f"{fix.capitalize()}.")
    try:
        family = socket.AF_INET6 if ":" in listener.host else socket.AF_INET
        socket.create_server((listener.host, listener.port), family=family).close()
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            detail = f"Nothing can listen on {address}: {error.strerror}."
            return Finding(check, "fault", detail, f"Change {table}.host or {table}.port.")
        if listener.port in await _running_ports(config.viewer):
            return Finding(check, "ok", f"thinktap is running on {address}.")
        fix = f"Stop that program, or run `thinktap config set {table}.port NUMBER`."
        return Finding(check, "fault", f"{address} is taken, and not by a thinktap with these settings.", fix)
    return Finding(check, "ok", f"{address} is free." if listener.port else "A free port is chosen at each start.")


async def _running_ports(viewer: ViewerConfig) -> list[int | None]:
    """The proxy passes every route on, so it is the viewer that is asked for both."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(viewer.host, viewer.host)
    root = httpx.URL(scheme="http", host=host, port=viewer.port)
    token = {"Authorization": f"Bearer {viewer.token}"} if viewer.token else {}
    try:
        async with asyncio.timeout(_ANSWER_S), Client() as client:
            response = await client.send(httpx.Request("GET", root.join("/api/settings"), headers=token))
    except NETWORK_ERRORS:
        return []
    settings = load_object(response.content) or {}
    return [viewer.port, urlsplit(as_text(settings["proxy_url"])).port] if "proxy_url" in settings else []
