"""Flag rate, guesses and confidence over time, for each model or system prompt."""

from collections import defaultdict
from datetime import UTC, date, datetime, timedelta
from typing import Literal

from sqlite_utils import Database

from proxy.records import Json
from proxy.store.database import transaction
from proxy.store.read.filters import TurnFilter
from proxy.store.read.prompt_names import prompt_names
from proxy.store.read.stats import COUNTS, KEYS, Tally

Series = Literal["model", "prompt"]
Bucket = Literal["day", "week", "month"]
_MOST_SERIES = 8
_MOST_BUCKETS = 60


def trends(db: Database, wanted: TurnFilter, by: Series) -> Json:
    sql, values, _ = wanted.select()
    column = KEYS[by]
    with transaction(db, "DEFERRED"):
        query = f"SELECT {column}, min(t.seq), max(t.seq) {sql} GROUP BY 1 ORDER BY count(*) DESC, 3 DESC LIMIT ?"
        spans = sorted(db.execute(query, [*values, _MOST_SERIES]), key=lambda span: span[1])
        if not spans:
            return {"bucket": "day", "series": []}
        rows = db.execute(
            f"""SELECT {column}, {KEYS["day"]}, reviewed, warnings != 0, {COUNTS}
                {sql} AND ({" OR ".join([f"{column} IS ?"] * len(spans))}) GROUP BY 1, 2, 3, 4""",
            [*values, *(key for key, *_ in spans)],
        ).fetchall()
        titles = prompt_names(db, {key: last for key, _, last in spans}) if by == "prompt" else {}
    days = sorted({date.fromisoformat(row[1]) for row in rows})
    length = (days[-1] - days[0]).days
    bucket: Bucket = "day" if length < _MOST_BUCKETS else "week" if length < 7 * (_MOST_BUCKETS - 1) else "month"
    starts = sorted({_start(day, bucket) for day in days})[-_MOST_BUCKETS:]
    tallies = defaultdict[tuple[str | None, date | None], Tally](Tally)
    for key, day, *counts in rows:
        tallies[key, None].add(*counts)
        tallies[key, _start(date.fromisoformat(day), bucket)].add(*counts)
    series = [
        {"key": key, "title": titles.get(key, key), "first_at": _moment(first), "last_at": _moment(last)}
        | tallies[key, None].totals()
        | {"points": [{"start": start} | tallies[key, start].totals() for start in starts if (key, start) in tallies]}
        for key, first, last in spans
    ]
    return {"bucket": bucket, "series": series}


def _start(day: date, bucket: Bucket) -> date:
    return day - timedelta(days={"day": 0, "week": day.weekday(), "month": day.day - 1}[bucket])


def _moment(seq: int) -> datetime:
    return datetime.fromtimestamp(seq / 1000, UTC)
