"""What waits for a person's decision, and the decision."""

from aiohttp import web

from viewer.context import SITE, Body, error_response, json_response, read_body

routes = web.RouteTableDef()


class Decision(Body):
    choice: str


@routes.get("/api/approvals")
async def get_approvals(request: web.Request) -> web.Response:
    runtime = request.app[SITE].runtime
    waiting = runtime.approvals.waiting if runtime else []
    return json_response({"approvals": waiting, "stopping": bool(runtime and runtime.stopping)})


@routes.post("/api/approvals/{id}")
async def decide(request: web.Request) -> web.Response:
    runtime, choice = request.app[SITE].runtime, (await read_body(request, Decision)).choice
    if not runtime or not runtime.approvals.decide(request.match_info["id"], choice):
        return error_response(404, "this is no longer waiting: it was decided, it timed out, or its request ended")
    return json_response({"choice": choice})
