"""The pages, which are static files, and the signal that tells them to look again."""

import asyncio
from contextlib import suppress
from pathlib import Path

from aiohttp import web

from proxy.store.database import counter
from viewer.context import SITE

routes = web.RouteTableDef()
STATIC = Path(__file__).with_name("static")
_PAGE = "{page:thoughts|monitor|trends|tools|approvals|compare|settings}"
_LONGEST_WAIT_S = 25
_LOOK_EVERY_S = 0.4

routes.static("/static", STATIC)


@routes.get("/")
async def home(request: web.Request) -> web.Response:
    raise web.HTTPFound("/thoughts/")


@routes.get(f"/{_PAGE}")
async def without_slash(request: web.Request) -> web.Response:
    raise web.HTTPFound(request.rel_url.with_path(f"{request.path}/").with_query(request.query))


@routes.get(f"/{_PAGE}/")
async def page(request: web.Request) -> web.FileResponse:
    return web.FileResponse(STATIC / "pages" / request.match_info["page"] / "index.html")


@routes.get("/api/changes")
async def changes(request: web.Request) -> web.Response:
    """The change counter, as soon as it differs from `after`. It sees other processes' writes too."""
    readers = request.app[SITE].readers
    count = await readers.run(counter, "changes")
    with suppress(TimeoutError):
        async with asyncio.timeout(_LONGEST_WAIT_S):
            while str(count) == request.query.get("after"):
                await asyncio.sleep(_LOOK_EVERY_S)
                count = await readers.run(counter, "changes")
    return web.json_response({"changes": count})
