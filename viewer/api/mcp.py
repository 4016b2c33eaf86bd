"""`/mcp`: hands each request to the MCP SDK, which speaks ASGI. Nothing outlives a request."""

import asyncio
from collections.abc import MutableMapping
from typing import TYPE_CHECKING, Any

from aiohttp import web

from proxy.errors import UserError
from proxy.http.request_info import read_caller
from proxy.store.pool import Readers
from viewer.context import SITE

if TYPE_CHECKING:
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

Message = MutableMapping[str, Any]
routes = web.RouteTableDef()


@routes.post("/mcp")
@routes.post("/mcp/")
@routes.post("/agent/{agent}/mcp")
@routes.post("/agent/{agent}/mcp/")
async def mcp(request: web.Request) -> web.Response:
    agent, body = _confined_to(request), await request.read()
    manager = await asyncio.to_thread(_manager, request.app[SITE].readers, agent)
    incoming: asyncio.Queue[Message] = asyncio.Queue()
    incoming.put_nowait({"type": "http.request", "body": body})
    sent: list[Message] = []

    async def send(message: Message) -> None:
        sent.append(message)

    headers = [(name.lower(), value) for name, value in request.raw_headers]
    scope = {"type": "http", "method": "POST", "path": "/mcp", "query_string": b"", "headers": headers}
    async with manager.run():
        await manager.handle_request(scope, incoming.get, send)
    start, *pieces = sent
    return web.Response(
        status=start["status"],
        headers=[(name.decode(), value.decode()) for name, value in start["headers"]],
        body=b"".join(piece.get("body", b"") for piece in pieces),
    )


def _confined_to(request: web.Request) -> str | None:
    """A confinement that is misspelt, empty or ambiguous is refused, since ignoring it would open every turn."""
    if unknown := request.query.keys() - {"agent"}:
        raise UserError(f"{min(unknown)}: the only parameter is agent")
    given = [
        *request.match_info.values(),
        *request.query.getall("agent", []),
        *request.headers.getall("X-Thinktap-Agent", []),
    ]
    if not all(name.strip() for name in given):
        raise UserError("agent: the name is empty")
    names = {read_caller(name, {}).agent for name in given}
    if len(names) > 1:
        raise UserError("agent: the request names more than one")
    return next(iter(names), None)


def _manager(readers: Readers, agent: str | None) -> "StreamableHTTPSessionManager":
    from mcp.server.transport_security import TransportSecuritySettings

    from introspection.mcp_server.server import make_server

    server = make_server(readers, agent)
    # The side port's guard has checked Host and Origin already, by the user's settings.
    unchecked = TransportSecuritySettings(enable_dns_rebinding_protection=False)
    server.streamable_http_app(stateless_http=True, json_response=True, transport_security=unchecked)
    return server.session_manager
