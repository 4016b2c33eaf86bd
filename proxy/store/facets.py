"""The counts beside each filter, from one pass over an index."""

from collections import Counter, defaultdict
from functools import lru_cache
from typing import NamedTuple

import orjson
from sqlite_utils import Database

from proxy.flag_codes import FLAG_LABELS, OWN_CHECKS, codes_in
from proxy.records import LISTED_ORIGINS, Json
from proxy.store.filters import TurnFilter

_LONGEST_LIST = 30
_WIDENED = {"model": None, "agent": None, "label": None, "flag": None, "origin": "all", "kind": "all"}
# In the order of the index turns_by_facets, which spares a sort.
_ALIKE = "t.flags, t.warnings, t.dismissed, t.own_flags, t.reviewed, t.model, t.agent, t.label, t.origin, t.kind"
_COUNTS = "count(*), sum(t.call_count > 0), sum(t.starred), count(t.confidence), count(*) - sum(t.read)"


class Group(NamedTuple):
    """Turns that no facet tells apart."""

    flags: int
    warnings: int
    dismissed: int
    own_flags: str
    reviewed: int
    model: str
    agent: str
    label: str
    origin: str
    kind: str
    turns: int
    tools: int
    starred: int
    measured: int
    unread: int


def facets(db: Database, wanted: TurnFilter) -> Json:
    sql, values, _ = wanted.model_copy(update=_WIDENED).select()
    shown: list[Group] = []
    # A group that only one filter hides still counts in that filter's own list.
    hidden_by = defaultdict[str, list[Group]](list)
    for group in map(Group._make, db.execute(f"SELECT {_ALIKE}, {_COUNTS} {sql} GROUP BY {_ALIKE}", values)):
        match _objections(wanted, group):
            case []:
                shown.append(group)
            case [name]:
                hidden_by[name].append(group)
    return {
        "turns": sum(group.turns for group in shown),
        "flagged": sum(group.turns for group in shown if group.warnings),
        "tools": sum(group.tools for group in shown),
        "starred": sum(group.starred for group in shown),
        "measured": sum(group.measured for group in shown),
        "unread": sum(group.unread for group in shown),
        "background": sum(group.turns for group in shown + hidden_by["kind"] if group.kind == "background"),
        "flags": _flags(shown + hidden_by["flag"]),
        "models": _models(shown + hidden_by["model"]),
        **{f"{name}s": _names(shown + hidden_by[name], name) for name in ("agent", "label", "origin")},
        "stored": db.execute("SELECT count(*) FROM turns").fetchone()[0],
    }


def _objections(wanted: TurnFilter, group: Group) -> list[str]:
    """Which of the widened filters would have left the group out."""
    names = []
    if wanted.model not in (None, group.model):
        names.append("model")
    if wanted.agent not in (None, group.agent):
        names.append("agent")
    if wanted.label not in (None, group.label):
        names.append("label")
    if wanted.flag and wanted.flag not in _codes(group.flags, group.own_flags):
        names.append("flag")
    if wanted.kind not in ("all", group.kind) and (wanted.kind or group.kind == "background"):
        names.append("kind")
    listed = wanted.origin is None and (wanted.parent_id is not None or group.origin in LISTED_ORIGINS)
    if not listed and wanted.origin not in ("all", group.origin):
        names.append("origin")
    return names


@lru_cache(4096)
def _codes(flags: int, own_flags: str) -> frozenset[str]:
    return frozenset([*codes_in(flags), *(code for code, *_ in orjson.loads(own_flags))])


def _flags(groups: list[Group]) -> list[Json]:
    combinations = Counter[tuple[int, int, int, str]]()
    for group in groups:
        combinations[group[:4]] += group.turns
    labels, count, warned, unfair = dict(FLAG_LABELS), Counter[str](), Counter[str](), Counter[str]()
    for (flags, warnings, dismissed, own_flags), turns in combinations.items():
        own = orjson.loads(own_flags)
        labels |= {code: label or code for code, label, *_ in own}
        count.update(dict.fromkeys(_codes(flags, own_flags) - {OWN_CHECKS}, turns))
        warned.update(dict.fromkeys([*codes_in(warnings), *(code for code, _, warns, _ in own if warns)], turns))
        unfair.update(dict.fromkeys([*codes_in(dismissed), *(code for code, *_, gone in own if gone)], turns))
    return [
        {"code": code, "label": labels[code], "count": turns, "warnings": warned[code], "dismissed": unfair[code]}
        for code, turns in _commonest(count)
    ]


def _models(groups: list[Group]) -> list[Json]:
    reviewed, flagged = Counter[str](), Counter[str]()
    for group in groups:
        if group.reviewed:
            reviewed[group.model] += group.turns
            flagged[group.model] += group.turns if group.warnings else 0
    models = _names(groups, "model")
    for model in models:
        base, count = reviewed[model["name"]], flagged[model["name"]]
        model |= {"reviewed": base, "flagged": count, "flag_rate": round(count / base, 4) if base else None}
    return models


def _names(groups: list[Group], column: str) -> list[Json]:
    turns = Counter[str]()
    for group in groups:
        turns[getattr(group, column)] += group.turns
    del turns[""]  # no filter can ask for it
    return [{"name": name, "turns": count} for name, count in _commonest(turns)]


def _commonest(counts: Counter[str]) -> list[tuple[str, int]]:
    return sorted(counts.items(), key=lambda entry: (-entry[1], entry[0]))[:_LONGEST_LIST]
