"""The first page's items and figures.

It covers today and the last day of use before it, so that Monday still has Friday. Nothing older than a week counts.
"""

from datetime import datetime, timedelta
from math import ceil

from sqlite_utils import Database

from proxy.analysis.time_split import PARTS
from proxy.records import Json
from proxy.store.database import transaction
from proxy.store.read.filters import TurnFilter
from proxy.store.read.overview.faults import faults
from proxy.store.read.overview.guesses import guesses
from proxy.store.read.overview.lost_time import lost_time
from proxy.store.read.usage.waste import with_costs
from proxy.store.write.turns import seq_at

_DAY_MS, _MOST_DAYS = 86_400_000, 7


def overview(db: Database, midnight: datetime) -> Json:
    """`midnight` is when the reader's day began."""
    tomorrow = midnight + timedelta(days=1, hours=1)  # a day may have 25 hours
    with transaction(db, "DEFERRED"):
        since = _since(db, midnight)
        recent = TurnFilter(since=since, until=tomorrow).select()
        unjudged = recent._replace(sql=f"{recent.sql} AND t.rating IS NULL")
        today, earlier = _figures(db, midnight, None), _figures(db, since, midnight)
        items = faults(db, unjudged, recent) + lost_time(db, recent, today["total_s"] + earlier["total_s"])
        items += guesses(db, unjudged, {item.turn_id for item in items if item.topic != "time"})
        replays = "SELECT id, alive_at FROM jobs WHERE kind = 'replay' AND status = 'done' AND alive_at >= ?"
        replay = next(db.query(f"{replays} ORDER BY alive_at DESC LIMIT 1", [since.timestamp()]), None)
        return {
            "since": since,
            "items": items,
            "replay": replay and {"id": replay["id"], "at": int(1000 * replay["alive_at"])},
            "today": today,
            "earlier": earlier,
            "latest_at": _latest(db, TurnFilter()),
        }


def _since(db: Database, midnight: datetime) -> datetime:
    last = _latest(db, TurnFilter(since=midnight - timedelta(days=_MOST_DAYS), until=midnight))
    return midnight - timedelta(days=1 if last is None else ceil((seq_at(midnight) - last) / _DAY_MS))


def _latest(db: Database, wanted: TurnFilter) -> int | None:
    sql, values, _ = wanted.select()
    return next((seq for (seq,) in db.execute(f"SELECT t.seq {sql} ORDER BY 1 DESC LIMIT 1", values).fetchall()), None)


def _figures(db: Database, since: datetime, until: datetime | None) -> Json:
    """Counted as the list counts, and timed as the usage page does, which includes background requests."""
    listed = TurnFilter(since=since, until=until).select()
    timed = TurnFilter(since=since, until=until, kind="all").select()
    counts = {"turns": "1", "flagged": "t.warnings != 0", "agent_turns": "t.kind = 'agent'", "reviewed": "t.reviewed"}
    columns = ", ".join(f"count(*) FILTER (WHERE {sql}) AS {name}" for name, sql in counts.items())
    (total_s,) = db.execute(f"SELECT total({' + '.join(PARTS)}) {with_costs(timed).sql}", timed.values).fetchone()
    return next(db.query(f"SELECT {columns} {listed.sql}", listed.values)) | {"total_s": round(total_s, 3)}
