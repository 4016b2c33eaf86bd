"""What an agent did in a conversation."""

from aiohttp import web
from sqlite_utils import Database

from proxy.analysis.agent.summary.build import summarise
from proxy.records import to_json
from proxy.store.read.conversations import conversation_turns
from viewer.context import SITE, error_response, json_response

routes = web.RouteTableDef()


@routes.get("/api/conversations/{name:.+}")
async def get_conversation(request: web.Request) -> web.Response:
    name = request.match_info["name"]

    def read(db: Database) -> bytes | None:
        return to_json(summarise(turns)) if (turns := conversation_turns(db, name)) else None

    body = await request.app[SITE].readers.run(read)
    return json_response(body) if body else error_response(404, f"no conversation has the name {name[:200]!r}")
