"""The side port's application."""

import sqlite3
from collections.abc import Iterable

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import ValidationError

from proxy.errors import UserError
from proxy.http.auth import CHALLENGE, denial
from proxy.store.database import NotStoredError
from viewer import pages
from viewer.api import approvals, conversations, jobs, mcp, overview, stats, turn_edits, turn_view, turns
from viewer.context import (
    POLICY,
    SITE,
    Site,
    TooLargeError,
    error_response,
    invalid_response,
    json_response,
    lazy_handler,
)
from viewer.lab import routes as lab
from viewer.live import routes as live
from viewer.reports import turns as report

ROUTES: list[Iterable[web.AbstractRouteDef]] = [
    *(each.routes for each in (approvals, jobs, lab, live, mcp, pages, report, stats, turn_edits, turn_view, turns)),
    conversations.routes,
    overview.routes,
    [
        web.get("/api/compare", lazy_handler("viewer.api.compare", "get_comparison")),
        web.get("/api/doctor", lazy_handler("viewer.api.doctor", "quick_checks")),
        web.post("/api/doctor", lazy_handler("viewer.api.doctor", "all_checks")),
        web.get("/api/replays/choices", lazy_handler("viewer.api.replays", "get_choices")),
        web.post("/api/replays/plan", lazy_handler("viewer.api.replays", "plan")),
        web.get("/api/replays/{id}", lazy_handler("viewer.api.replays", "get_result")),
        web.get("/api/replays/{id}/votes", lazy_handler("viewer.api.votes", "get_next")),
        web.post("/api/replays/{id}/votes", lazy_handler("viewer.api.votes", "vote")),
        web.get("/api/settings", lazy_handler("viewer.api.settings", "get_settings")),
        web.patch("/api/settings", lazy_handler("viewer.api.settings", "change_setting")),
        web.get("/api/tools", lazy_handler("viewer.api.tools", "get_tools")),
        web.patch("/api/tools", lazy_handler("viewer.api.tools", "switch_tool")),
    ],
]


def application(site: Site) -> web.Application:
    app = web.Application(middlewares=[_guard])
    app[SITE] = site
    for routes in ROUTES:
        app.add_routes(routes)
    app.router.add_get("/healthz", _health)
    if site.runtime:
        app.router.add_get("/metrics", stats.metrics_handler(site.runtime.metrics))
    app.on_response_prepare.append(_add_headers)
    return app


@web.middleware
async def _guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    if denied := denial(request, request.app[SITE].config_file.current().viewer):
        if denied.status == 401 and request.path == "/healthz":
            return json_response({"status": "ok"})
        response = error_response(*denied)
        response.headers.update(CHALLENGE if denied.status == 401 else {})
        return response
    try:
        return await handler(request)
    except ValidationError as error:
        return invalid_response(error)
    except TooLargeError as error:
        return error_response(413, str(error))
    except NotStoredError as error:
        return error_response(404, str(error))
    except UserError as error:
        return error_response(400, str(error))
    except sqlite3.OperationalError as error:
        return error_response(503, f"the database cannot be used just now: {error}")


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers["X-Content-Type-Options"] = "nosniff"
    response.headers["Cross-Origin-Resource-Policy"] = "same-origin"
    response.headers["Referrer-Policy"] = "no-referrer"
    response.headers.setdefault("Content-Security-Policy", POLICY)
    response.headers.setdefault("Cache-Control", "no-store")


async def _health(request: web.Request) -> web.Response:
    """200 while thinktap itself runs, whatever the state of the model server."""
    runtime = request.app[SITE].runtime
    if runtime is None:
        return json_response({"status": "ok"})
    upstreams = {
        each.name: {"url": each.url or None, "up": each.server is not None, "kind": each.server and each.server.kind}
        for each in runtime.upstreams.all
    }
    problem = runtime.writer.problem
    recording = {"writable": problem is None, "waiting": len(runtime.writer), "problem": problem}
    servers = {"upstream": upstreams[runtime.upstream.name], "upstreams": upstreams}
    return json_response({"status": "ok", **servers, "recording": recording, "quiet_s": runtime.traffic.quiet_s})
