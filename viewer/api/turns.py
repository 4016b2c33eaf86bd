"""Reading turns: the list, one turn, its request, and the export."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import fields
from typing import Literal

from aiohttp import web
from pydantic import BaseModel, Field
from sqlite_utils import Database

from proxy.analysis.thinking.omitted_thoughts import unsaid
from proxy.received import received
from proxy.records import to_json
from proxy.store.database import NotStoredError
from proxy.store.read.filters import TurnFilter
from proxy.store.read.grouped import list_grouped
from proxy.store.read.requests import request_view
from proxy.store.read.turns import CURSOR, Order, list_turns, load_turn, matching_ids
from proxy.transfer.export import Examples, examples_for, export_line
from viewer.context import SITE, error_response, given, json_response
from viewer.wording import plainly

routes = web.RouteTableDef()
LARGEST_PAGE = 1000
_MOST_GROUPS = 500


class ListQuery(TurnFilter):
    limit: int = Field(50, ge=1)
    cursor: str | None = Field(None, pattern=CURSOR)
    order: Order = "newest"


class GroupedQuery(ListQuery):
    # Turn ids, parted by commas.
    shown: str = ""
    unfolded: str = ""


class ExportQuery(TurnFilter):
    format: Literal["jsonl", "sft", "dpo"] = "jsonl"


class RequestQuery(BaseModel):
    round: int = Field(0, ge=0, lt=2**31)


class TurnQuery(BaseModel):
    tokens: bool = True
    context: bool = True


@routes.get("/api/turns")
async def get_turns(request: web.Request) -> web.Response:
    query = ListQuery.model_validate(given(request))
    limit = min(query.limit, LARGEST_PAGE)
    page = await request.app[SITE].readers.run(list_turns, query, limit, query.cursor, query.order)
    return json_response(page._asdict())


@routes.get("/thoughts/list")
async def get_grouped(request: web.Request) -> web.Response:
    query = GroupedQuery.model_validate(given(request))
    limit, shown, unfolded = min(query.limit, _MOST_GROUPS), set(query.shown.split(",")), set(query.unfolded.split(","))
    page = await request.app[SITE].readers.run(list_grouped, query, limit, query.cursor, query.order, shown, unfolded)
    for turn in page.turns:
        turn["received"]["shortfall"] = plainly(turn["received"]["shortfall"])
    return json_response(page._asdict())


@routes.get("/api/turns/{id}")
async def get_turn(request: web.Request) -> web.Response:
    turn_id, query = request.match_info["id"], TurnQuery.model_validate(given(request))

    body = await request.app[SITE].readers.run(_turn_json, turn_id, query)
    return json_response(body) if body else error_response(404, f"no turn has the id {turn_id!r}")


@routes.get("/api/turns/{id}/request")
async def get_request(request: web.Request) -> web.Response:
    query = RequestQuery.model_validate(given(request))
    try:
        return json_response(await request.app[SITE].readers.run(request_view, request.match_info["id"], query.round))
    except NotStoredError as error:
        return error_response(404, str(error))


@routes.get("/api/export", allow_head=False)
async def get_export(request: web.Request) -> web.StreamResponse:
    readers, query = request.app[SITE].readers, ExportQuery.model_validate(given(request))
    ids = await readers.run(matching_ids, query)
    examples = examples_for(query.format, query)
    name = f"thinktap-{query.format}" if examples else "thinktap"
    response = web.StreamResponse(headers={"Content-Disposition": f'attachment; filename="{name}.jsonl"'})
    response.content_type = "application/x-ndjson"
    with suppress(ConnectionError):  # the download was cancelled
        await response.prepare(request)
        for turn_id in ids:
            piece, rest = await readers.run(_start_line, turn_id, examples)
            while piece:
                await response.write(piece)
                piece = b"" if piece.endswith(b"\n") else await asyncio.to_thread(next, rest)
    return response


def _turn_json(db: Database, turn_id: str, query: TurnQuery) -> bytes | None:
    turn = load_turn(db, turn_id, tokens=query.tokens, context=query.context)
    if turn is None:
        return None
    stored = {field.name: getattr(turn, field.name) for field in fields(turn)}
    return to_json(stored | {"unsaid": unsaid(turn), "received": received(turn).as_json()})


def _start_line(db: Database, turn_id: str, examples: Examples | None) -> tuple[bytes, Iterator[bytes]]:
    """Most turns are one piece, and so cost one trip to another thread."""
    pieces = export_line(db, turn_id, examples)
    return next(pieces, b""), pieces
