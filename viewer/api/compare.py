"""Two stored turns, compared. A pair of a replay is one round of the first against the second."""

from dataclasses import asdict

import orjson
from aiohttp import web
from pydantic import BaseModel, Field
from sqlite_utils import Database

from introspection.replay.comparison import Comparison, comparison
from introspection.replay.pairs import only_round
from proxy.records import Json, Turn
from proxy.store.database import NotStoredError
from proxy.store.read.turns import load_turn
from viewer.context import SITE, given, json_response
from viewer.reports.markdown import render_markdown

_EARLIER_ROUNDS = 5
_LONGEST_RESULT = 2000


class Pair(BaseModel):
    a: str
    b: str
    round: int | None = Field(None, ge=0)
    rendered: bool = False


async def get_comparison(request: web.Request) -> web.Response:
    return json_response(await request.app[SITE].readers.run(_compared, Pair.model_validate(given(request))))


def _compared(db: Database, pair: Pair) -> Comparison | Json:
    whole, b = stored_turn(db, pair.a), stored_turn(db, pair.b)
    if pair.round is not None and pair.round >= len(whole.rounds):
        raise NotStoredError(f"the turn {whole.id} has no round {pair.round}")
    a = whole if pair.round is None else only_round(whole, pair.round)
    compared = comparison(a, b)
    if not pair.rendered:
        return compared
    sides = {"a": asdict(compared.a) | rendered_reply(a), "b": asdict(compared.b) | rendered_reply(b)}
    return asdict(compared) | sides | question(whole, pair.round or 0)


def stored_turn(db: Database, turn_id: str) -> Turn:
    if (turn := load_turn(db, turn_id, tokens=False, context=False)) is None:
        raise NotStoredError(f"no turn has the id {turn_id!r}")
    return turn


def rendered_reply(turn: Turn) -> Json:
    return {"html": str(render_markdown(turn.answer)), "calls": plain_calls(turn)}


def plain_calls(turn: Turn) -> list[Json]:
    """Without ids, results or a server's own spacing, by which a voter could tell the record from its replay."""
    calls = [call for round_ in turn.rounds for call in round_.tool_calls if not call.in_text]
    return [{"name": call.name, "arguments": _evenly_spaced(call.arguments)} for call in calls]


def _evenly_spaced(arguments: str) -> str:
    try:
        return orjson.dumps(orjson.loads(arguments), option=orjson.OPT_INDENT_2 | orjson.OPT_SORT_KEYS).decode()
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        return arguments


def question(turn: Turn, number: int) -> Json:
    """What was asked, and the last steps before round `number`."""
    steps = [
        {"name": call.name, "arguments": call.arguments, "result": call.result and call.result[:_LONGEST_RESULT]}
        for round_ in turn.rounds[:number][-_EARLIER_ROUNDS:]
        for call in round_.tool_calls
    ]
    return {"prompt": turn.user_text, "round": number, "earlier_steps": steps}
