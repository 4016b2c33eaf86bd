"""Flag rate, guesses and confidence over time, for each model or system prompt."""

from collections import Counter, defaultdict
from dataclasses import replace
from datetime import date, timedelta
from typing import Literal

from sqlite_utils import Database

from proxy.records import Json
from proxy.store.database import transaction
from proxy.store.read.filters import Selection, TurnFilter
from proxy.store.read.totals.periods import by_period, selected
from proxy.store.read.totals.prompt_names import prompt_names
from proxy.store.read.totals.stats import COUNTS, KEYS, Tally
from proxy.store.read.totals.trend_changes import Comparer, Use, moment, together

Series = Literal["model", "prompt"]
Bucket = Literal["day", "week", "month"]
_MOST_SERIES = 8
_NEWEST = 3
_MOST_BUCKETS = 60
# A server that failed says nothing about the model or the prompt.
_FAILED = "(t.status = 'error' OR t.cut_off_by IS 'failure')"
_RATED = f"(reviewed AND NOT {_FAILED})"


def trends(db: Database, wanted: TurnFilter, by: Series, baseline: str | None = None) -> Json:
    """`baseline` is a series' key, or `none` for the one without."""
    selection = wanted.select()
    columns = column, other = KEYS[by], KEYS["model" if by == "prompt" else "prompt"]
    with transaction(db, "DEFERRED"):
        uses = _uses(db, selection, column, other)
        if not uses:
            return {"bucket": "day", "series": [], "left_out": 0}
        wholes = {key: together(own) for key, own in uses.items()}
        chosen = [key for key in uses if (key or "none") == baseline][:1]
        shown = _shown(wholes, chosen)
        counted = f"{column}, {KEYS['day']}, {_FAILED}, {_RATED}, warnings != 0, {COUNTS}"
        ending = f"AND ({' OR '.join([f'{column} IS ?'] * len(shown))}) GROUP BY 1, 2, 3, 4, 5"
        rows = by_period(db, selection, selected, counted, ending, *shown)
        comparer = Comparer(db, selection, columns, uses, by)
        if chosen:
            compared = {key: comparer.with_baseline(key, chosen[0]) for key in shown if key not in chosen}
        else:
            compared = {key: comparer.with_previous(key) for key in shown}
        comparisons = [each for own in compared.values() for each in own]
        named = [*shown, *(each["key"] for each in comparisons)]
        titles = prompt_names(db, {key: wholes[key].last for key in named}) if by == "prompt" else {}
    for each in comparisons:
        each["title"] = titles.get(each["key"], each["key"])
    days = sorted({date.fromisoformat(row[1]) for row in rows})
    length = (days[-1] - days[0]).days
    bucket: Bucket = "day" if length < _MOST_BUCKETS else "week" if length < 7 * (_MOST_BUCKETS - 1) else "month"
    starts = sorted({_start(day, bucket) for day in days})[-_MOST_BUCKETS:]
    tallies = defaultdict[tuple[str | None, date | None], Tally](Tally)
    errors = Counter[str | None]()
    for key, day, failed, *counts in rows:
        errors[key] += counts[2] if failed else 0
        tallies[key, None].add(*counts)
        tallies[key, _start(date.fromisoformat(day), bucket)].add(*counts)
    series = [
        {"key": key, "title": titles.get(key, key), "errors": errors[key], "is_baseline": key in chosen}
        | {"first_at": moment(wholes[key].first), "last_at": moment(wholes[key].last)}
        | {"comparisons": compared.get(key, [])}
        | tallies[key, None].totals()
        | {"points": [{"start": start} | tallies[key, start].totals() for start in starts if (key, start) in tallies]}
        for key in shown
    ]
    return {"bucket": bucket, "series": series, "left_out": len(uses) - len(shown)}


def _uses(db: Database, selection: Selection, column: str, other: str) -> dict[str | None, list[Use]]:
    counted = f"""{column}, t.agent, {other}, min(t.seq), max(t.seq), count(*),
        sum({_RATED}), sum({_RATED} AND warnings != 0)"""
    parts, uses = defaultdict[tuple[str | None, ...], list[Use]](list), defaultdict[str | None, list[Use]](list)
    for row in by_period(db, selection, selected, counted, "GROUP BY 1, 2, 3"):
        parts[row[:3]].append(Use(*row))
    for key, agent, used_with in sorted(parts, key=lambda names: [name or "" for name in names]):
        uses[key].append(replace(together(parts[key, agent, used_with]), agent=agent, other=used_with))
    return uses


def _shown(wholes: dict[str | None, Use], chosen: list[str | None]) -> list[str | None]:
    """A series that has just begun is the smallest, and the one that the reader came for."""
    oldest_first = sorted(wholes, key=lambda key: wholes[key].first)
    last_used = max(wholes, key=lambda key: wholes[key].last)
    biggest = sorted(wholes, key=lambda key: (-wholes[key].turns, -wholes[key].last))
    kept = list(dict.fromkeys([*chosen, *oldest_first[-_NEWEST:], last_used, *biggest]))[:_MOST_SERIES]
    return [key for key in oldest_first if key in kept]


def _start(day: date, bucket: Bucket) -> date:
    return day - timedelta(days={"day": 0, "week": day.weekday(), "month": day.day - 1}[bucket])
