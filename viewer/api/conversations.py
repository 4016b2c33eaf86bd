"""What an agent did in a conversation."""

from dataclasses import fields

from aiohttp import web
from sqlite_utils import Database

from proxy.analysis.agent.summary.build import standing_flags, summarise
from proxy.records import to_json
from proxy.store.read.conversations import conversation_turns
from viewer.context import SITE, error_response, json_response
from viewer.wording import explanations, with_plain_failures

routes = web.RouteTableDef()


@routes.get("/api/conversations/{name:.+}")
async def get_conversation(request: web.Request) -> web.Response:
    name = request.match_info["name"]

    def read(db: Database) -> bytes | None:
        if not (turns := [with_plain_failures(turn) for turn in conversation_turns(db, name)]):
            return None
        summary = summarise(turns)
        shown = {field.name: getattr(summary, field.name) for field in fields(summary)}
        return to_json(shown | {"explanations": explanations([flag for _, flag in standing_flags(turns)])})

    body = await request.app[SITE].readers.run(read)
    return json_response(body) if body else error_response(404, f"no conversation has the name {name[:200]!r}")
