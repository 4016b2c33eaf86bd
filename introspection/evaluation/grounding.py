"""Scores the grounding check on replies whose invented spans are labelled."""

from collections.abc import Iterable
from datetime import UTC, datetime

from pydantic import BaseModel

from proxy.analysis.case import Case
from proxy.analysis.grounding.facts import Facts
from proxy.config.schema import Config
from proxy.records import Json, Round, Turn
from proxy.statistics import share_of
from proxy.wire.dialects.base import Message


class Reply(BaseModel):
    id: str | int
    prompt: str
    source: str
    reply: str


class Span(BaseModel):
    start: int
    end: int


class LabelledReply(Reply):
    spans: list[Span]


def flagged_spans(row: Reply, config: Config) -> list[tuple[int, int]]:
    """The specifics that the proxy would warn of, had the source been pasted under the prompt."""
    asked = f"{row.prompt}\n\n{row.source}"
    turn = Turn(datetime.now(UTC), asked, [Round(answer=row.reply)], answer=row.reply)
    flags = Facts(Case(turn, config, [Message("user", asked)])).ungrounded()
    return sorted((flag.start or 0, flag.end or 0) for flag in flags if flag.severity == "warning")


def score(rows: Iterable[tuple[LabelledReply, list[tuple[int, int]]]]) -> Json:
    in_a_span: list[bool] = []
    hit: list[bool] = []
    false_alarm: list[bool] = []
    for row, flagged in rows:
        in_a_span += [any(_overlap(span, each) for span in row.spans) for each in flagged]
        with_digit = [span for span in row.spans if any(map(str.isdigit, row.reply[span.start : span.end]))]
        hit += [any(_overlap(span, each) for each in flagged) for span in with_digit]
        false_alarm += [] if row.spans else [bool(flagged)]
    return {"precision": share_of(in_a_span), "recall": share_of(hit), "clean_flagged": share_of(false_alarm)}


def _overlap(span: Span, flagged: tuple[int, int]) -> bool:
    return span.start < flagged[1] and flagged[0] < span.end
