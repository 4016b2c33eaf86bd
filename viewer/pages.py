"""The pages, which are static files, and the signal that tells them that the record has changed."""

import asyncio
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from aiohttp import web

from proxy.errors import UserError
from proxy.store.database import counter
from viewer.context import POLICY, SITE

routes = web.RouteTableDef()
STATIC = Path(__file__).with_name("static")
_PAGE = "{page:thoughts|monitor|trends|usage|tools|approvals|compare|settings}"
_LONGEST_WAIT_S = 25
_POLL_S = 0.4
# Plotly writes style elements, and draws into images of its own.
_LAB_POLICY = POLICY.replace("style-src 'self'", "style-src 'self' 'unsafe-inline'").replace(
    "img-src 'self'", "img-src 'self' data: blob:"
)

routes.static("/static", STATIC)


def plotly_script() -> Path:
    """Found without importing Plotly, which is slow."""
    if (spec := find_spec("plotly")) is None or spec.origin is None:
        raise UserError("the charts need the lab extra, which is Plotly: pipx inject thinktap plotly")
    return Path(spec.origin).parent / "package_data" / "plotly.min.js"


@routes.get("/")
async def home(request: web.Request) -> web.FileResponse:
    return web.FileResponse(STATIC / "pages" / "overview" / "index.html")


@routes.get("/lab")
@routes.get(f"/{_PAGE}")
async def without_slash(request: web.Request) -> web.Response:
    raise web.HTTPFound(request.rel_url.with_path(f"{request.path}/").with_query(request.query))


@routes.get(f"/{_PAGE}/")
async def page(request: web.Request) -> web.FileResponse:
    return web.FileResponse(STATIC / "pages" / request.match_info["page"] / "index.html")


@routes.get("/lab/")
@routes.get("/lab/{page:claims|reflect|inject}/")
async def lab_page(request: web.Request) -> web.FileResponse:
    path = STATIC / "pages" / request.match_info.get("page", "scope") / "index.html"
    return web.FileResponse(path, headers={"Content-Security-Policy": _LAB_POLICY})


@routes.get("/lab/plotly.js")
async def plotly(request: web.Request) -> web.FileResponse:
    return web.FileResponse(plotly_script(), headers={"Cache-Control": "no-cache"})


@routes.get("/api/changes")
async def changes(request: web.Request) -> web.Response:
    """The change counter, as soon as it differs from `after`. It sees other processes' writes too."""
    readers = request.app[SITE].readers
    count = await readers.run(counter, "changes")
    with suppress(TimeoutError):
        async with asyncio.timeout(_LONGEST_WAIT_S):
            while str(count) == request.query.get("after"):
                await asyncio.sleep(_POLL_S)
                count = await readers.run(counter, "changes")
    return web.json_response({"changes": count})
