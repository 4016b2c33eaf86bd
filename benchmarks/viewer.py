"""`python -m benchmarks.viewer`: how quickly the viewer's API answers at 100,000 turns, and whether streams notice."""

import asyncio
import random
import shutil
import sqlite3
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from itertools import pairwise
from pathlib import Path

import aiohttp
import click
import orjson

from benchmarks.client import order
from benchmarks.inputs.many_turns import CJK_WORD, COMMON_WORD, MODELS, RARE_WORD, TURNS, cached_database
from benchmarks.processes import Thinktap, free_ports, listening, python_module, thinktap_serving
from benchmarks.report import BrokenRunError, Report, Table, below, run, say
from proxy.store.database import FILE_NAME
from thinktap.commands.options import json_option

_TIME, _FIRST, _GAP = "Answer, ms", "First answer, ms", "Longest gap in a stream, ms"
_TOKEN_GAP_S = 0.01
_PURGE_PATIENCE_S = 180
_WITH_TARGET = {
    "List": "api/turns",
    "List, filtered": f"api/turns?model={MODELS[-1]}&flag=looped&tools=true",
    "List, worth reading": "api/turns?order=worth",
    "Search, common word": f"api/turns?q={COMMON_WORD}",
    "Search, rare word": f"api/turns?q={RARE_WORD}",
    "Search, CJK": f"api/turns?q={CJK_WORD}",
    "Chip counts": "api/facets",
    "Chip counts, filtered": f"api/facets?model={MODELS[0]}&unread=true",
}
_EVERYDAY = {
    "Chip counts, rare word": f"api/facets?q={RARE_WORD}",
    "Chip counts, common word": f"api/facets?q={COMMON_WORD}",
    "Chip counts, since a date": "api/facets?since=2000-01-01",
    "Numbers": "api/numbers",
    "Numbers, common word": f"api/numbers?q={COMMON_WORD}",
    "Flag rates": "api/stats",
    "Trends by model": "api/trends",
    "Trends by prompt": "api/trends?by=prompt",
    "Usage": "api/usage",
    "Usage of one model": f"api/usage?model={MODELS[0]}",
    "A conversation": f"api/conversations/{1:016x}",
    "Metrics": "metrics",
}
# A day that began long ago holds every turn.
_FIRST_PAGE = {"First page": "api/overview", "First page, all from today": "api/overview?midnight=2000-01-01"}
_OTHERS = _FIRST_PAGE | {"Search, punctuation that no turn has": "api/turns?q=%3C%3D%3E"}


@asynccontextmanager
async def _streaming(session: aiohttp.ClientSession, tap: Thinktap, table: Table, row: str) -> AsyncIterator[None]:
    """Keeps a reply flowing through the proxy for the length of the block."""
    body = order(100_000, _TOKEN_GAP_S, {}).body
    async with session.post(f"{tap.url}/v1/chat/completions", data=body) as response:
        await response.content.readany()
        arrivals = [time.perf_counter()]

        async def read() -> None:
            async for _ in response.content.iter_any():
                arrivals.append(time.perf_counter())

        reading = asyncio.create_task(read())
        yield
        if reading.done():
            raise BrokenRunError("the stream ended early")
        reading.cancel()
    table.add(row, _GAP, max(after - before for before, after in pairwise([*arrivals, time.perf_counter()])) * 1e3)


async def _timed(session: aiohttp.ClientSession, url: str, must_find: bool) -> float:
    start = time.perf_counter()
    async with session.get(url) as response:
        answer = await response.read()
    if must_find and not orjson.loads(answer)["turns"]:
        raise BrokenRunError(f"{url} found nothing")
    return (time.perf_counter() - start) * 1e3


def _watch_purge(database: Path) -> tuple[float, float]:
    """Seconds until the purge is over, and the longest that another writer would have waited, in ms."""
    start = free_at = time.perf_counter()
    longest, due = 0.0, 1
    with closing(sqlite3.connect(database, timeout=0, isolation_level=None)) as db:
        while due:
            if time.perf_counter() - start > _PURGE_PATIENCE_S:
                raise BrokenRunError("the purge did not end")
            time.sleep(0.002)
            try:
                db.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError:
                continue
            (due,) = db.execute(
                "SELECT max(value) - min(value) FROM counters WHERE name IN ('erased', 'purged')"
            ).fetchone()
            db.rollback()
            longest, free_at = max(longest, time.perf_counter() - free_at), time.perf_counter()
    return free_at - start, longest * 1e3


async def _measure(tap: Thinktap, report: Report) -> None:
    table, api = Table(f"{TURNS:,} turns"), f"{tap.viewer_url}/api"
    async with aiohttp.ClientSession(raise_for_status=True) as session:
        async with _streaming(session, tap, table, "Nothing"):
            await asyncio.sleep(1)
        async with session.get(f"{api}/turns?limit=1") as response:
            newest = f"{api}/turns/{(await response.json())['turns'][0]['id']}"
        for name, path in (_WITH_TARGET | _EVERYDAY | _OTHERS).items():
            say(name)
            async with _streaming(session, tap, table, name):
                for number in range(4 if name in _OTHERS else 10):
                    # Totals are remembered, so the record changes between requests, as it does in use.
                    (await session.patch(newest, json={"starred": bool(number % 2)})).release()
                    taken = await _timed(session, f"{tap.viewer_url}/{path}", name in _WITH_TARGET)
                    table.add(name, _TIME if number else _FIRST, taken)
        say("Purging")
        secret = "".join(random.choices("bcdfgh", k=30))
        async with session.get(f"{api}/turns?order=oldest&limit=1") as response:
            turn = f"{api}/turns/{(await response.json())['turns'][0]['id']}"
        async with _streaming(session, tap, table, "Deleting and purging"):
            (await session.patch(turn, json={"note": secret})).release()
            (await session.delete(turn)).release()
            purge_s, lock_ms = await asyncio.to_thread(_watch_purge, tap.database)
    # The index keeps only the part of a word that differs from the word before.
    if any(secret[10:].encode() in path.read_bytes() for path in tap.database.parent.iterdir()):
        raise BrokenRunError("a deleted turn's text is still in the files")
    report.tables.append(table)
    report.targets += [
        *(below(f"{name}, ms", table.median(name, _TIME), 100) for name in _WITH_TARGET),
        *(below(f"{name}, ms", table.median(name, _TIME), 150) for name in _EVERYDAY),
        *(below(f"{name}, ms", table.median(name, _TIME), 300) for name in _FIRST_PAGE),
        below(_GAP, max(table.median(name, _GAP) for name in table.rows), 100),
        below("Deleted text gone from the files, s", purge_s, 60),
        below("Longest lock while purging, ms", lock_ms, 200),
    ]


def measure_viewer(report: Report) -> None:
    database = cached_database()
    with tempfile.TemporaryDirectory() as name:
        folder, (port,) = Path(name), free_ports(1)
        (folder / "thinktap").mkdir()
        shutil.copy(database, folder / "thinktap" / FILE_NAME)
        with (
            listening(
                python_module("benchmarks.servers.synthetic_server", port), port, folder / "server.log"
            ) as server,
            thinktap_serving(server.url, folder, "thoughts.max_records = 0") as tap,
        ):
            asyncio.run(_measure(tap, report))
    report.notes.append(
        f"The turns are generated, and take {database.stat().st_size / 1e6:.0f} MB without tokens. "
        f"The stream comes from a synthetic server, a token every {_TOKEN_GAP_S * 1e3:.0f} ms."
    )


@click.command()
@json_option
def main(as_json: bool) -> None:
    """Measure the viewer's API on a large database. Exits with 1 if a target is missed."""
    run(measure_viewer, as_json)


if __name__ == "__main__":
    main()
