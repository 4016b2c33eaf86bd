"""Which turns a list, an export or a statistic is about."""

from datetime import date, datetime, time, timedelta
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, field_validator

from proxy.analysis.checks.registry import FLAG_LABELS, OWN_CHECKS, flag_bits
from proxy.records import LISTED_ORIGINS, Kind, Outcome, Rating, Receipt, Status
from proxy.store.search import parse_query, words_condition
from proxy.store.write.turns import seq_at

_EQUAL = (
    "model",
    "agent",
    "conversation",
    "label",
    "status",
    "parent_id",
    "prompt_hash",
    "starred",
    "rating",
    "receipt",
)
_SWITCHES = {
    "flagged": "t.warnings != 0",
    "tools": "t.tools",
    "measured": "t.measured",
    "unread": "NOT t.read",
    "introspected": "t.introspected",
}
_HOLDS_TEXT = """(
    EXISTS (SELECT 1 FROM details d WHERE d.seq = t.seq AND instr(lower(user_text || ' ' || answer || ' ' || note), lower(?)))
    OR EXISTS (SELECT 1 FROM rounds r WHERE r.seq = t.seq AND instr(lower(reasoning), lower(?))))"""  # noqa: E501


class Selection(NamedTuple):
    """SQL from FROM to the end of WHERE, with the turns as `t`. `seq` is the quickest column to order by."""

    sql: str
    values: list[object]
    seq: str


class TurnFilter(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    q: str = Field("", max_length=500)
    model: str | None = None
    agent: str | None = None
    conversation: str | None = None
    label: str | None = None
    status: Status | None = None
    parent_id: str | None = None
    prompt_hash: str | None = None
    starred: bool | None = None
    flag: str | None = None
    flagged: bool | None = None
    tools: bool | None = None
    measured: bool | None = None
    unread: bool | None = None
    introspected: bool | None = None
    rating: Rating | None = None
    receipt: Receipt | None = None
    second_look: Outcome | Literal["any"] | None = None
    kind: Kind | Literal["all"] | None = None
    origin: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    day: date | None = None

    @field_validator("since", "until", "day")
    @classmethod
    def _in_range(cls, moment: date | None) -> date | None:
        if moment and not 1970 <= moment.year < 9000:
            raise ValueError("the year must be from 1970 to 8999")
        return moment

    def select(self, table: str = "turns") -> Selection:
        conditions: list[tuple[str, list[object]]] = [
            (f"t.{name} = ?", [value]) for name in _EQUAL if (value := getattr(self, name)) is not None
        ]
        if self.kind != "all":
            conditions.append(("t.kind = ?", [self.kind]) if self.kind else ("t.kind != 'background'", []))
        if self.origin is None and self.parent_id is None:
            conditions.append(("t.origin IN (?, ?)", [*LISTED_ORIGINS]))
        elif self.origin not in (None, "all"):
            conditions.append(("t.origin = ?", [self.origin]))
        for name, test in _SWITCHES.items():
            if (wanted := getattr(self, name)) is not None:
                conditions.append((test if wanted else f"NOT ({test})", []))
        if self.second_look:
            conditions.append(("t.second_look IS NOT NULL AND ? IN ('any', t.second_look)", [self.second_look]))
        if self.flag:
            conditions.append(("t.flags & ?", [flag_bits([self.flag])]))
        if self.flag and self.flag not in (*FLAG_LABELS, OWN_CHECKS):
            has_flag = "SELECT 1 FROM json_each(t.own_flags) WHERE value ->> 0 = ?"
            conditions.append((f"EXISTS ({has_flag})", [self.flag]))
        query = parse_query(self.q)
        source, seq = f"{table} t", "t.seq"
        if query.words:
            source, seq = "search CROSS JOIN turns t ON t.seq = search.rowid", "search.rowid"
            conditions.append(words_condition(query.words))
        conditions += [(f"{seq} {test} ?", [seq_at(moment)]) for test, moment in self._bounds() if moment]
        conditions += [(_HOLDS_TEXT, [literal, literal]) for literal in query.literals]
        where = " AND ".join(sql for sql, _ in conditions) or "1"
        return Selection(f"FROM {source} WHERE {where}", [value for _, values in conditions for value in values], seq)

    def _bounds(self) -> list[tuple[str, datetime | None]]:
        bounds = [(">=", self.since), ("<", self.until)]
        if self.day:
            midnight = datetime.combine(self.day, time())
            bounds += [(">=", midnight), ("<", midnight + timedelta(days=1))]
        return bounds
