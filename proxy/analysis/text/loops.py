"""Notices text that is in a loop, as it arrives, in any language.

The text is read in clauses, and what lies between two copies of a clause is a lap. A text loops when lap after lap is
the same, or when a clause of running prose keeps coming back and the laps bring little that is new. Lists, sums and
verse reuse their parts with good reason, so they loop only in the first way. Code and tables do not count at all.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from proxy.analysis.text.patterns import phrases
from proxy.analysis.text.regex import Regex

# Patterns that open with one set of characters are several times quicker to search for.
_CLAUSE_END = Regex(r"""[.!?,;:…؟،।\n。！？，；：、](?:(?<=[\n。！？，；：、])|["'”’»)*]{0,2}\s)""")
_SHORTEST_PIECE, _LONGEST_CLAUSE = 40, 200
_COUNTED = "step|attempt|try|option|fact|point|thought|schritt|versuch|paso|passo|étape|шаг|步骤"
_MARKER = phrases(rf"\s*(?:[-*•]\s|[#(*]{{0,4}} ?(?:(?:{_COUNTED}) ?)?\d{{1,4}}(?:[.):]\**\s|[、．）：]))")
_CODE = Regex(r"""[|{}\t_\]);"<(](?:(?<=[|{}\t_])|(?<=[\]);])\n|(?<="):|(?<=<)/|(?<=\w\())""")
_OPENS_CODE = Regex(r" {4}|[!-~]{40}")
_NUMBER = Regex(r"\d+")
_STOPS = tuple(".!?…。！？؟।")
_ASKS_FOR_REPEATS = phrases(r"\b(?:repeat\w*|times|thrice|song|lyrics|chorus|chant|mantra|poem|poll)\b|\b\d+x\b")
_REMEMBERED_CLAUSES = 512
_LAPS = 3
# Sizes are in bytes of UTF-8, which follow tokens more closely across scripts than characters do.
_SHORT_CLAUSE, _STEP = 12, 120
# A lap is idle if no more than this is new in it, or this share of a long one.
_MOST_FILLER, _FILLER_SHARE = 300, 0.15


class _Certainty(NamedTuple):
    # The size of the laps, if they are all the same.
    same: int
    # Otherwise the size of the clauses that keep coming back, less `weight` times that of the new ones between them.
    idle: int
    weight: float
    # Whether a single new number is a step forward. It may be the next case of a search, or only the next guess.
    figures_count: bool


_TO_WARN = {"thinking": _Certainty(120, 150, 0.2, False), "answer": _Certainty(120, 200, 0.7, False)}
_TO_CUT = {"thinking": _Certainty(400, 180, 0.2, True), "answer": _Certainty(650, 600, 1, True)}


def asks_for_repeats(user_text: str) -> bool:
    return bool(_ASKS_FOR_REPEATS.search(user_text[:2000]))


@dataclass(frozen=True, slots=True)
class TextLoop:
    """`start` and `end` are those of an early copy of `text`, counted in characters from the first one fed."""

    text: str
    start: int
    end: int
    copies: int


@dataclass(slots=True)
class _Clause:
    text: str
    start: int
    copies: int = 1
    # The finder's totals at its last copy.
    size: int = 0
    new: int = 0
    digest: int = 0
    # The unbroken run of equal laps, and that of laps with little new.
    lap_digest: int = 0
    same_laps: int = 0
    idle_laps: int = 0


class LoopFinder:
    """Reads one thinking or one answer, in pieces of any size, at a constant cost a character and in bounded memory.

    `to_cut` asks for the certainty that ending the text needs, which is more than a warning does.
    """

    def __init__(self, part: Literal["thinking", "answer"], *, to_cut: bool = False) -> None:
        self.found: TextLoop | None = None
        self._needs = (_TO_CUT if to_cut else _TO_WARN)[part]
        self._unread, self._offset = "", 0
        self._clauses: dict[str, _Clause] = {}
        self._size = self._new = self._digest = 0
        self._idle = 0.0
        self._opens_line, self._in_item, self._in_fence, self._in_code = True, False, False, False
        # Where the last of some equal laps began, if nothing new has come since.
        self._stuck_from: int | None = None

    def feed(self, piece: str) -> TextLoop | None:
        """The loop, from the piece that makes it certain onwards."""
        text, at = self._unread + piece, 0
        while not self.found and (end := _clause_end(text, at)):
            self._read(text[at:end], self._offset + at)
            at = end
        self._unread, self._offset = "" if self.found else text[at:], self._offset + at
        return self.found

    def _read(self, raw: str, start: int) -> None:
        opens_line, self._opens_line = self._opens_line, raw.endswith("\n")
        marker = _MARKER.match(raw) if opens_line else None
        if opens_line:
            self._in_item, self._in_code = bool(marker), False
            self._in_fence ^= raw.lstrip().startswith(("```", "~~~")) and raw.count("```") < 2
        self._in_code = self._in_code or self._in_fence or bool(_CODE.compiled.search(raw) or _OPENS_CODE.match(raw))
        if not (text := raw[marker.end() if marker else 0 :].strip()):
            return
        key, size = text.casefold().rstrip(".!?,;:…。！？，；： ") or text, len(text.encode(errors="replace")) + 1
        ends_sentence = text.rstrip("\"'”’»)*").endswith(_STOPS)
        is_item = self._in_code or self._in_item or (self._opens_line and not ends_sentence)
        self._in_item &= not ends_sentence
        self._size += size
        self._digest += hash(key)
        if clause := self._clauses.pop(key, None):
            self._clauses[key] = clause
            self._end_lap(clause, size, is_item=is_item)
        else:
            clause = self._clauses[key] = _Clause(text, start + raw.rindex(text))
            if len(self._clauses) > _REMEMBERED_CLAUSES:
                del self._clauses[next(iter(self._clauses))]
            self._add_new(text, size, is_item=is_item)
        clause.size, clause.new, clause.digest = self._size, self._new, self._digest

    def _add_new(self, text: str, size: int, *, is_item: bool) -> None:
        """A new item, row or figure is a step forward, however short it is, and a new sum ends every idle lap."""
        numbers = len(_NUMBER.compiled.findall(text))
        if is_item or (numbers and (numbers > 1 or self._needs.figures_count or text.endswith(":"))):
            self._new += size + (_MOST_FILLER if numbers > 1 else _STEP)
            self._idle = max(0, self._idle - size - _STEP)
        else:
            self._new += size
            self._idle = max(0, self._idle - self._needs.weight * size)
        self._stuck_from = None

    def _end_lap(self, clause: _Clause, size: int, *, is_item: bool) -> None:
        needs, lap, digest = self._needs, self._size - clause.size, self._digest - clause.digest
        clause.copies += 1
        clause.same_laps = clause.same_laps + 1 if digest == clause.lap_digest else 1
        clause.lap_digest = digest
        is_idle_lap = self._new - clause.new <= max(_MOST_FILLER, _FILLER_SHARE * lap)
        clause.idle_laps = clause.idle_laps + 1 if is_idle_lap else 0
        is_prose = not (is_item or _NUMBER.compiled.search(clause.text))
        if clause.idle_laps >= _LAPS - 1 and (is_prose or (self._idle and not self._in_code)):
            self._idle += size
        is_same = clause.same_laps >= _LAPS and clause.same_laps * lap >= needs.same * (1 + (lap < _SHORT_CLAUSE))
        if is_same:
            self._stuck_from = clause.size
        is_idle = is_prose and size >= _SHORT_CLAUSE and clause.idle_laps >= _LAPS and self._idle >= needs.idle
        if (is_same or is_idle) and not (self.found or self._in_code) and any(map(str.isalpha, clause.text)):
            self.found = self._loop(clause.size)

    def _loop(self, since: int) -> TextLoop:
        """Named by the clause of the last lap that has taken up most room."""
        lap = (clause for clause in self._clauses.values() if clause.size >= since and clause.copies >= _LAPS)
        most = max(lap, key=lambda clause: len(clause.text) * (clause.copies - 1))
        return TextLoop(most.text, most.start, most.start + len(most.text), most.copies)


def stuck_at_end(text: str) -> TextLoop | None:
    """The equal laps that a text ends in, even in code or a table."""
    finder, at = LoopFinder("answer"), 0
    while end := _clause_end(text, at):
        finder._read(text[at:end], at)
        at = end
    return None if finder._stuck_from is None else finder._loop(finder._stuck_from)


def _clause_end(text: str, start: int) -> int | None:
    if end := _CLAUSE_END.compiled.search(text, start, start + _LONGEST_CLAUSE):
        return end.end()
    if len(text) < start + _LONGEST_CLAUSE:
        return None
    # Without punctuation, the content chooses the place, so that each lap is split as the last one was.
    window = text[start + _SHORTEST_PIECE : start + _LONGEST_CLAUSE]
    return start + _SHORTEST_PIECE + window.index(max(window)) + 1
