"""The counts beside each filter. They come from the table `tallies`, or else from one pass over the turns."""

from collections import Counter, defaultdict
from typing import Any, get_args

import orjson
from sqlite_utils import Database

from proxy.analysis.checks.registry import FLAG_LABELS, OWN_CHECKS, codes_in
from proxy.records import Json, Rating, Receipt
from proxy.store.read.filters import TurnFilter

_LONGEST_LIST = 30
_TALLIED_COLUMNS = (
    "flags, warnings, dismissed, own_flags, reviewed, model, agent, label, origin, kind, starred, read, tools, measured"
)
_TALLIED_FILTERS = {
    *("model", "agent", "label", "origin", "kind", "flag"),
    *("flagged", "starred", "unread", "tools", "measured"),
}
_TOTALS = {
    "turns": "1",
    "flagged": "warnings",
    "tools": "tools",
    "starred": "starred",
    "measured": "measured",
    "unread": "NOT read",
}


def _sum(condition: str) -> str:
    return f"coalesce(sum(turns) FILTER (WHERE {condition}), 0)"


# For each facet: how it widens the filter, what it groups by, and what it counts.
_FACETS: dict[str, tuple[Json, str, str]] = {
    "totals": ({}, "", ", ".join(map(_sum, _TOTALS.values()))),
    "background": ({"kind": "background"}, "", _sum("1")),
    "flags": ({"flag": None}, "flags, warnings, dismissed, own_flags", "sum(turns)"),
    "models": ({"model": None}, "model", f"sum(turns), {_sum('reviewed')}, {_sum('reviewed AND warnings')}"),
    "agents": ({"agent": None}, "agent", "sum(turns)"),
    "labels": ({"label": None}, "label", "sum(turns)"),
    "origins": ({"origin": "all"}, "origin", "sum(turns)"),
}


def facets(db: Database, wanted: TurnFilter) -> Json:
    rows = defaultdict[str, list[Any]](list)
    for name, row in db.execute(*_query(wanted)):
        rows[name].append(orjson.loads(row))
    return {
        **dict(zip(_TOTALS, rows["totals"][0], strict=True)),
        "background": rows["background"][0][0],
        "flags": _flags(rows["flags"]),
        "models": [
            {"name": name, "turns": turns, "reviewed": reviewed, "flagged": flagged}
            | {"flag_rate": round(flagged / reviewed, 4) if reviewed else None}
            for name, turns, reviewed, flagged in _commonest(rows["models"])
        ],
        **{
            facet: [{"name": name, "turns": turns} for name, turns in _commonest(rows[facet])]
            for facet in ("agents", "labels", "origins")
        },
        "second_looks": sum(_marks(db, wanted, "second_look").values()),
        "introspected": sum(_marks(db, wanted.model_copy(update={"introspected": None}), "introspected").values()),
        "ratings": dict.fromkeys(get_args(Rating), 0)
        | _marks(db, wanted.model_copy(update={"rating": None}), "rating"),
        "receipts": dict.fromkeys(get_args(Receipt), 0)
        | _marks(db, wanted.model_copy(update={"receipt": None}), "receipt"),
        "stored": db.execute("SELECT count(*) FROM turns").fetchone()[0],
    }


def _marks(db: Database, wanted: TurnFilter, name: str) -> dict[str, int]:
    """Counts by a column that few turns have, through its partial index."""
    is_marked = "t.introspected" if name == "introspected" else f"t.{name} IS NOT NULL"
    # A search cannot use that index, so it is not run again for a mark that no turn has.
    if not db.execute(f"SELECT 1 FROM turns t WHERE {is_marked} LIMIT 1").fetchone():
        return {}
    sql, values, _ = wanted.select()
    return dict(db.execute(f"SELECT t.{name}, count(*) {sql} AND {is_marked} GROUP BY 1", values).fetchall())


def _query(wanted: TurnFilter) -> tuple[str, list[object]]:
    given = wanted.model_dump(include=set(TurnFilter.model_fields), exclude_defaults=True)
    untallied = {name: value for name, value in given.items() if name not in _TALLIED_FILTERS}
    tallied = {name: value for name, value in given.items() if name in _TALLIED_FILTERS}
    if wanted.parent_id is not None:
        tallied.setdefault("origin", "all")
    opening, values, selects = "", list[object](), []
    if untallied:
        sql, values, _ = TurnFilter(**untallied, kind="all", origin="all").select()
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
