"""Legacy telemetry, as JSON lines or an array. It has all the text, and measures for a sample of the tokens."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from pydantic import BaseModel, Field

from introspection.scope.importing import FoundRun, Measure, records_in, spelled
from introspection.scope.run_schema import Settings
from proxy.records import Count, Json, Round, Token, Turn
from proxy.transfer.source import Format, Found, stable_id

# A session has no id, and is known by its first records, so that it stays the same one as it grows.
_NAMING_RECORDS = 16


class _Metrics(BaseModel):
    entropy: Measure | None = None
    margin: Measure | None = Field(None, alias="logit_margin")
    topk_mass: Measure | None = None
    drift: Measure | None = None


class _Sample(BaseModel):
    t_ms: Measure | None = None
    token_index: Count
    token_id: int | None = None
    token_text: str | None = None
    metrics: _Metrics | None = None


class _Text(BaseModel):
    text: str
    token_index_start: Count
    token_index_end: Count


class _Start(BaseModel):
    model: Any = None
    config: Settings | None = None
    units: Any = None


class _End(BaseModel):
    t_ms: float | None = Field(None, ge=0, lt=1e12)


@dataclass
class _Session:
    start: _Start = field(default_factory=_Start)
    first_records: list[Json] = field(default_factory=list)
    samples: dict[int, _Sample] = field(default_factory=dict)
    texts: list[_Text] = field(default_factory=list)
    end: _End | None = None


class TelemetryFile(Format):
    title = "legacy telemetry"

    @cached_property
    def _records(self) -> list[Any] | None:
        records = records_in(self.source)
        return records if isinstance(records, list) else None

    @cached_property
    def _sessions(self) -> list[_Session]:
        return [_Session()]

    def fits(self) -> bool:
        rows = [row for row in self._records or self.source.first_rows if isinstance(row, dict)]
        fields = (("telemetry", "token_index"), ("text", "token_index_start"), ("session_start", "units"))
        return any(row.get("type") == kind and name in row for row in rows for kind, name in fields)

    def turns(self) -> Iterator[Found]:
        if self._records is None:
            yield from self.source.each_row(self._take)
        for number, record in enumerate(self._records or [], 1):
            with self.source.reporting(f"record {number}"):
                self._take(record)
        written = datetime.fromtimestamp(self.source.path.stat().st_mtime, UTC)
        for number, session in enumerate(self._sessions):
            if session.texts or session.samples:
                with self.source.reporting(f"session {number}"):
                    yield _as_run(session, written)

    def _take(self, record: Any) -> list[Found]:
        if not isinstance(record, dict):
            raise ValueError("expected a JSON object")
        kind = record.get("type")
        if kind == "session_start":
            self._sessions.append(_Session())
        session = self._sessions[-1]
        if kind == "session_start":
            session.start = _Start.model_validate(record)
        elif kind == "telemetry":
            sample = _Sample.model_validate(record)
            session.samples[sample.token_index] = sample
        elif kind == "text":
            session.texts.append(_Text.model_validate(record))
        elif kind == "session_end":
            session.end = _End.model_validate(record)
        else:
            raise ValueError(f"type: expected session_start, telemetry, text or session_end, not {kind!r}")
        if len(session.first_records) < _NAMING_RECORDS:
            session.first_records.append(record)
        return []


def _as_run(session: _Session, written: datetime) -> FoundRun:
    pieces, start, end = list(_pieces(session)), session.start, session.end
    settings = start.config.model_dump(exclude_none=True) if start.config else {}
    round_ = spelled(Round(api="native", settings=settings), [_token(*piece) for piece in pieces])
    turn = Turn(written, "", [round_], stable_id("telemetry", session.first_records), label="Legacy telemetry")
    turn.model = start.model if isinstance(start.model, str) else ""
    turn.status = "complete" if end else "interrupted"
    turn.duration_s = end.t_ms / 1000 if end and end.t_ms is not None else None
    extras = [(index, _extra(sample)) for index, (_, sample) in enumerate(pieces) if sample]
    notes = [
        "Imported from legacy telemetry, which has no prompt and no date; the date is the file's.",
        f"Sampled tokens keep the file's own entropy and margin: {len(extras):,} of its {len(session.samples):,}.",
        "The text between them stands in unmeasured stretches."
        if session.texts
        else "It has no text records, so the text between them is missing.",
    ]
    if isinstance(start.units, dict) and isinstance(unit := start.units.get("entropy"), str):
        notes.append(f"Its entropy is in {unit}.")
    return FoundRun(turn, imported={"notes": notes, "tokens": extras})


def _pieces(session: _Session) -> Iterator[tuple[str, _Sample | None]]:
    """The text, cut around each sampled token. Samples that no text record covers stand by themselves."""
    samples = [sample for _, sample in sorted(session.samples.items()) if sample.token_text]
    indices, used = [sample.token_index for sample in samples], 0
    texts = sorted(session.texts, key=lambda text: text.token_index_start)
    for number, text in enumerate(texts):
        first = max(used, bisect_left(indices, text.token_index_start))
        yield from ((sample.token_text or "", sample) for sample in samples[used:first])
        # Whether a record's end is its last token or the next one's first, the next record decides.
        following = texts[number + 1].token_index_start - 1 if number + 1 < len(texts) else text.token_index_end
        last = min(text.token_index_end, following)
        used = max(first, bisect_right(indices, last))
        yield from _cut(text, last, samples[first:used])
    yield from ((sample.token_text or "", sample) for sample in samples[used:])


def _cut(record: _Text, last: int, samples: list[_Sample]) -> Iterator[tuple[str, _Sample | None]]:
    text, cursor, count = record.text, 0, max(1, last - record.token_index_start + 1)
    for sample in samples:
        word = sample.token_text or ""
        places = [found.start() for found in re.compile(re.escape(word)).finditer(text, cursor)]
        if not places:
            continue
        # Of several places with this text, the one nearest to where its index puts it.
        expected = len(text) * (sample.token_index - record.token_index_start) / count
        place = min(places, key=lambda place: abs(place - expected))
        if place > cursor:
            yield text[cursor:place], None
        yield word, sample
        cursor = place + len(word)
    if cursor < len(text):
        yield text[cursor:], None


def _token(text: str, sample: _Sample | None) -> Token:
    token_id = sample.token_id if sample else None
    return Token(text, "answer", id=token_id if token_id is not None and 0 <= token_id < 2**53 else None)


def _extra(sample: _Sample) -> Json:
    measures = sample.metrics.model_dump(exclude_none=True) if sample.metrics else {}
    return measures | {"t": sample.t_ms, "source_index": sample.token_index}
