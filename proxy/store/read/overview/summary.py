"""The first page's items and figures, in two halves that can be read side by side."""

from datetime import datetime

from sqlite_utils import Database

from proxy.analysis.time_split import PARTS
from proxy.records import Json
from proxy.store.database import transaction
from proxy.store.read.filters import TurnFilter
from proxy.store.read.overview.faults import faults
from proxy.store.read.overview.guesses import guesses
from proxy.store.read.overview.item import Item
from proxy.store.read.overview.lost_time import lost_time
from proxy.store.read.overview.period import Period, latest_seq
from proxy.store.write.turns import seq_at

_NEVER = 2**62
_COUNTS = {"turns": "1", "flagged": "t.warnings != 0", "agent_turns": "t.kind = 'agent'", "reviewed": "t.reviewed"}
# The few turns to leave out come from two indexes, which is much quicker than joining every turn.
_UNLISTED = "seq >= :since AND origin NOT IN ('client', 'import')"
_TIME = f"""SELECT total({" + ".join(PARTS)}) FROM costs WHERE seq >= :since AND seq < :until AND seq NOT IN (
    SELECT seq FROM turns INDEXED BY turns_of_lab WHERE parent_id IS NULL AND {_UNLISTED} UNION ALL
    SELECT seq FROM turns INDEXED BY turns_by_parent WHERE parent_id IS NOT NULL AND {_UNLISTED})"""


def warnings_and_counts(db: Database, midnight: datetime) -> Json:
    """`midnight` is when the reader's day began."""
    with transaction(db, "DEFERRED"):
        period = Period(db, midnight)
        items = faults(db, period)
        replays = "SELECT id, alive_at FROM jobs WHERE kind = 'replay' AND status = 'done' AND alive_at >= ?"
        replay = next(db.query(f"{replays} ORDER BY alive_at DESC LIMIT 1", [period.since.timestamp()]), None)
        return {
            "since": period.since,
            "items": items + guesses(db, period, {item.turn_id for item in items}),
            "replay": replay and {"id": replay["id"], "at": int(1000 * replay["alive_at"])},
            "today": _counts(db, TurnFilter(since=midnight)),
            "earlier": _counts(db, TurnFilter(since=period.since, until=midnight)),
            "latest_at": latest_seq(db, TurnFilter()),
        }


def times(db: Database, midnight: datetime) -> tuple[float, float, list[Item]]:
    """The seconds of today and of the day before, with background requests as on the usage page, and what was lost."""
    with transaction(db, "DEFERRED"):
        period = Period(db, midnight)
        spans = ((seq_at(midnight), _NEVER), (seq_at(period.since), seq_at(midnight)))
        today, earlier = (db.execute(_TIME, {"since": since, "until": until}).fetchone()[0] for since, until in spans)
        return round(today, 3), round(earlier, 3), lost_time(db, period, today + earlier)


def _counts(db: Database, wanted: TurnFilter) -> Json:
    sql, values, _ = wanted.select()
    columns = ", ".join(f"count(*) FILTER (WHERE {condition}) AS {name}" for name, condition in _COUNTS.items())
    return next(db.query(f"SELECT {columns} {sql}", values))
