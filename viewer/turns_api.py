"""`/api/turns` and `/api/stats`."""

from aiohttp import web
from pydantic import BaseModel, Field
from sqlite_utils import Database

from proxy.records import to_json
from proxy.store.filters import TurnFilter
from proxy.store.queries import list_turns, load_turn
from proxy.store.stats import Grouping, flag_rates
from viewer.site import SITE, error_response, given, json_response

routes = web.RouteTableDef()
LARGEST_PAGE = 1000


class ListQuery(TurnFilter):
    limit: int = Field(50, ge=1)
    cursor: str | None = Field(None, pattern=r"^-?[0-9]{1,18}$")


class StatsQuery(TurnFilter):
    by: Grouping = "model"


class TurnQuery(BaseModel):
    tokens: bool = True
    context: bool = True


@routes.get("/api/turns")
async def get_turns(request: web.Request) -> web.Response:
    query = ListQuery.model_validate(given(request))
    page = await request.app[SITE].readers.run(list_turns, query, min(query.limit, LARGEST_PAGE), query.cursor)
    return json_response(page._asdict())


@routes.get("/api/turns/{id}")
async def get_turn(request: web.Request) -> web.Response:
    turn_id, query = request.match_info["id"], TurnQuery.model_validate(given(request))

    def read(db: Database) -> bytes | None:
        turn = load_turn(db, turn_id, tokens=query.tokens, context=query.context)
        return to_json(turn) if turn else None

    body = await request.app[SITE].readers.run(read)
    return json_response(body) if body else error_response(404, f"no turn has the id {turn_id!r}")


@routes.get("/api/stats")
async def get_stats(request: web.Request) -> web.Response:
    query = StatsQuery.model_validate(given(request))
    return json_response(await request.app[SITE].readers.run(flag_rates, query, query.by))
