"""A turn's line in an export."""

from collections.abc import Iterator
from dataclasses import replace

from sqlite_utils import Database

from proxy.records import Turn, to_json
from proxy.store import token_codec
from proxy.store.read.turns import load_packed
from proxy.transfer.sft_export import TrainingSet


def export_line(db: Database, turn_id: str, examples: TrainingSet | None = None) -> Iterator[bytes]:
    """In pieces, of which the last ends the line. The database has been read by the time that this returns."""
    turn, blobs = load_packed(db, turn_id)
    if turn and not examples:
        return _round_by_round(turn, blobs)
    example = turn and examples and examples.example(turn)
    return iter([to_json(example) + b"\n"] if example else [])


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
