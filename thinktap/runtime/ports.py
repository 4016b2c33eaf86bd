"""Opens a port, serves on it, and lets its replies finish when it closes."""

import asyncio
import errno
import os
import socket
from contextlib import AsyncExitStack
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from proxy.config.schema import ProxyConfig, ViewerConfig
from proxy.errors import UserError
from proxy.http.auth import unprotected
from proxy.http.headers import error_response
from proxy.http.resuming import UNATTENDED
from proxy.runtime import Runtime
from proxy.wire.dialects.registry import CHAT
from thinktap.runtime.console import log

_PORT_FLAGS = {"proxy": "--port", "viewer": "--viewer-port"}
_SHUTDOWN_S = 1.0


def listen(listener: ProxyConfig | ViewerConfig, table: str) -> socket.socket:
    host, port = listener.host, listener.port
    if problem := unprotected(listener, host):
        raise UserError(problem)
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=1024
        )
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise UserError(f"port {port} is already in use; choose another with {_PORT_FLAGS[table]}") from None
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise UserError(f"cannot listen on {host}:{port}: {reason}") from None


async def serve_on(stack: AsyncExitStack, listening: socket.socket, app: web.Application) -> web.SockSite:
    # Cancelling the handler is how a hang-up is noticed while nothing is being written.
    runner = web.AppRunner(app, handler_cancellation=True, access_log=None, shutdown_timeout=_SHUTDOWN_S)
    await runner.setup()
    stack.push_async_callback(runner.cleanup)
    site = web.SockSite(runner, listening, backlog=1024)
    await site.start()
    return site


async def serve_and_drain(
    stack: AsyncExitStack, listening: socket.socket, app: web.Application, runtime: Runtime, hurry: asyncio.Event | None
) -> None:
    """aiohttp's own grace period cannot be cut short, and drops the rest of a request that is still arriving."""
    methods: dict[asyncio.Task[Any], str] = {}

    @web.middleware
    async def track(request: web.Request, handler: Handler) -> web.StreamResponse:
        if runtime.stopping:
            refusal = error_response(request, CHAT, 503, "shutting_down", "thinktap is stopping")
            refusal.force_close()
            return refusal
        if task := asyncio.current_task():
            methods[task] = request.method
            task.add_done_callback(methods.pop)
        return await handler(request)

    async def drain() -> None:
        await site.stop()
        # A GET is no reply, and may be a server's event feed that never ends.
        if replies := [task for task, method in methods.items() if method != "GET"] + [*app.get(UNATTENDED, ())]:
            limit_s = runtime.config_file.current().proxy.shutdown_s
            log.info("Stopping. Replies in flight (%d) get %g s; a second signal ends them now.", len(replies), limit_s)
            endings = [asyncio.create_task(end) for end in (asyncio.wait(replies), (hurry or asyncio.Event()).wait())]
            await asyncio.wait(endings, timeout=limit_s, return_when=asyncio.FIRST_COMPLETED)
            for ending in endings:
                ending.cancel()
        for task in methods:
            task.cancel()

    app.middlewares.append(track)
    site = await serve_on(stack, listening, app)
    stack.push_async_callback(drain)


def url_of(listening: socket.socket) -> str:
    return root_url(*listening.getsockname()[:2])


def root_url(host: str, port: int) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
