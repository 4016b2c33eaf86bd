"""Runs in schema 2.0: one run, an array of them, `{"run": ...}`, or one on each line."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter, ValidationError

from introspection.scope.importing import FoundRun, Measure, records_in, spelled
from introspection.scope.run_schema import Run, RunRound, RunToken, Settings
from proxy.analysis.confidence import mean_confidence
from proxy.errors import UserError
from proxy.records import Alternative, Json, Round, Status, Token, Turn, joined_answer, to_json
from proxy.transfer.source import Format, Found, stable_id, time_at
from proxy.wire.redact import scrub, scrub_round, scrub_text

if TYPE_CHECKING:
    from introspection.scope.vectors import Vectors

_STATUSES: dict[str | None, Status] = {
    None: "complete",
    "complete": "complete",
    "stopped": "cancelled",
    "cancelled": "cancelled",
    "error": "error",
}
_ROWS = TypeAdapter(list[list[Measure]])
_SPARSE_MEASURES = {"entropy", "margin", "topk_mass", "drift", "source_index"}


class RunFile(Format):
    title = "runs in schema 2.0"

    @cached_property
    def _records(self) -> list[Any] | str:
        return records_in(self.source)

    def fits(self) -> bool:
        if isinstance(self._records, list):
            return any(map(_is_run, self._records))
        # One that is broken still shows its kind, and is told what is wrong.
        return self._has_lines or all(name in self.source.start for name in (b'"schema_version"', b'"run_id"'))

    def turns(self) -> Iterator[Found]:
        if isinstance(self._records, list):
            for number, record in enumerate(self._records, 1):
                with self.source.reporting(f"run {number}"):
                    yield _read_run(record)
        elif self._has_lines:
            yield from self.source.each_row(lambda row: [_read_run(row)])
        else:
            raise UserError(self._records)

    @property
    def _has_lines(self) -> bool:
        return any(map(_is_run, self.source.first_rows))


def _is_run(record: Any) -> bool:
    run = _unwrapped(record)
    return isinstance(run, dict) and "tokens" in run and bool(run.keys() & {"run_id", "meta"})


def _unwrapped(record: Any) -> Any:
    return record.get("run", record) if isinstance(record, dict) else record


def _read_run(record: Any) -> FoundRun:
    run = Run.model_validate(_unwrapped(record))
    meta, settings = run.meta, run.meta.generation_settings or Settings()
    rounds, vectors = _rounds(run, settings), _vectors(run, settings)
    turn_id = _turn_id(run.run_id) if run.run_id else stable_id("run", record)
    turn = Turn(
        time_at(meta.model_dump(), "timestamp") if meta.timestamp else datetime.now(UTC),
        scrub_text(meta.prompt or ""),
        rounds,
        turn_id,
        conversation=turn_id,
        model=meta.model or "",
        origin="import",
        status=_STATUSES.get(meta.status, "interrupted"),
        answer=joined_answer(rounds),
        confidence=mean_confidence(rounds),
        label=meta.label or "",
        duration_s=run.summary.duration_ms / 1000 if run.summary and run.summary.duration_ms is not None else None,
        prompt_hash=meta.prompt_hash,
    )
    if meta.branch:
        turn.meta["branch"] = meta.branch.model_dump() | {"parent_run_id": _turn_id(meta.branch.parent_run_id)}
        if meta.branch.fork_index < len(run.tokens) and run.tokens[meta.branch.fork_index].is_invented:
            turn.meta["branch"]["chosen_alt_token"] = _unmeasured(run.tokens[meta.branch.fork_index].text)
    to_json(turn)  # what cannot be stored must fail here, by its place in the file
    marks = {mark.index: mark.model_dump() for mark in run.bookmarks or [] if mark.index < len(run.tokens)}
    imported = {
        "notes": _notes(run, vectors is not None),
        "tokens": [(index, extra) for index, token in enumerate(run.tokens) if (extra := _extra(token))],
        **scrub({"base_url": meta.base_url}),
    }
    bookmarks = [marks[index] for index in sorted(marks)]
    return FoundRun(turn, verbatim=True, imported=imported, bookmarks=bookmarks, vectors=vectors)


def _turn_id(run_id: str) -> str:
    """One of thinktap's own ids stays, so that an export is known again."""
    return run_id if re.fullmatch("[0-9a-f]{16}", run_id) else stable_id("run", run_id)


def _unmeasured(text: str) -> Json:
    return {"token_id": None, "token_text": text, "logprob": None, "prob": None}


def _rounds(run: Run, settings: Settings) -> list[Round]:
    numbers = [token.round for token in run.tokens]
    if numbers != sorted(numbers):
        raise ValueError("tokens: their rounds must be in order")
    known = run.meta.rounds or []
    grouped: list[list[Token]] = [[] for _ in range(max(len(known), max(numbers, default=0) + 1))]
    for token in run.tokens:
        grouped[token.round].append(_token(token))
    sampling = settings.model_dump(exclude_none=True, exclude={"vector_mode", "vector_model"})
    rounds = []
    for number, tokens in enumerate(grouped):
        given = known[number] if number < len(known) else RunRound()
        round_ = Round(api=given.api, finish_reason=given.finish_reason, settings=sampling)
        round_.probs = given.probs or ("raw" if any(token.logprob is not None for token in tokens) else "absent")
        scrub_round(spelled(round_, tokens))
        rounds.append(round_)
    return rounds


def _token(given: RunToken) -> Token:
    token = Token(given.text, given.part, forced=given.forced)
    if given.is_invented:
        return token
    token.id, token.logprob = _token_id(given.chosen_token_id), given.measured
    others = [
        Alternative(each.token_text, logprob, _token_id(each.token_id))
        for each in sorted(given.candidates or [], key=lambda each: each.alternative or 0)
        if (logprob := each.measured) is not None
    ]
    for at, each in enumerate(others):
        if (each.text == token.text) if None in (each.id, token.id) else (each.id == token.id):
            token.logprob = each.logprob if token.logprob is None else token.logprob
            del others[at]
            break
    token.alternatives = others
    return token


def _token_id(given: int | None) -> int | None:
    return given if given is not None and 0 <= given < 2**53 else None


def _extra(token: RunToken) -> Json:
    """Where there is a probability, the measures are computed from it."""
    names = {"t"} if token.is_invented or token.measured is not None else {"t", *_SPARSE_MEASURES}
    return token.model_dump(include=names, exclude_none=True)


def _vectors(run: Run, settings: Settings) -> "Vectors | None":
    rows = {index: token.embedding for index, token in enumerate(run.tokens) if token.embedding}
    if settings.vector_mode != "real" or not settings.vector_model or not rows:
        return None
    from introspection.scope.vectors import Vectors

    try:
        return Vectors.of(settings.vector_model, list(rows), _ROWS.validate_python(list(rows.values())))
    except ValidationError:
        raise ValueError("embedding: expected finite numbers") from None
    except ValueError as error:
        raise ValueError(f"embedding: {error}") from None


def _notes(run: Run, has_vectors: bool) -> list[str]:
    notes = ["Imported from a run in schema 2.0."]
    if not run.meta.timestamp:
        notes.append("It had no date, and has that of its import.")
    if invented := sum(token.is_invented for token in run.tokens):
        notes.append(f"Made-up probabilities were dropped from {invented:,} of {len(run.tokens):,} tokens.")
    if not has_vectors and any(token.embedding for token in run.tokens):
        notes.append("Its vectors were dropped: they were placeholders, or of no named model.")
    if beyond := sum(mark.index >= len(run.tokens) for mark in run.bookmarks or []):
        notes.append(f"Bookmarks past its last token were dropped: {beyond:,}.")
    return notes
