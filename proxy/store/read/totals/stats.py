"""Statistics for a filter: flag rates with their intervals, typical lengths and times, and cut-off replies."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from statistics import median
from typing import Literal

import orjson
from sqlite_utils import Database

from proxy.analysis.checks.registry import codes_in, flag_bits
from proxy.records import Json
from proxy.statistics import wilson
from proxy.store.database import transaction
from proxy.store.maintenance.retention import file_bytes
from proxy.store.read.filters import Selection, TurnFilter
from proxy.store.read.totals.periods import by_period, selected
from proxy.store.read.totals.prompt_names import prompt_names
from proxy.store.read.turns import IS_GUESS, received_by
from proxy.upstream.fixes import LOOP_FIX, fix_for

Grouping = Literal["model", "agent", "prompt", "day"]
KEYS: dict[Grouping, str] = {
    "model": "t.model",
    "agent": "t.agent",
    "prompt": "coalesce(t.prompt_key, t.prompt_hash)",
    "day": "date(t.seq / 1000, 'unixepoch', 'localtime')",
}
_WORRYING_SHARE = 0.15
# A model that loops reaches any limit, so there the limit is not the cause.
_CAUSE = f"""CASE WHEN t.cut_off_by IN ('max_tokens', 'context', 'limit') AND t.warnings & {flag_bits(["looped"])}
    THEN 'loop' ELSE t.cut_off_by END"""
_ADVICE = {
    "loop": f"The commonest cause is a loop. {LOOP_FIX}",
    "max_tokens": "The commonest cause is the request's token limit. Raise max_tokens in the frontend.",
    "context": "The commonest cause is a full context. {context}",
    "limit": "The commonest cause is a token limit that the server did not name. Raise max_tokens in the "
    "frontend, or else the server's own limits. {limit} {context}",
    "filter": "The commonest cause is the server's content filter. See the server's settings.",
    "failure": "The commonest cause is a failing server. See its log, and whether it has enough memory.",
}
# What `Tally.add` takes after `reviewed` and `warnings`.
COUNTS = f"count(*), count(confidence), total(confidence), count(t.risk), sum({IS_GUESS})"
# What each is divided by. Whole numbers leave SQLite much more quickly than fractions.
_MEDIANS = {"thinking_tokens": 1, "thinking_chars": 1, "duration_s": 10**6}
# A turn that the user stopped, or that is still going, might have ended either way.
_ENDED = "t.status NOT IN ('cancelled', 'awaiting_tools')"
_NUMBERS = f"""count(*), total(t.call_count > 0), total({_ENDED}), count(t.second_look),
    json_group_array(json_array({_CAUSE}, t.seq)) FILTER (WHERE t.cut_off_by IS NOT NULL AND {_ENDED}),
    group_concat(t.thinking_tokens), group_concat(t.thinking_chars),
    group_concat(CAST(t.duration_s * 1e6 + 0.5 AS INTEGER))"""
_NOTHING = Selection("FROM turns t WHERE 0", [], "t.seq")


@dataclass
class Tally:
    turns: int = 0
    reviewed: int = 0
    flagged: int = 0
    measured: int = 0
    confidence_sum: float = 0
    with_risk: int = 0
    guesses: int = 0
    # By the bits of their warnings.
    combinations: Counter[int] = field(default_factory=Counter)

    def add(
        self,
        reviewed: bool,
        warnings: int,
        turns: int,
        measured: int,
        confidence_sum: float,
        with_risk: int,
        guesses: int,
    ) -> None:
        self.with_risk += with_risk
        self.guesses += guesses
        self.turns += turns
        self.measured += measured
        self.confidence_sum += confidence_sum
        if reviewed:
            self.reviewed += turns
            self.flagged += turns if warnings else 0
            self.combinations[warnings] += turns

    def as_json(self) -> Json:
        warnings = Counter[str]()
        for bits, turns in sorted(self.combinations.items()):
            for code in codes_in(bits):
                warnings[code] += turns
        return self.totals() | {"flags": {code: self._rate(count) for code, count in warnings.most_common()}}

    def totals(self) -> Json:
        """A rate's base is the reviewed turns, since the others could not have been flagged."""
        rate = self._rate(self.flagged)
        return {
            "turns": self.turns,
            "reviewed": self.reviewed,
            "flagged": self.flagged,
            "flag_rate": rate["rate"],
            "interval": rate["interval"],
            "confidence": round(self.confidence_sum / self.measured, 4) if self.measured else None,
            "with_risk": self.with_risk,
            "guesses": self.guesses,
            "guess_rate": round(self.guesses / self.with_risk, 4) if self.with_risk else None,
        }

    def _rate(self, count: int) -> Json:
        rate = round(count / self.reviewed, 4) if self.reviewed else None
        return {"count": count, "rate": rate, "interval": wilson(count, self.reviewed)}


def flag_rates(db: Database, wanted: TurnFilter, by: Grouping) -> Json:
    columns = f"{KEYS[by]}, max(t.seq), reviewed, warnings, {COUNTS}"
    total, groups, examples = Tally(), defaultdict[str | None, Tally](Tally), {}
    with transaction(db, "DEFERRED"):
        rows = by_period(db, wanted.select(), selected, columns, "GROUP BY 1, 3, 4")
        for key, seq, *counts in sorted(rows, key=lambda row: row[0] or ""):
            examples[key] = seq
            total.add(*counts)
            groups[key].add(*counts)
        titles = prompt_names(db, examples) if by == "prompt" else {}
    ordered = list(groups.items()) if by == "day" else sorted(groups.items(), key=lambda group: -group[1].turns)
    listed = [{"key": key, "title": titles.get(key, key)} | tally.as_json() for key, tally in ordered]
    return total.as_json() | {"by": by, "groups": listed}


def numbers(db: Database, wanted: TurnFilter) -> Json:
    selection = wanted.select()
    with transaction(db, "DEFERRED"):
        rows = by_period(db, selection, selected, _NUMBERS, "")
        turns, with_tools, finished, asked_again = (sum(row[place] for row in rows) for place in range(4))
        cut_off = [each for row in rows for each in orjson.loads(row[4])]
        share, advice = len(cut_off) / finished if finished else 0, None
        if share > _WORRYING_SHARE:
            [(commonest, _)] = Counter(sorted(cause for cause, _ in cut_off)).most_common(1)
            advice = _advice(db, commonest, max(seq for cause, seq in cut_off if cause == commonest))
    medians = {
        f"median_{column}": _median([row[place] for row in rows], unit)
        for place, (column, unit) in enumerate(_MEDIANS.items(), 5)
    }
    return {
        "turns": turns,
        **medians,
        "tool_share": round(with_tools / turns, 4) if turns else None,
        "cut_off_share": round(share, 4) if finished else None,
        "cut_off_advice": advice,
        "disk_bytes": file_bytes(db),
        "second_looks": _second_looks(db, selection if asked_again else _NOTHING),
    }


def _advice(db: Database, cause: str, last_seq: int) -> str:
    """For the server on which it last happened."""
    (server,) = db.execute("SELECT server FROM details WHERE seq = ?", [last_seq]).fetchone()
    return _ADVICE[cause].format(context=fix_for("context", server), limit=fix_for("token limit", server))


def _second_looks(db: Database, selection: Selection) -> Json:
    query = f"""SELECT json_extract(value, '$.outcome'), count(*),
        sum(json_extract(value, '$.tokens')), sum(json_extract(value, '$.seconds'))
        FROM details, json_each(assists) WHERE json_extract(value, '$.kind') IN ('vote', 'rethink')
        AND seq IN (SELECT t.seq {selection.sql} AND t.second_look IS NOT NULL) GROUP BY 1"""
    rows = db.execute(query, selection.values).fetchall()
    outcomes = {outcome: turns for outcome, turns, *_ in rows}
    return {
        "turns": sum(outcomes.values()),
        "changed": _changed(db, selection),
        "outcomes": outcomes,
        "tokens": sum(row[2] for row in rows),
        "seconds": round(sum(row[3] for row in rows), 1),
    }


def _changed(db: Database, selection: Selection) -> int:
    """A turn's vote or rethink counts only if the client got what it found."""
    query = f"""SELECT seq, key, json_extract(value, '$.unsent') FROM details, json_each(assists)
        WHERE json_extract(value, '$.kind') IN ('vote', 'rethink')
        AND json_extract(value, '$.outcome') IN ('corrected', 'answered', 'tool')
        AND seq IN (SELECT t.seq {selection.sql} AND t.second_look IS NOT NULL)"""
    return sum(
        position not in received_by(db, seq).unsent if unsent is None else not unsent
        for seq, position, unsent in db.execute(query, selection.values).fetchall()
    )


def _median(lists: list[str | None], unit: int) -> float | None:
    """Each list is of whole numbers with commas between them."""
    values: list[int] = orjson.loads(f"[{','.join(filter(None, lists))}]")
    return median(values) / unit if values else None
