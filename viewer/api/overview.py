"""What deserves attention now: in the running proxy, and in the record."""

import asyncio
from collections.abc import Iterator
from datetime import datetime, time
from typing import get_args

from aiohttp import web
from pydantic import BaseModel, ConfigDict

from proxy.records import Json
from proxy.runtime import Runtime
from proxy.store.fields import Moment
from proxy.store.read.overview.item import Item, Topic, brief
from proxy.store.read.overview.summary import times, warnings_and_counts
from viewer.context import SITE, given, json_response
from viewer.wording import explain

routes = web.RouteTableDef()
_LONGEST_DETAIL = 400


class OverviewQuery(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    midnight: Moment | None = None


@routes.get("/api/overview")
async def get_overview(request: web.Request) -> web.Response:
    site, query = request.app[SITE], OverviewQuery.model_validate(given(request))
    midnight = (query.midnight or datetime.combine(datetime.now().astimezone().date(), time())).astimezone()
    found, (today_s, earlier_s, lost) = await asyncio.gather(
        site.readers.run(warnings_and_counts, midnight), site.readers.run(times, midnight)
    )
    found["today"]["total_s"], found["earlier"]["total_s"] = today_s, earlier_s
    found["items"] = sorted(found["items"] + lost, key=lambda item: get_args(Topic).index(item.topic))
    if site.runtime:
        away = list(_servers_away(site.runtime))
        # A server that is away is why its requests fail.
        recorded = [item for item in found["items"] if not (away and item.key == "failing")]
        found["items"] = [*_unwritable(site.runtime), *away, *recorded]
    return json_response(found | {"items": [_worded(item) for item in found["items"]]})


def _worded(item: Item) -> Json:
    """The evidence reads as it does on the turn's page."""
    evidence = brief(explain(item.flag).sentence, _LONGEST_DETAIL) if item.flag else ""
    if evidence and not evidence.endswith((".", "…", "!", "?")):
        evidence += "."
    shown = {name: value for name, value in vars(item).items() if name not in ("flag", "fix")}
    return shown | {"detail": f"{evidence} {item.fix}".strip()}


def _unwritable(runtime: Runtime) -> Iterator[Item]:
    if problem := runtime.writer.problem:
        fix = "Replies still get through. Check the data folder's free space and permissions."
        yield Item("store", "setup", f"Turns are not being stored: {problem.rstrip('.')}.", fix)


def _servers_away(runtime: Runtime) -> Iterator[Item]:
    for each in runtime.upstreams.all:
        if each.server is None:
            text = f"The model server at {each.url} is not answering." if each.url else "No model server was found."
            fix = "Start it, and thinktap will notice. If it runs elsewhere, give its address with `--upstream`."
            yield Item(f"away {each.name}", "setup", text, fix)
