"""Reads turns from JSON lines, as `thinktap export` writes them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC
from hashlib import sha256
from itertools import islice

import orjson
from pydantic import ValidationError
from sqlite_utils import Database

from proxy.analysis.confidence import mean_confidence
from proxy.errors import first_problem
from proxy.records import TURN, Json, Turn, joined_answer, to_json
from proxy.store.database import transaction
from proxy.store.saving import save_turn, seq_of

# Short transactions, so that a running proxy gets its turn at the lock.
_BATCH = 50


@dataclass
class Imported:
    added: int = 0
    known: int = 0
    failed: int = 0


def import_lines(db: Database, lines: Iterable[bytes], report: Callable[[int, str], None]) -> Imported:
    """Stores the good rows, and reports each bad one with its line number."""
    result = Imported()

    def good_turns() -> Iterator[Turn]:
        for number, line in enumerate(lines, 1):
            try:
                if text := line.decode("utf-8-sig").strip():
                    yield read_turn(text)
            except (ValueError, OverflowError, orjson.JSONEncodeError) as error:
                result.failed += 1
                report(number, _explain(error))

    turns = good_turns()
    while batch := list(islice(turns, _BATCH)):
        with transaction(db):
            for turn in batch:
                if seq_of(db, turn.id) is None:
                    save_turn(db, turn)
                    result.added += 1
                else:
                    result.known += 1
    return result


def read_turn(text: str) -> Turn:
    row = orjson.loads(text)
    if not isinstance(row, dict):
        raise ValueError("expected one JSON object, a turn, on each line")
    row = _given(row)
    if isinstance(row.get("rounds"), list):
        row["rounds"] = [_given(round_) if isinstance(round_, dict) else round_ for round_ in row["rounds"]]
    turn = TURN.validate_python({"origin": "import"} | row)
    if not 1970 <= turn.started_at.year < 9000:
        raise ValueError("started_at: the year must be from 1970 to 8999")
    turn.started_at = turn.started_at.astimezone(UTC)
    if "answer" not in row:
        turn.answer = joined_answer(turn.rounds)
    if not turn.id:
        turn.confidence = mean_confidence(turn.rounds) if turn.confidence is None else turn.confidence
        # Taken from the content, so that importing twice adds nothing.
        said = [(r.reasoning, r.answer, [(c.name, c.arguments) for c in r.tool_calls]) for r in turn.rounds]
        content = (turn.started_at, turn.agent, turn.model, turn.conversation, turn.user_text, turn.answer, said)
        turn.id = sha256(to_json(content)).hexdigest()[:16]
    if "conversation" not in row:
        turn.conversation = turn.id
    to_json(turn)  # what cannot be stored must fail here, by its line
    return turn


def _given(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def _explain(error: Exception) -> str:
    if isinstance(error, ValidationError):
        return first_problem(error)
    if isinstance(error, UnicodeDecodeError):
        return "not UTF-8 text; save the file as UTF-8"
    if isinstance(error, orjson.JSONDecodeError):
        return f"not JSON ({error.msg}, at column {error.colno}); each turn must be one line of UTF-8"
    return str(error)
