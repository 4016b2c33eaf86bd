"""A stored turn with all that the scope keeps beside it."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING

from pydantic import BaseModel, Field
from sqlite_utils import Database

from introspection.scope.diagnostics import Reading, diagnose
from proxy.errors import UserError
from proxy.records import Json, Part, Round, Token, Turn
from proxy.store.lab.scopes import Kept, descendants, find_run, job_that_made, load_kept, root_of, save_bookmarks
from proxy.store.read.turns import load_turn
from proxy.store.write.turns import iso_time

if TYPE_CHECKING:
    from introspection.scope.vectors import Vectors

LONGEST_LABEL = 200
_TOKENS_BEFORE_FORK, _TOKENS_FROM_FORK, _TREE_LABEL = 3, 8, 80


class Bookmark(BaseModel, extra="forbid"):
    index: int = Field(ge=0)
    label: str = Field("", max_length=LONGEST_LABEL)
    timestamp: str | None = Field(None, max_length=40)


@dataclass
class Subject:
    turn: Turn
    kept: Kept

    @cached_property
    def numbered(self) -> list[tuple[int, Token]]:
        """Each token with its round. A turn that has none gives its text in unmeasured stretches."""
        rounds = list(enumerate(self.turn.rounds))
        listed = [(number, token) for number, round_ in rounds for token in round_.tokens]
        return listed or [(number, token) for number, round_ in rounds for token in stretches(round_)]

    @cached_property
    def tokens(self) -> list[Token]:
        return [token for _, token in self.numbered]

    @cached_property
    def readings(self) -> list[Reading]:
        return diagnose(self.tokens)

    @cached_property
    def vectors(self) -> "Vectors | None":
        if self.kept.vectors is None:
            return None
        from introspection.scope.vectors import Vectors

        vectors = Vectors.unpack(self.kept.embedded_by or "", self.kept.vectors)
        return vectors if vectors.indices[-1] < len(self.tokens) else None

    @property
    def branch(self) -> Json | None:
        branch = self.turn.meta.get("branch")
        return branch if isinstance(branch, dict) else None


def stretches(round_: Round) -> list[Token]:
    texts: dict[Part, str] = {"thinking": round_.reasoning, "answer": round_.answer}
    return [Token(text, part) for part, text in texts.items() if text]


def find_subject(db: Database, typed: str) -> Subject:
    turn = find_run(db, typed)
    return Subject(turn, load_kept(db, turn.id))


def set_bookmarks(db: Database, typed: str, wanted: list[Bookmark]) -> list[Json]:
    """Replaces them all. A token has one at most, and keeps the time at which it first got it."""
    subject, now = find_subject(db, typed), iso_time(datetime.now(UTC))
    since = {old["index"]: old["timestamp"] for old in subject.kept.bookmarks}
    marks: dict[int, Json] = {}
    for mark in wanted:
        if mark.index >= len(subject.tokens):
            raise UserError(f"bookmarks: no token {mark.index}; the run has {len(subject.tokens)}, counted from 0")
        marks[mark.index] = mark.model_dump() | {"timestamp": mark.timestamp or since.get(mark.index, now)}
    bookmarks = [marks[index] for index in sorted(marks)]
    save_bookmarks(db, subject.turn.id, bookmarks)
    return bookmarks


def family_tree(db: Database, typed: str) -> Json:
    turn_id = find_run(db, typed).id
    root = root_of(db, turn_id)
    members = (load_turn(db, member, context=False) for member in descendants(db, root))
    runs = [_member(Subject(turn, Kept([], {})), root) for turn in members if turn]
    return {"root": root, "runs": runs, "job": job_that_made(db, turn_id)}


def _member(subject: Subject, root: str) -> Json:
    turn, fork = subject.turn, (subject.branch or {}).get("fork_index")
    at = fork if isinstance(fork, int) else 0
    near = subject.tokens[max(0, at - _TOKENS_BEFORE_FORK) : at + _TOKENS_FROM_FORK]
    return {
        "id": turn.id,
        "parent_id": None if turn.id == root else turn.parent_id,
        "origin": turn.origin,
        "status": turn.status,
        "label": " ".join("".join(token.text for token in near).split())[:_TREE_LABEL],
        "branch": subject.branch,
        "started_at": turn.started_at,
    }
