"""Stores imported runs: each as a turn, and beside it what a turn cannot hold."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any, cast

import orjson
from pydantic import Field
from sqlite_utils import Database

from proxy.config.schema import Config
from proxy.records import Json, Round, Token
from proxy.store.lab.scopes import root_of, save_bookmarks, save_imported, save_vectors
from proxy.store.read.turns import load_turn
from proxy.store.write.turns import seq_of
from proxy.transfer.importer import Importer
from proxy.transfer.source import Format, Found, Source, explain
from proxy.transfer.storing import Storer

if TYPE_CHECKING:
    from introspection.scope.vectors import Vectors

LARGEST_FILE = 64 * 2**20
_MOST_PROBLEMS = 20
Measure = Annotated[float, Field(gt=-1e15, lt=1e15)]


@dataclass
class FoundRun(Found):
    imported: Json = field(default_factory=dict)
    bookmarks: list[Json] = field(default_factory=list)
    vectors: "Vectors | None" = None


class RunStorer(Storer):
    """Stores other formats as any `Storer` does. `run_ids` lists the runs that it met, new or not."""

    def __init__(self, db: Database, config: Config, reviewing: bool, on_failure: Callable[[str], None]) -> None:
        super().__init__(db, config, reviewing, on_failure)
        self.run_ids: dict[str, None] = {}

    def store(self, turns: Iterator[Found]) -> None:
        for is_run, group in groupby(turns, key=lambda found: isinstance(found, FoundRun)):
            if is_run:
                for found in group:
                    self._store_run(cast(FoundRun, found))
            else:
                super().store(group)

    def _store_run(self, found: FoundRun) -> None:
        db, turn_id, before = self._db, found.turn.id, self.result.added + self.result.updated
        self._find_parent(found)
        super().store(iter([found]))
        self.run_ids[turn_id] = None
        if self.result.added + self.result.updated > before:
            save_imported(db, turn_id, found.imported)
            if found.bookmarks:
                save_bookmarks(db, turn_id, found.bookmarks)
            if found.vectors:
                save_vectors(db, turn_id, found.vectors.model, found.vectors.pack())

    def _find_parent(self, found: FoundRun) -> None:
        """A branch whose parent is not stored yet waits for it, by the names that sub-agents use."""
        turn = found.turn
        found.spawned = [f"run {turn.id}"]
        if (parent := turn.meta.get("branch", {}).get("parent_run_id")) is None:
            return
        if seq_of(self._db, parent) is None:
            found.spawned_as = [f"run {parent}"]
            return
        root = load_turn(self._db, root_of(self._db, parent), tokens=False, context=False)
        # Runs that name each other as their parent must not close a circle.
        if root and (root.meta.get("branch") or {}).get("parent_run_id") != turn.id:
            turn.parent_id = parent


def import_upload(storer: Storer, formats: tuple[type[Format], ...], body: bytes) -> list[str]:
    """Gives the first problems."""
    problems: list[str] = []

    def report(_file: Path, place: str, problem: str) -> None:
        problems.append(": ".join(filter(None, (place, problem)))[:300])

    with TemporaryDirectory() as folder:
        (file := Path(folder, "upload")).write_bytes(body)
        Importer(storer, formats, report, follow=False).read(file)
    return problems[:_MOST_PROBLEMS]


def records_in(source: Source) -> list[Any] | str:
    """The items of a file that is one JSON array, or its one object. Otherwise, why it is neither."""
    if source.path.stat().st_size > LARGEST_FILE:
        return f"larger than {LARGEST_FILE // 2**20} MiB; put each record on one line"
    try:
        document = orjson.loads(source.path.read_bytes().decode("utf-8-sig"))
    except orjson.JSONDecodeError as error:
        return f"not JSON ({error.msg}, at line {error.lineno}, column {error.colno})"
    except UnicodeDecodeError as error:
        return explain(error)
    return document if isinstance(document, list) else [document]


def spelled(round_: Round, tokens: list[Token]) -> Round:
    """Gives a round these tokens, and the texts that they spell."""
    ends = Counter[str]()
    for token in tokens:
        token.offset = ends[token.part]
        ends[token.part] += len(token.text)
    round_.tokens = tokens
    round_.reasoning = "".join(token.text for token in tokens if token.part == "thinking")
    round_.answer = "".join(token.text for token in tokens if token.part == "answer")
    return round_
