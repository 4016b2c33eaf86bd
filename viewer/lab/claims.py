"""What the Claims page says of a turn before it is checked."""

from aiohttp import web
from sqlite_utils import Database

from introspection.claims.follow_ups import is_follow_up
from proxy.records import Json
from proxy.store.lab.scopes import find_run
from viewer.context import SITE, json_response


async def get_turn(request: web.Request) -> web.Response:
    def about(db: Database) -> Json:
        turn = find_run(db, request.match_info["id"])
        return {"id": turn.id, "question": turn.user_text, "is_follow_up": is_follow_up(db, turn)}

    return json_response(await request.app[SITE].readers.run(about))
