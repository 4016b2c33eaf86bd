"""The table of a turn's fields that can be asked for. Columns, filters, counts and command-line options come from it.

A new one needs its field in `Turn`, a migration that adds its column, and a row here.
"""

from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import cache
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from proxy.records import Kind, Outcome, Rating, Receipt, Status


@dataclass(frozen=True)
class Row:
    # The help of its command-line option, and what that calls the value. Without help there is no option.
    help: str = ""
    metavar: str | None = None
    # When the column is written from the `Turn`: at every save, by a late review too, or only at the first save.
    saved: Literal["always", "review", "first", None] = None
    # Its column, if that has another name, and how that compares with the value. `sql` replaces both.
    column: str = ""
    test: Literal["=", ">=", "<"] = "="
    sql: str = ""
    # Its key in the counts. A choice or a name is counted by value, and anything else as the turns that have it.
    counted: str = ""
    # Whether the table `tallies` has its column. A field that is counted without that needs a partial index.
    tallied: bool = False
    # Filled in from the row's type.
    type: Any = None

    @property
    def choices(self) -> tuple[str, ...]:
        return get_args(self.type) if get_origin(self.type) is Literal else ()


def _in_range(moment: date) -> date:
    if not 1970 <= moment.year < 9000:
        raise ValueError("the year must be from 1970 to 8999")
    return moment


Moment = Annotated[datetime, AfterValidator(_in_range)]
Day = Annotated[date, AfterValidator(_in_range)]


class Fields(BaseModel):
    """The names of stored cursors depend on the order of the rows."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    q: str = Field("", max_length=500)
    model: Annotated[str | None, Row("Only this model's turns.", "NAME", "always", counted="models", tallied=True)] = (
        None
    )
    agent: Annotated[str | None, Row("Only this agent's turns.", "NAME", "always", counted="agents", tallied=True)] = (
        None
    )
    conversation: Annotated[str | None, Row("Only this conversation.", "ID", "always")] = None
    label: Annotated[
        str | None, Row("Only turns with this label.", "TEXT", "always", counted="labels", tallied=True)
    ] = None
    status: Annotated[Status | None, Row("Only turns that ended like this.", saved="always")] = None
    parent_id: Annotated[str | None, Row(saved="always")] = None
    prompt_hash: Annotated[str | None, Row(saved="always", sql="? IN (t.prompt_hash, t.prompt_key)")] = None
    starred: Annotated[bool | None, Row("Only starred turns.", saved="first", counted="starred", tallied=True)] = None
    flag: Annotated[str | None, Row("Only turns with this flag.", "CODE", tallied=True)] = None
    flagged: Annotated[
        bool | None, Row("Only turns with a warning.", sql="t.warnings != 0", counted="flagged", tallied=True)
    ] = None
    tools: Annotated[bool | None, Row(counted="tools", tallied=True)] = None
    measured: Annotated[bool | None, Row(counted="measured", tallied=True)] = None
    unread: Annotated[bool | None, Row(sql="NOT t.read", counted="unread", tallied=True)] = None
    introspected: Annotated[
        bool | None, Row("Only turns where the model looked at itself.", counted="introspected", tallied=True)
    ] = None
    rating: Annotated[
        Rating | None, Row("Only turns marked good, or bad.", saved="first", counted="ratings", tallied=True)
    ] = None
    receipt: Annotated[
        Receipt | None, Row("Only turns with this receipt.", saved="first", counted="receipts", tallied=True)
    ] = None
    second_look: Annotated[
        Literal[Outcome, "any"] | None,
        Row(
            "Only turns where assist's vote or rethink had this outcome, or any.",
            "OUTCOME",
            sql="t.second_look IS NOT NULL AND ? IN ('any', t.second_look)",
            tallied=True,
        ),
    ] = None
    kind: Annotated[Literal[Kind, "all"] | None, Row("Only turns of this kind.", saved="always", tallied=True)] = None
    origin: Annotated[
        str | None,
        Row("client, import, what else made the turn, or all.", "NAME", "always", counted="origins", tallied=True),
    ] = None
    since: Annotated[Moment | None, Row("From this ISO date or time.", "TIME", column="seq", test=">=")] = None
    until: Annotated[Moment | None, Row("Before this ISO date or time.", "TIME", column="seq", test="<")] = None
    day: Day | None = None
    warning: Annotated[str | None, Row("Only turns with this warning, not dismissed.", "CODE", tallied=True)] = None


@cache
def rows_of(fields: type[Fields]) -> dict[str, Row]:
    return {
        name: replace(row, column=row.column or name, type=get_args(field.annotation)[0])
        for name, field in fields.model_fields.items()
        for row in field.metadata
        if isinstance(row, Row)
    }


def columns_saved(*when: str) -> tuple[str, ...]:
    return tuple(row.column for row in rows_of(Fields).values() if row.saved in when)
