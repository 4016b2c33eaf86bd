"""The counts beside each filter. They come from the table `tallies`, whose rows a search counts afresh."""

from collections import Counter
from typing import Any

import orjson
from sqlite_utils import Database

from proxy.analysis.checks.registry import FLAG_LABELS, OWN_CHECKS, codes_in
from proxy.records import Json
from proxy.store.database import transaction
from proxy.store.fields import Fields, Row, rows_of
from proxy.store.read.filters import TurnFilter

_LONGEST_LIST = 30


def _sum(condition: str) -> str:
    return f"coalesce(sum(turns) FILTER (WHERE {condition}), 0)"


_TALLIED = {name: row for name, row in rows_of(Fields).items() if row.tallied}
_TOTALS = {"turns": "1", "second_looks": "second_look IS NOT NULL"}
_TOTALS |= {row.counted: row.sql or row.column for row in _TALLIED.values() if row.type is bool}
_LISTS = {row.counted: name for name, row in _TALLIED.items() if row.counted and row.type is str}
_CHOICES = {row.counted: name for name, row in _TALLIED.items() if row.counted and row.choices}
# For each facet: how it widens the filter, what it groups by, and what it counts.
_FACETS: dict[str, tuple[Json, str, str]] = {
    **{facet: ({name: "all" if name == "origin" else None}, name, "sum(turns)") for facet, name in _LISTS.items()},
    **{facet: ({name: None}, name, "sum(turns)") for facet, name in _CHOICES.items()},
    "totals": ({}, "", ", ".join(map(_sum, _TOTALS.values()))),
    "kinds": ({"kind": "all"}, "", _sum("kind = 'background'") + ", " + _sum("1")),
    "flags": ({"flag": None, "warning": None}, "flags, warnings, dismissed, own_flags", "sum(turns)"),
    "models": ({"model": None}, "model", f"sum(turns), {_sum('reviewed')}, {_sum('reviewed AND warnings')}"),
}
# Leaving out what is not shown spares its sorting.
_WORTH_COUNTING = {facet: f"AND {name} != ''" for facet, name in (_LISTS | _CHOICES).items() if facet != "models"}
_WORTH_COUNTING["flags"] = "AND flags"


def facets(db: Database, wanted: TurnFilter) -> Json:
    rows: dict[str, list[Any]] = {}
    with transaction(db, "DEFERRED"):
        for name, listed in db.execute(*_query(db, wanted)):
            rows[name] = orjson.loads(listed)
    untallied = {name: row for name, row in rows_of(type(wanted)).items() if row.counted and not row.tallied}
    return {
        **dict(zip(_TOTALS, rows["totals"][0], strict=True)),
        **{facet: _by_name(rows[facet]) for facet in _LISTS},
        **{facet: dict.fromkeys(_TALLIED[name].choices, 0) | dict(rows[facet]) for facet, name in _CHOICES.items()},
        **{row.counted: _count(db, wanted.model_copy(update={name: None}), row) for name, row in untallied.items()},
        "background": rows["kinds"][0][0],
        "all_kinds": rows["kinds"][0][1],
        "flags": _flags(rows["flags"]),
        "models": [
            {"name": name, "turns": turns, "reviewed": reviewed, "flagged": flagged}
            | {"flag_rate": round(flagged / reviewed, 4) if reviewed else None}
            for name, turns, reviewed, flagged in _commonest(rows["models"])
        ],
        "stored": db.execute("SELECT coalesce(sum(turns), 0) FROM tallies").fetchone()[0],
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


def _query(db: Database, wanted: TurnFilter) -> tuple[str, list[object]]:
    given = wanted.model_dump(exclude_defaults=True)
    untallied = {name: value for name, value in given.items() if name not in _TALLIED}
    tallied = {name: value for name, value in given.items() if name in _TALLIED}
    if wanted.parent_id is not None:
        tallied.setdefault("origin", "all")
    opening, values, selects = "", list[object](), []
    if untallied:
        sql, values, _ = type(wanted)(**untallied, kind="all", origin="all").select()
        # Counted here, since SQLite would sort the turns to count them.
        (ids,) = db.execute(f"SELECT json_group_array(t.tally) {sql}", values).fetchone()
        values = [
            orjson.dumps(dict(sorted(Counter(orjson.loads(ids)).items())), option=orjson.OPT_NON_STR_KEYS).decode()
        ]
        stored = ", ".join(f"t.{name}" for name in db["tallies"].columns_dict if name not in ("turns", "combination"))
        opening = f"""WITH found AS MATERIALIZED (SELECT {stored}, value AS turns
                      FROM json_each(?) CROSS JOIN tallies t ON t.id = CAST(key AS INTEGER)) """
    for name, (widened, keys, counts) in _FACETS.items():
        sql, own_values, _ = TurnFilter(**tallied | widened).select("found" if untallied else "tallies")
        row, ending = (
            (f"{keys}, {counts}", f"{_WORTH_COUNTING.get(name, '')} GROUP BY {keys}") if keys else (counts, "")
        )
        rows = f"SELECT json_array({row}) AS listed {sql} {ending}"
        selects.append(f"SELECT '{name}', '[' || coalesce(group_concat(listed), '') || ']' FROM ({rows})")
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
            for code in codes_in(mask):
                totals[code] += turns
        del totals[OWN_CHECKS]
    for *_, own_flags, turns in combinations:
        if own_flags != "[]":
            own = orjson.loads(own_flags)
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
