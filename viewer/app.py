"""The side port's application."""

import sqlite3

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client.aiohttp import make_aiohttp_handler
from pydantic import ValidationError

from proxy.errors import UserError, first_problem
from proxy.http.auth import CHALLENGE, denial
from proxy.store.database import NotStoredError
from viewer import pages
from viewer.api import approvals, compare, doctor, jobs, mcp, settings, stats, tools, turn_edits, turn_view, turns
from viewer.context import POLICY, SITE, Site, TooLargeError, error_response, json_response
from viewer.lab import injection as inject_report
from viewer.lab import pages as lab_pages
from viewer.lab import scope as scope_api
from viewer.lab.reflection import report as reflect_report
from viewer.lab.reflection import routes as reflect_api
from viewer.live import routes as live_api
from viewer.reports import turns as report

ROUTES = [
    approvals.routes,
    compare.routes,
    doctor.routes,
    turn_edits.routes,
    inject_report.routes,
    jobs.routes,
    lab_pages.routes,
    stats.routes,
    live_api.routes,
    mcp.routes,
    pages.routes,
    reflect_api.routes,
    reflect_report.routes,
    report.routes,
    scope_api.routes,
    settings.routes,
    tools.routes,
    turn_view.routes,
    turns.routes,
]


def application(site: Site) -> web.Application:
    app = web.Application(middlewares=[_guard])
    app[SITE] = site
    for routes in ROUTES:
        app.add_routes(routes)
    app.router.add_get("/healthz", _health)
    if site.runtime:
        app.router.add_get("/metrics", make_aiohttp_handler(site.runtime.metrics.registry))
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
        return error_response(400, first_problem(error))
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
    recording = {"writable": not runtime.writer.stuck, "waiting": len(runtime.writer)}
    return json_response(
        {"status": "ok", "upstream": upstreams[runtime.upstream.name], "upstreams": upstreams, "recording": recording}
    )
