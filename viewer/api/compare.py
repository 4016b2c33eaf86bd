"""Two stored turns, compared."""

from aiohttp import web
from pydantic import BaseModel
from sqlite_utils import Database

from introspection.replay.comparison import Comparison, comparison
from proxy.store.database import NotStoredError
from proxy.store.read.turns import load_turn
from viewer.context import SITE, error_response, given, json_response


class Pair(BaseModel):
    a: str
    b: str


async def get_comparison(request: web.Request) -> web.Response:
    pair = Pair.model_validate(given(request))
    try:
        return json_response(await request.app[SITE].readers.run(_compared, pair))
    except NotStoredError as error:
        return error_response(404, str(error))


def _compared(db: Database, pair: Pair) -> Comparison:
    turns = []
    for turn_id in (pair.a, pair.b):
        if (turn := load_turn(db, turn_id, tokens=False, context=False)) is None:
            raise NotStoredError(f"no turn has the id {turn_id!r}")
        turns.append(turn)
    return comparison(*turns)
