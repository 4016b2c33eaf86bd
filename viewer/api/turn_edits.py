"""Stars, notes, dismissals and deletion. Nothing that the model wrote can be changed."""

import asyncio
from typing import Literal

from aiohttp import web
from pydantic import Field
from sqlite_utils import Database

from proxy.errors import UserError
from proxy.records import Json, Rating
from proxy.store.database import PAUSE_S
from proxy.store.write.deletion import begin_deletion, delete_some, delete_turn, preview_deletion
from proxy.store.write.marks import LONGEST_NOTE, dismiss_flag, mark_turn, rule_on_receipt
from viewer.context import SITE, Body, json_response, read_body

routes = web.RouteTableDef()


class Marks(Body):
    starred: bool = False
    note: str = Field("", max_length=LONGEST_NOTE)
    old_note: str | None = None
    read: bool = False
    rating: Rating | None = None
    receipt: Literal["approved", "rejected"] = "approved"


class Dismissal(Body):
    dismissed: bool


@routes.patch("/api/turns/{id}")
async def patch_turn(request: web.Request) -> web.Response:
    site, turn_id = request.app[SITE], request.match_info["id"]
    marks = (await read_body(request, Marks)).model_dump(exclude_unset=True)
    if "receipt" in marks and site.runtime and site.runtime.approvals.concerning(turn_id):
        raise UserError("receipt: a client is waiting for this reply, so decide on the Approvals page")

    def write(db: Database) -> Json:
        if "receipt" in marks:
            rule_on_receipt(db, turn_id, marks.pop("receipt"))
        return mark_turn(db, turn_id, **marks)

    return json_response(await site.readers.run(write))


@routes.patch("/api/turns/{id}/flags/{index:[0-9]{1,9}}")
async def patch_flag(request: web.Request) -> web.Response:
    turn_id, position = request.match_info["id"], int(request.match_info["index"])
    dismissed = (await read_body(request, Dismissal)).dismissed
    return json_response(await request.app[SITE].readers.run(dismiss_flag, turn_id, position, dismissed))


@routes.delete("/api/turns/{id}")
async def remove_turn(request: web.Request) -> web.Response:
    await read_body(request, Body)
    return json_response(await request.app[SITE].readers.run(delete_turn, request.match_info["id"]))


@routes.get("/api/deletion")
async def get_deletion(request: web.Request) -> web.Response:
    return json_response(await request.app[SITE].readers.run(preview_deletion, request.query.get("conversation", "")))


@routes.delete("/api/conversations/{name:.+}")
async def remove_conversation(request: web.Request) -> web.Response:
    await read_body(request, Body)
    return json_response(await _delete_all(request, request.match_info["name"]))


@routes.post("/api/clear")
async def clear(request: web.Request) -> web.Response:
    await read_body(request, Body)
    return json_response(await _delete_all(request, None))


async def _delete_all(request: web.Request, conversation: str | None) -> Json:
    readers = request.app[SITE].readers
    ids = await readers.run(begin_deletion, conversation)
    steps = []
    while ids:
        steps.append(await readers.run(delete_some, ids))
        await asyncio.sleep(PAUSE_S)
    return {"deleted": sum(deleted for deleted, _ in steps), "kept": sum(kept for _, kept in steps)}
