"""The counts beside each filter. They come from the table `tallies`, or else from one pass over the turns."""

from collections import Counter, defaultdict
from typing import Any

import orjson
from sqlite_utils import Database

from proxy.analysis.checks.registry import FLAG_LABELS, OWN_CHECKS, codes_in
from proxy.records import Json
from proxy.store.fields import Fields, Row, rows_of
from proxy.store.read.filters import TurnFilter

_LONGEST_LIST = 30
_TALLIED_COLUMNS = (
    "flags, warnings, dismissed, own_flags, reviewed, model, agent, label, origin, kind, starred, read, tools, measured"
)


def _sum(condition: str) -> str:
    return f"coalesce(sum(turns) FILTER (WHERE {condition}), 0)"


_TALLIED = {name: row for name, row in rows_of(Fields).items() if row.tallied}
_TOTALS = {"turns": "1"} | {row.counted: row.sql or row.column for row in _TALLIED.values() if row.type is bool}
_LISTS = {row.counted: name for name, row in _TALLIED.items() if row.counted and row.type is str}
# For each facet: how it widens the filter, what it groups by, and what it counts.
_FACETS: dict[str, tuple[Json, str, str]] = {
    **{facet: ({name: "all" if name == "origin" else None}, name, "sum(turns)") for facet, name in _LISTS.items()},
    "totals": ({}, "", ", ".join(map(_sum, _TOTALS.values()))),
    "background": ({"kind": "background"}, "", _sum("1")),
    "all_kinds": ({"kind": "all"}, "", _sum("1")),
    "flags": ({"flag": None, "warning": None}, "flags, warnings, dismissed, own_flags", "sum(turns)"),
    "models": ({"model": None}, "model", f"sum(turns), {_sum('reviewed')}, {_sum('reviewed AND warnings')}"),
}


def facets(db: Database, wanted: TurnFilter) -> Json:
    rows = defaultdict[str, list[Any]](list)
    for name, row in db.execute(*_query(wanted)):
        rows[name].append(orjson.loads(row))
    untallied = {name: row for name, row in rows_of(type(wanted)).items() if row.counted and not row.tallied}
    return {
        **dict(zip(_TOTALS, rows["totals"][0], strict=True)),
        **{facet: _by_name(rows[facet]) for facet in _LISTS},
        **{row.counted: _count(db, wanted.model_copy(update={name: None}), row) for name, row in untallied.items()},
        "background": rows["background"][0][0],
        "all_kinds": rows["all_kinds"][0][0],
        "flags": _flags(rows["flags"]),
        "models": [
            {"name": name, "turns": turns, "reviewed": reviewed, "flagged": flagged}
            | {"flag_rate": round(flagged / reviewed, 4) if reviewed else None}
            for name, turns, reviewed, flagged in _commonest(rows["models"])
        ],
        "second_looks": _count(db, wanted, Row(column="second_look")),
        "stored": db.execute("SELECT count(*) FROM turns").fetchone()[0],
    }


def _count(db: Database, wanted: TurnFilter, row: Row) -> object:
    """Counts by a column that few turns have, through its partial index."""
    has_it = f"t.{row.column}" if row.type is bool else f"t.{row.column} IS NOT NULL"
    sql, values, _ = wanted.select()
    counts = []
    # A search cannot use that index, so it is not run again for what no turn has.
    if db.execute(f"SELECT 1 FROM turns t WHERE {has_it} LIMIT 1").fetchone():
        key = f"t.{row.column}" if row.choices or row.type is str else "NULL"
        counts = db.execute(f"SELECT {key}, count(*) {sql} AND {has_it} GROUP BY 1", values).fetchall()
    if row.choices:
        return dict.fromkeys(row.choices, 0) | dict(counts)
    return _by_name(counts) if row.type is str else sum(turns for _, turns in counts)


def _by_name(counts: list[Any]) -> list[Json]:
    return [{"name": name, "turns": turns} for name, turns, *_ in _commonest(counts)]


def _query(wanted: TurnFilter) -> tuple[str, list[object]]:
    given = wanted.model_dump(exclude_defaults=True)
    untallied = {name: value for name, value in given.items() if name not in _TALLIED}
    tallied = {name: value for name, value in given.items() if name in _TALLIED}
    if wanted.parent_id is not None:
        tallied.setdefault("origin", "all")
    opening, values, selects = "", list[object](), []
    if untallied:
        sql, values, _ = type(wanted)(**untallied, kind="all", origin="all").select()
        opening = f"WITH tallies AS MATERIALIZED (SELECT {_TALLIED_COLUMNS}, 1 AS turns {sql}) "
    for name, (widened, keys, counts) in _FACETS.items():
        sql, own_values, _ = TurnFilter(**tallied | widened).select("tallies")
        columns, grouping = (f"{keys}, {counts}", f"GROUP BY {keys}") if keys else (counts, "")
        selects.append(f"SELECT '{name}', json_array({columns}) {sql} {grouping}")
        values += own_values
    return opening + " UNION ALL ".join(selects), values


def _flags(combinations: list[Any]) -> list[Json]:
    labels, count, warned, unfair = dict(FLAG_LABELS), Counter[str](), Counter[str](), Counter[str]()
    # Summed by mask first, since there are far fewer masks than combinations of them.
    for position, totals in enumerate((count, warned, unfair)):
        masks = Counter[int]()
        for combination in combinations:
            masks[combination[position]] += combination[-1]
        for mask, turns in masks.items():
            totals.update(dict.fromkeys(set(codes_in(mask)) - {OWN_CHECKS}, turns))
    for *_, own_flags, turns in combinations:
        if own := orjson.loads(own_flags):
            labels |= {code: label or code for code, label, *_ in own}
            count.update({code: turns for code, *_ in own})
            warned.update({code: turns for code, _, warns, _ in own if warns})
            unfair.update({code: turns for code, *_, dismissed in own if dismissed})
    return [
        {"code": code, "label": labels[code], "count": turns, "warnings": warned[code], "dismissed": unfair[code]}
        for code, turns in _commonest(list(count.items()))
    ]


def _commonest(rows: list[Any]) -> list[Any]:
    """Rows begin with a name and a count. No filter can ask for an empty name."""
    return sorted((row for row in rows if row[0]), key=lambda row: (-row[1], row[0]))[:_LONGEST_LIST]
