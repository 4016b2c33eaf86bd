"""Finds the few places in a long source that could back a claim, since reading all of it would take seconds."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

import re2

from proxy.analysis.extract.dates import MONTHS, Date
from proxy.analysis.extract.numbers import WORDS
from proxy.analysis.extract.units import CURRENCIES, UNITS, Unit
from proxy.analysis.grounding.source_index import Evidence
from proxy.analysis.grounding.tolerance import Claim
from proxy.analysis.text.regex import Regex

PIECE = 32_000
_OVERLAP = 100
_AROUND = 28
_CLAIMS_AT_ONCE = 30
_TRIES = 6
_SCALES = {1e3: "k|thousand", 1e6: "m|million", 1e9: "b|billion", 1e12: "trillion"}
_WORD_FOR = {value: word for word, value in WORDS.items()}
_START = r"(?:^|[^0-9.:]|[^0-9][.:])"
_END = r"(?:[^0-9.:]|[.:][^0-9])"
_BARE_END = r"(?:[^0-9a-z.:% -]|[.:][^0-9]|[ -][^a-z]| [a-z]*[a-rt-z][^a-z]| (?:is|as|was) | [a-z_]+[=:])"
_BROKEN_WORD = Regex(r"[\w.,:]{0,20}")

_OPTIONS = re2.Options()
_OPTIONS.encoding = re2.Options.Encoding.LATIN1
_OPTIONS.max_mem = 64 << 20
_OPTIONS.never_capture = True


def pieces(text: str) -> Iterator[tuple[int, str]]:
    """The text from its end, in overlapping pieces with their offsets, so that no one call holds the interpreter."""
    for start in reversed(range(0, len(text), PIECE)):
        yield start, text[start : start + PIECE + _OVERLAP]


class _Piece(NamedTuple):
    text: int
    offset: int
    folded: bytes


def backed_in(texts: Sequence[str], claims: Sequence[Claim]) -> dict[Claim, int]:
    """The index of the first text that backs each claim."""
    folded = [
        _Piece(index, offset, _bytes(piece).lower() + b"\n")
        for index, text in enumerate(texts)
        for offset, piece in pieces(text)
    ]
    used: set[Unit] = set()
    if any(claim.specific.unit for claim in claims):
        units, sieve = _unit_sieve()
        used = {units[number] for piece in folded for number in sieve.Match(piece.folded) or ()}
    backed: dict[Claim, int] = {}
    for first in range(0, len(claims), _CLAIMS_AT_ONCE):
        batch = claims[first : first + _CLAIMS_AT_ONCE]
        _search(texts, folded, [(claim, needle) for claim in batch for needle in _needles(claim, used)], backed)
    return backed


def _search(
    texts: Sequence[str], folded: Sequence[_Piece], needles: Sequence[tuple[Claim, str]], backed: dict[Claim, int]
) -> None:
    sieve = _sieve(needle for _, needle in needles)
    tries = [_TRIES] * len(needles)
    for piece in folded:
        for number in sieve.Match(piece.folded) or ():
            claim, needle = needles[number]
            if claim in backed or not tries[number]:
                continue
            for hit in islice(re2.compile(_bytes(needle), _OPTIONS).finditer(piece.folded), tries[number]):
                tries[number] -= 1
                excerpt = _around(texts[piece.text], piece.offset + hit.start(), piece.offset + hit.end())
                if Evidence(excerpt).backs(claim):
                    backed[claim] = piece.text
                    break


def _bytes(text: str) -> bytes:
    """One byte a character, so that offsets carry over."""
    return text.encode("latin-1", "replace")


def _around(text: str, start: int, end: int) -> str:
    start, end = max(0, start - _AROUND), end + _AROUND
    before, after = _BROKEN_WORD.match(text[max(0, start - 20) : start][::-1]), _BROKEN_WORD.match(text, end)
    return text[start - (before.end() if before else 0) : max(end, after.end() if after else 0)]


def _needles(claim: Claim, used: set[Unit]) -> list[str]:
    specific = claim.specific
    if isinstance(specific.key, Date):
        return [_date(specific.key)]
    if specific.kind == "time":
        return _times(int(specific.value or 0))
    if specific.unit is None:
        return [f"{_START}{_amounts(*claim.bounds())}{_END}"]
    forms, labelled = [], []
    for unit, low, high in claim.equivalents():
        if unit == specific.unit or (unit in used and 0.01 <= abs(high) < 1e13):
            amount = _amounts(*sorted((abs(low), abs(high))))
            forms.append(rf"{amount}[ \xa0-]?{_spellings(unit)}")
            labelled += [f"{_label(unit)}{amount}{_END}"] * (unit != specific.unit or specific.kind == "price")
    bare = "|".join(_amounts(low, high) for low, high in claim.unitless())
    return ["|".join([f"{_START}(?:{'|'.join(forms)})", *labelled]), f"{_START}(?:{bare}){_BARE_END}"]


def _spelt(unit: Unit) -> list[str]:
    spelt = {_bytes(spelling).lower().decode("latin-1") for spelling, other in UNITS.items() if other == unit}
    return sorted(spelt | ({"°", "degrees"} if unit.dimension == "temperature" else set()))


@cache
def _spellings(unit: Unit) -> str:
    """Only as much of each as tells it apart, since the search slows with the size of its patterns."""
    return (
        "(?:"
        + "|".join(sorted({re.escape(s[:4]) + "[^a-z]" * (len(s) < 3 and s.isalpha()) for s in _spelt(unit)}))
        + ")"
    )


@cache
def _label(unit: Unit) -> str:
    """The unit before its amount, as in $5 or "size_mb": 5."""
    if unit.dimension in CURRENCIES:
        return f"(?:{'|'.join(re.escape(s) for s in _spelt(unit) if len(s) <= 3)}) ?"
    return f'_(?:{"|".join(re.escape(s) for s in _spelt(unit) if s.isalpha())})"?[:=] ?'


@cache
def _unit_sieve() -> tuple[list[Unit], re2.Set]:
    units = list(dict.fromkeys(UNITS.values()))
    return units, _sieve(rf"[0-9][ \xa0-]?{_spellings(unit)}|{_label(unit)}[0-9]" for unit in units)


def _sieve(needles: Iterable[str]) -> re2.Set:
    """One pass with it tells which needles occur in a piece, however many there are."""
    sieve = re2.Set.SearchSet(_OPTIONS)
    for needle in needles:
        sieve.Add(_bytes(needle))
    sieve.Compile()
    return sieve


def _amounts(low: float, high: float) -> str:
    """A pattern for every way to write an amount between these two, and for a few just outside."""
    forms = [_digits(low, high)]
    for scale, names in _SCALES.items():
        if 1 <= high / scale < 1000:
            forms.append(f"{_digits(low / scale, high / scale)} ?(?:{names})")
    whole = math.floor(high)
    if low <= whole < 100:
        forms.append(_WORD_FOR.get(whole) or f"{_WORD_FOR[whole - whole % 10]}[ -]{_WORD_FOR[whole % 10]}")
    return f"(?:{'|'.join(forms)})"


def _digits(low: float, high: float) -> str:
    low = max(low, 0)
    place = math.floor(math.log10(max((high - low) / 2, high * 1e-12, 1e-12))) if high > low else 0
    first, last = (math.floor(bound / 10.0**place) for bound in (low, high))
    forms = []
    # Leading digits that differ only in the last one share a character class.
    for stem in range(first // 10, last // 10 + 1):
        lowest, highest = max(first - stem * 10, 0), min(last - stem * 10, 9)
        digits = [*(str(stem) if stem else ""), f"[{lowest}-{highest}]", *"#" * max(place, 0)]
        digits = ["0"] * (1 - place - len(digits)) + digits
        whole, decimals = (digits[:place], digits[place:]) if place < 0 else (digits, [])
        groups = ["".join(whole[max(0, end - 3) : end]) for end in range(len(whole), 0, -3)]
        number = ",?".join(reversed(groups)).replace("#", "[0-9]")
        # Trailing zeros may be left out, so 1.50 is also 1.5.
        tail = "[0-9]*"
        for index, digit in reversed(list(enumerate(decimals))):
            optional = lowest == 0 and all(later == "0" for later in decimals[index:-1])
            tail = f"(?:{'' if index else '[.,]'}{digit}{tail}){'?' * optional}"
        forms.append(number + (tail if decimals else r"(?:\.[0-9]+)?"))
    return f"(?:{'|'.join(forms)})"


def _date(date: Date) -> str:
    name, month, day = MONTHS[date.month - 1][:3], f"0?{date.month}", f"0?{date.day}" if date.day else r"\d\d?"
    year = str(date.year) if date.year else r"\d{4}"
    short_year = f"(?:{year[:2]})?{year[2:]}" if date.year else r"\d\d"
    forms = [rf"{year}[-/.?]{month}[-/.?]{day}(?:\D|$)", rf"\b(?:{month}[-/.]{day}|{day}[-/.]{month})[-/.]{short_year}"]
    if not date.day:
        return "|".join([*forms, rf"{name}[a-z]*[ .,]+(?:of |\d\d?[a-z,]* )?{year}"])
    return "|".join([*forms, rf"{name}[a-z]*\.? {day}(?:\D|$)|\b{day}(?:st|nd|rd|th)?(?: of)?[ /-]{name}"])


def _times(minutes: int) -> list[str]:
    hour, minute = divmod(minutes, 60)
    rest = f"(?::|[.]| ?h ?){minute:02}" if minute else r"(?::00?| ?[ap]\.?m| o.clock)"
    named = {0: "|midnight", 720: "|noon|midday"}.get(minutes, "")
    return [rf"(?:^|[^0-9:])0?{hour}{rest}{named}", rf"(?:^|[^0-9:])0?{(hour + 12) % 24 or 12}{rest}"]
