"""Typical lengths and times, and how often replies are cut off."""

from collections import Counter
from contextlib import closing
from itertools import islice
from statistics import fmean

from sqlite_utils import Database

from proxy.records import Json
from proxy.store.database import transaction
from proxy.store.maintenance.retention import file_bytes
from proxy.store.read.filters import Selection, TurnFilter
from proxy.store.write.derived_columns import CutOffCause

_WORRYING_SHARE = 0.15
_ADVICE: dict[CutOffCause, str] = {
    "max_tokens": "The commonest cause is the request's token limit. Raise max_tokens in the frontend.",
    "context": "The commonest cause is a full context. Raise the server's context size (--ctx-size in llama-server).",
    "limit": "The commonest cause is a token limit that the server did not name. Raise max_tokens, the server's "
    "own limit (--n-predict in llama-server) or its context size.",
    "filter": "The commonest cause is the server's content filter. See the server's settings.",
    "failure": "The commonest cause is a failing server. See its log, and whether it has enough memory.",
}
_MEDIANS = ("thinking_tokens", "thinking_chars", "duration_s")


def numbers(db: Database, wanted: TurnFilter) -> Json:
    selection = sql, values, _ = wanted.select()
    # A turn that the user stopped, or that is still going, might have ended either way.
    ended = "t.status NOT IN ('cancelled', 'awaiting_tools')"
    counts = ", ".join(f"count(t.{column})" for column in _MEDIANS)
    with transaction(db, "DEFERRED"):
        query = f"SELECT count(*), total(t.tools), total({ended}), {counts} {sql}"
        turns, with_tools, finished, *measured = db.execute(query, values).fetchone()
        query = f"SELECT t.cut_off_by, count(*) {sql} AND {ended} AND t.cut_off_by IS NOT NULL GROUP BY 1"
        causes = Counter[CutOffCause](dict(db.execute(query, values).fetchall()))
        medians = {
            f"median_{column}": _median(db, selection, column, count)
            for column, count in zip(_MEDIANS, measured, strict=True)
        }
    share = causes.total() / finished if finished else 0
    return {
        "turns": turns,
        **medians,
        "tool_share": round(with_tools / turns, 4) if turns else None,
        "cut_off_share": round(share, 4) if finished else None,
        "cut_off_advice": _ADVICE[causes.most_common(1)[0][0]] if share > _WORRYING_SHARE else None,
        "disk_bytes": file_bytes(db),
        "second_looks": _second_looks(db, selection),
    }


def _second_looks(db: Database, selection: Selection) -> Json:
    query = f"""SELECT value ->> 'outcome', count(*), sum(value ->> 'tokens'), sum(value ->> 'seconds')
        FROM details, json_each(assists) WHERE value ->> 'kind' IN ('vote', 'rethink')
        AND seq IN (SELECT t.seq {selection.sql} AND t.second_look IS NOT NULL) GROUP BY 1"""
    rows = db.execute(query, selection.values).fetchall()
    outcomes = {outcome: turns for outcome, turns, *_ in rows}
    return {
        "turns": sum(outcomes.values()),
        "changed": sum(outcomes.get(outcome, 0) for outcome in ("corrected", "answered", "tool")),
        "outcomes": outcomes,
        "tokens": sum(row[2] for row in rows),
        "seconds": round(sum(row[3] for row in rows), 1),
    }


def _median(db: Database, selection: Selection, column: str, count: int) -> float | None:
    if not count:
        return None
    # A limit in the query itself would make SQLite sort by a slower method.
    ordered = db.execute(f"SELECT t.{column} {selection.sql} AND t.{column} IS NOT NULL ORDER BY 1", selection.values)
    with closing(ordered):
        return fmean(value for (value,) in islice(ordered, (count - 1) // 2, count // 2 + 1))
