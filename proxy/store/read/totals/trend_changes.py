"""What a model or system prompt is fairly compared with, and how two prompts differ."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache

from rapidfuzz.distance import Indel, Levenshtein
from sqlite_utils import Database

from proxy.analysis.text.stamps import masked
from proxy.records import Json
from proxy.statistics import wilson
from proxy.store.prompt_keys import stored_system
from proxy.store.read.filters import Selection

_MOST_COMPARISONS = 3
_MOST_CANDIDATES = 10
_MOST_WORDS = 20_000
_MOST_PIECES = 60
_ALIKE = 0.5
_WORDS_AROUND = 8
_LONGEST_PIECE = 600


@dataclass(frozen=True)
class Use:
    """The turns of one series with one agent. `other` is their model if the series is a prompt, and the reverse."""

    key: str | None
    agent: str | None
    other: str | None
    first: int
    last: int
    turns: int
    reviewed: int
    flagged: int


def together(uses: list[Use]) -> Use:
    counts = (sum(getattr(use, name) for use in uses) for name in ("turns", "reviewed", "flagged"))
    return Use(uses[0].key, None, None, min(use.first for use in uses), max(use.last for use in uses), *counts)


def moment(seq: int) -> datetime:
    return datetime.fromtimestamp(seq / 1000, UTC)


class Comparer:
    """`columns` are the SQL of a use's `key` and `other`."""

    def __init__(
        self, db: Database, selection: Selection, columns: tuple[str, str], uses: dict[str | None, list[Use]], by: str
    ) -> None:
        self._db, self._selection, self._columns, self._uses, self._of_prompts = (
            db,
            selection,
            columns,
            uses,
            by == "prompt",
        )
        self._words = cache(lambda seq: re.findall(r"\S+\s*", masked(stored_system(db, seq)))[:_MOST_WORDS])

    def with_previous(self, key: str | None) -> list[Json]:
        pairs = [(self._previous(use), use) for use in self._biggest(self._uses[key])]
        return [self._compared(before, use) for before, use in pairs if before]

    def with_baseline(self, key: str | None, baseline: str | None) -> list[Json]:
        """All their turns are compared only if the two were never used alike."""
        theirs = {(use.agent, use.other): use for use in self._uses[baseline]}
        shared = self._biggest([use for use in self._uses[key] if (use.agent, use.other) in theirs])
        alike = [self._compared(theirs[use.agent, use.other], use) for use in shared]
        return alike or [self._compared(together(self._uses[baseline]), together(self._uses[key]), alike=False)]

    @staticmethod
    def _biggest(uses: list[Use]) -> list[Use]:
        return sorted(uses, key=lambda use: -use.turns)[:_MOST_COMPARISONS]

    def _previous(self, use: Use) -> Use | None:
        """One agent may have several prompts, so a version is one that reads alike, or else one that was replaced."""
        earlier = self._used_before(use)
        if not self._of_prompts:
            return next(iter(earlier), None)
        resembling = (each for each in earlier if self._resemble(each, use))
        replaced = (each for each in earlier if not self._used_during(each, use))
        return next(resembling, None) or next(replaced, None)

    def _used_before(self, use: Use) -> list[Use]:
        """The most recently used first."""
        earlier = [
            each
            for uses in self._uses.values()
            for each in uses
            if (each.agent, each.other) == (use.agent, use.other) and each.first < use.first
        ]
        return sorted(earlier, key=lambda each: -self._last_before(each, use.first))[:_MOST_CANDIDATES]

    def _last_before(self, use: Use, end: int) -> int:
        if use.last < end:
            return use.last
        sql, values = self._alike(use)
        seq = self._selection.seq
        query = f"SELECT {seq} {sql} AND {self._columns[0]} IS ? AND {seq} BETWEEN ? AND ? ORDER BY 1 DESC LIMIT 1"
        return int(self._db.execute(query, [*values, use.key, use.first, end - 1]).fetchall()[0][0])

    def _used_during(self, earlier: Use, use: Use) -> bool:
        sql, values = self._alike(use)
        query = f"SELECT 1 {sql} AND {self._columns[0]} IS ? AND t.seq BETWEEN ? AND ? LIMIT 1"
        span = [use.first, min(use.last, earlier.last)]
        return bool(self._db.execute(query, [*values, earlier.key, *span]).fetchall())

    def _alike(self, use: Use) -> tuple[str, list[object]]:
        sql, values, _ = self._selection
        return f"{sql} AND t.agent IS ? AND {self._columns[1]} IS ?", [*values, use.agent, use.other]

    def _resemble(self, one: Use, other: Use) -> bool:
        old, new = (_bare(self._words(each.last)) for each in (one, other))
        if not (old and new):
            return False
        # Against the shorter one, since a prompt often grows by whole paragraphs.
        shared = Indel.similarity(old, new) / 2
        return shared >= _ALIKE * min(len(old), len(new)) and shared >= _ALIKE**2 * max(len(old), len(new))

    def _compared(self, before: Use, after: Use, alike: bool = True) -> Json:
        old, new = _rate(before), _rate(after)
        changes = None
        if self._of_prompts and all(self._words(each.last) or not each.key for each in (before, after)):
            changes = _changes(self._words(before.last), self._words(after.last))
        return {
            "key": before.key,
            "alike": alike,
            "agent": after.agent,
            "model" if self._of_prompts else "prompt": after.other,
            "verdict": _verdict(old["interval"], new["interval"]),
            "before": old,
            "after": new,
            "changed_at": moment(after.first),
            "changes": changes,
            "turn_id": self._db.execute("SELECT id FROM turns WHERE seq = ?", [after.last]).fetchone()[0],
        }


def _rate(use: Use) -> Json:
    return {
        "reviewed": use.reviewed,
        "flagged": use.flagged,
        "flag_rate": round(use.flagged / use.reviewed, 4) if use.reviewed else None,
        "interval": wilson(use.flagged, use.reviewed),
    }


def _verdict(old: tuple[float, float] | None, new: tuple[float, float] | None) -> str | None:
    """Only intervals that do not overlap count as a difference, which errs on the side of "too early"."""
    if not (old and new):
        return None
    return "less" if new[1] < old[0] else "more" if new[0] > old[1] else "unclear"


def _bare(words: list[str]) -> list[str]:
    return [word.rstrip() for word in words]


def _changes(old: list[str], new: list[str]) -> list[Json]:
    pieces, old_end, new_end = [], 0, 0
    for old_start, new_start, size in Levenshtein.opcodes(_bare(old), _bare(new)).as_matching_blocks():
        same = new[new_start : new_start + size]
        if size > 2 * _WORDS_AROUND:
            same[_WORDS_AROUND:-_WORDS_AROUND] = ["… "]
        pieces += [("removed", "".join(old[old_end:old_start])), ("added", "".join(new[new_end:new_start]))]
        pieces.append(("same", "".join(same)))
        old_end, new_end = old_start + size, new_start + size
    pieces = [
        (kind, text if len(text) <= _LONGEST_PIECE else f"{text[:_LONGEST_PIECE]}… ") for kind, text in pieces if text
    ]
    if len(pieces) > _MOST_PIECES:
        pieces[_MOST_PIECES:] = [("same", "… and more")]
    return [{"kind": kind, "text": text} for kind, text in pieces]
