"""What waits for a person's decision, and the decision."""

from aiohttp import web

from proxy.config.schema import Config
from viewer.context import SITE, Body, error_response, json_response, read_body

routes = web.RouteTableDef()


class Decision(Body):
    choice: str


@routes.get("/api/approvals")
async def get_approvals(request: web.Request) -> web.Response:
    site = request.app[SITE]
    waiting, stopping = (site.runtime.approvals.waiting, site.runtime.stopping) if site.runtime else ([], False)
    return json_response({"approvals": waiting, "stopping": stopping, "in_use": _can_ask(site.config_file.current())})


def _can_ask(config: Config) -> bool:
    holds = any(each.receipts.mode == "hold" for each in (config, *map(config.for_agent, config.agents)))
    return holds or any(server.approve and server.agents for server in config.mcp.servers.values())


@routes.post("/api/approvals/{id}")
async def decide(request: web.Request) -> web.Response:
    runtime, choice = request.app[SITE].runtime, (await read_body(request, Decision)).choice
    if not runtime or not runtime.approvals.decide(request.match_info["id"], choice):
        return error_response(404, "this is no longer waiting: it was decided, it timed out, or its request ended")
    return json_response({"choice": choice})
