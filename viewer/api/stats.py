"""Counts and rates for a filter."""

import asyncio
import sqlite3
from contextlib import suppress

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client.aiohttp import make_aiohttp_handler

from proxy.store.database import counter
from proxy.store.pool import Readers
from proxy.store.read.filters import TurnFilter
from proxy.store.read.totals.facets import facets
from proxy.store.read.totals.stats import Grouping, flag_rates, numbers
from proxy.store.read.totals.trends import Series, trends
from proxy.store.read.usage.totals import UsageGrouping, usage
from proxy.telemetry.metrics import Metrics
from proxy.telemetry.stored import stored_counts
from viewer.context import SITE, given, json_response

routes = web.RouteTableDef()
_SCRAPE_WAIT_S = 2
# With fewer turns, even a first answer is quick.
_MANY_TURNS = 10_000


class StatsQuery(TurnFilter):
    by: Grouping = "model"


class TrendsQuery(TurnFilter):
    by: Series = "model"
    baseline: str | None = None


class UsageQuery(TurnFilter):
    by: UsageGrouping = "day"


@routes.get("/api/facets")
async def get_facets(request: web.Request) -> web.Response:
    return json_response(await request.app[SITE].readers.run(facets, TurnFilter.model_validate(given(request))))


@routes.get("/api/numbers")
async def get_numbers(request: web.Request) -> web.Response:
    return json_response(await request.app[SITE].readers.run(numbers, TurnFilter.model_validate(given(request))))


@routes.get("/api/stats")
async def get_stats(request: web.Request) -> web.Response:
    query = StatsQuery.model_validate(given(request))
    return json_response(await request.app[SITE].readers.run(flag_rates, query, query.by))


@routes.get("/api/trends")
async def get_trends(request: web.Request) -> web.Response:
    query = TrendsQuery.model_validate(given(request))
    return json_response(await request.app[SITE].readers.run(trends, query, query.by, query.baseline))


@routes.get("/api/usage")
async def get_usage(request: web.Request) -> web.Response:
    query = UsageQuery.model_validate(given(request))
    return json_response(await request.app[SITE].readers.run(usage, query, query.by))


async def count_ahead(readers: Readers) -> None:
    """Totals are remembered once they have been asked for, so this spares the pages a slow first answer."""
    with suppress(sqlite3.Error):
        if await readers.run(counter, "roots") >= _MANY_TURNS:
            await readers.run(numbers, TurnFilter())
            await readers.run(usage, TurnFilter(), "day")
            await readers.run(trends, TurnFilter(), "model")
            await readers.run(trends, TurnFilter(), "prompt")


def metrics_handler(metrics: Metrics) -> Handler:
    expose = make_aiohttp_handler(metrics.registry)

    async def handle(request: web.Request) -> web.StreamResponse:
        try:
            async with asyncio.timeout(_SCRAPE_WAIT_S):
                metrics.stored.counts = await request.app[SITE].readers.run(stored_counts)
        except (TimeoutError, sqlite3.Error):
            # The other metrics matter most when the database is in trouble.
            metrics.stored.counts = {}
        return await expose(request)

    return handle
