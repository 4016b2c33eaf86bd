"""The lab's pages, and the chart library that they load."""

from importlib.util import find_spec
from pathlib import Path

from aiohttp import web

from proxy.errors import UserError
from viewer.context import POLICY
from viewer.pages import STATIC

routes = web.RouteTableDef()
# Plotly writes style elements, and draws into images of its own.
LAB_POLICY = POLICY.replace("style-src 'self'", "style-src 'self' 'unsafe-inline'").replace(
    "img-src 'self'", "img-src 'self' data: blob:"
)


def plotly_script() -> Path:
    """Found without importing Plotly, which is slow."""
    if (spec := find_spec("plotly")) is None or spec.origin is None:
        raise UserError("the charts need the lab extra, which is Plotly: pipx inject thinktap plotly")
    return Path(spec.origin).parent / "package_data" / "plotly.min.js"


@routes.get("/lab")
async def without_slash(request: web.Request) -> web.Response:
    raise web.HTTPFound(request.rel_url.with_path("/lab/").with_query(request.query))


@routes.get("/lab/")
@routes.get("/lab/{page:claims|reflect|inject}/")
async def page(request: web.Request) -> web.FileResponse:
    path = STATIC / "pages" / request.match_info.get("page", "scope") / "index.html"
    return web.FileResponse(path, headers={"Content-Security-Policy": LAB_POLICY})


@routes.get("/lab/plotly.js")
async def plotly(request: web.Request) -> web.FileResponse:
    return web.FileResponse(plotly_script(), headers={"Cache-Control": "no-cache"})
