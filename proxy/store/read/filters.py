"""Which turns a list, an export or a statistic is about."""

from datetime import datetime, time, timedelta
from typing import NamedTuple

from proxy.analysis.checks.registry import FLAG_LABELS, OWN_CHECKS, flag_bits
from proxy.records import LISTED_ORIGINS
from proxy.store.fields import Fields, Row, rows_of
from proxy.store.search import literal_condition, parse_query, words_condition
from proxy.store.write.turns import seq_at

Condition = tuple[str, list[object]]


class Selection(NamedTuple):
    """SQL from FROM to the end of WHERE, with the turns as `t`. `seq` is the quickest column to order by."""

    sql: str
    values: list[object]
    seq: str


class TurnFilter(Fields):
    def select(self, table: str = "turns") -> Selection:
        query, conditions = parse_query(self.q), self._own_rules()
        source, seq = f"{table} t", "t.seq"
        if query.words:
            source, seq = "search CROSS JOIN turns t ON t.seq = search.rowid", "search.rowid"
            conditions.append(words_condition(query.words))
        for name, row in rows_of(type(self)).items():
            if (value := getattr(self, name)) is not None and name not in ("kind", "origin", "flag", "warning"):
                conditions.append(_condition(row, seq if row.column == "seq" else f"t.{row.column}", value))
        if self.day:
            midnight = datetime.combine(self.day, time())
            conditions.append((f"{seq} >= ? AND {seq} < ?", [seq_at(midnight), seq_at(midnight + timedelta(days=1))]))
        conditions += [literal_condition(literal) for literal in query.literals]
        where = " AND ".join(sql for sql, _ in conditions) or "1"
        return Selection(f"FROM {source} WHERE {where}", [value for _, values in conditions for value in values], seq)

    def _own_rules(self) -> list[Condition]:
        """Kind and origin leave turns out even when they are not given, and a flag is a bit."""
        conditions: list[Condition] = []
        if self.kind != "all":
            conditions.append(("t.kind = ?", [self.kind]) if self.kind else ("t.kind != 'background'", []))
        if self.origin is None and self.parent_id is None:
            conditions.append(("t.origin IN (?, ?)", [*LISTED_ORIGINS]))
        elif self.origin not in (None, "all"):
            conditions.append(("t.origin = ?", [self.origin]))
        for code, column, stands in (
            (self.flag, "flags", "1"),
            (self.warning, "warnings", "json_extract(value, '$[2]')"),
        ):
            if code:
                conditions.append((f"t.{column} & ?", [flag_bits([code])]))
            if code and code not in (*FLAG_LABELS, OWN_CHECKS):
                has_flag = f"SELECT 1 FROM json_each(t.own_flags) WHERE json_extract(value, '$[0]') = ? AND {stands}"
                conditions.append((f"EXISTS ({has_flag})", [code]))
        return conditions


def _condition(row: Row, column: str, value: object) -> Condition:
    if row.type is bool:
        return row.sql or column if value else f"NOT ({row.sql or column})", []
    return row.sql or f"{column} {row.test} ?", [seq_at(value) if isinstance(value, datetime) else value]
