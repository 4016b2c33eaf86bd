"""A turn's line in an export."""

from collections.abc import Iterator
from dataclasses import replace

from sqlite_utils import Database

from proxy.records import Turn, to_json
from proxy.store import token_codec
from proxy.store.read.filters import TurnFilter
from proxy.store.read.turns import load_packed
from proxy.transfer.dpo_export import PreferenceSet
from proxy.transfer.sft_export import TrainingSet

Examples = TrainingSet | PreferenceSet


def examples_for(form: str, wanted: TurnFilter) -> Examples | None:
    """None for whole turns."""
    return TrainingSet(wanted) if form == "sft" else PreferenceSet() if form == "dpo" else None


def export_line(db: Database, turn_id: str, examples: Examples | None = None) -> Iterator[bytes]:
    """In pieces, of which the last ends the line. The database has been read by the time that this returns."""
    turn, blobs = load_packed(db, turn_id)
    if turn and not examples:
        return _round_by_round(turn, blobs)
    lines = b"".join(to_json(each) + b"\n" for each in examples.examples(db, turn)) if turn and examples else b""
    return iter([lines] if lines else [])


def _round_by_round(turn: Turn, blobs: list[bytes | None]) -> Iterator[bytes]:
    """Every round repeats the history, so the whole line can be hundreds of times the size of the stored turn."""
    before, opening, after = to_json(replace(turn, rounds=[])).partition(b'"rounds":[')
    piece = before + opening
    for number, (round_, blob) in enumerate(zip(turn.rounds, blobs, strict=True)):
        if number:
            yield piece
            piece = b","
        piece += to_json(replace(round_, tokens=token_codec.decode(blob)))
    yield piece + after + b"\n"
