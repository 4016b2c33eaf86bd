"""Stars, notes, dismissals and deletion. Nothing that the model wrote can be changed."""

import asyncio
from collections import deque
from collections.abc import Awaitable
from typing import TypeVar

from aiohttp import web
from pydantic import BaseModel, ConfigDict, Field

from proxy.errors import UserError
from proxy.records import Json
from proxy.store.database import PAUSE_S, NotStoredError
from proxy.store.editing import delete_some, delete_turn, dismiss_flag, mark_turn
from proxy.store.filters import TurnFilter
from proxy.store.queries import matching_ids
from viewer.site import SITE, error_response, json_response

routes = web.RouteTableDef()
LONGEST_NOTE = 20_000


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Marks(Body):
    starred: bool = False
    note: str = Field("", max_length=LONGEST_NOTE)
    read: bool = False


class Dismissal(Body):
    dismissed: bool


Shape = TypeVar("Shape", bound=Body)


@routes.patch("/api/turns/{id}")
async def patch_turn(request: web.Request) -> web.Response:
    marks = (await _body(request, Marks)).model_dump(exclude_unset=True)
    return await _answer(request.app[SITE].readers.run(mark_turn, request.match_info["id"], **marks))


@routes.patch("/api/turns/{id}/flags/{index:[0-9]{1,9}}")
async def patch_flag(request: web.Request) -> web.Response:
    turn_id, position = request.match_info["id"], int(request.match_info["index"])
    dismissed = (await _body(request, Dismissal)).dismissed
    return await _answer(request.app[SITE].readers.run(dismiss_flag, turn_id, position, dismissed))


@routes.delete("/api/turns/{id}")
async def remove_turn(request: web.Request) -> web.Response:
    await _body(request, Body)
    return await _answer(request.app[SITE].readers.run(delete_turn, request.match_info["id"]))


@routes.delete("/api/conversations/{name:.+}")
async def remove_conversation(request: web.Request) -> web.Response:
    await _body(request, Body)
    return await _answer(_delete_all(request, request.match_info["name"]))


@routes.post("/api/clear")
async def clear(request: web.Request) -> web.Response:
    await _body(request, Body)
    return await _answer(_delete_all(request, None))


async def _body(request: web.Request, shape: type[Shape]) -> Shape:
    """A form on another site cannot send JSON's content type, nor any DELETE."""
    if request.query:
        raise UserError(f"{next(iter(request.query))}: a write takes no filter or other parameter")
    if request.content_type != "application/json" and (request.method != "DELETE" or request.body_exists):
        raise UserError("a write needs the header Content-Type: application/json")
    return shape.model_validate_json(await request.read() or b"{}")


async def _answer(work: Awaitable[Json]) -> web.Response:
    try:
        return json_response(await work)
    except NotStoredError as error:
        return error_response(404, str(error))


async def _delete_all(request: web.Request, conversation: str | None) -> Json:
    readers = request.app[SITE].readers
    ids = deque(await readers.run(matching_ids, TurnFilter(kind="all", origin="all", conversation=conversation)))
    if conversation and not ids:
        raise NotStoredError(f"no conversation has the name {conversation!r}")
    steps = []
    while ids:
        steps.append(await readers.run(delete_some, ids))
        await asyncio.sleep(PAUSE_S)
    return {"deleted": sum(deleted for deleted, _ in steps), "kept": sum(kept for _, kept in steps)}
