"""The lab's routes. Their modules are slow to import, so each is loaded by its first request, off the event loop."""

import asyncio
from importlib import import_module

from aiohttp import web
from aiohttp.typedefs import Handler


def _lazy(module: str, name: str) -> Handler:
    async def handle(request: web.Request) -> web.StreamResponse:
        handler: Handler = getattr(await asyncio.to_thread(import_module, f"viewer.lab.{module}"), name)
        return await handler(request)

    return handle


routes = [
    web.get("/api/inject/batteries/{id}", _lazy("injection", "get_battery")),
    web.get("/api/inject/tally", _lazy("injection", "get_tally")),
    web.get("/lab/inject/report/{id}", _lazy("injection", "get_report")),
    web.get("/api/scope/diff", _lazy("scope", "get_diff")),
    web.post("/api/scope/path", _lazy("scope", "make_path")),
    web.post("/api/scope/import", _lazy("scope", "import_runs")),
    web.get("/api/scope/{id}", _lazy("scope", "get_run")),
    web.get("/api/scope/{id}/tree", _lazy("scope", "get_tree")),
    web.put("/api/scope/{id}/bookmarks", _lazy("scope", "put_bookmarks")),
    web.get("/api/reflect/templates", _lazy("reflection.routes", "get_templates")),
    web.put("/api/reflect/templates/{name}", _lazy("reflection.routes", "put_template")),
    web.delete("/api/reflect/templates/{name}", _lazy("reflection.routes", "delete_template")),
    web.post("/api/reflect/import", _lazy("reflection.routes", "import_file")),
    web.get("/api/reflect/loops/{id}", _lazy("reflection.report", "get_loop")),
    web.get("/lab/reflect/report/{id}", _lazy("reflection.report", "get_report")),
]
