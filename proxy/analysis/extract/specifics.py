"""The one extractor of specifics: the details of a text that can be checked."""

import re
import string
from collections.abc import Hashable
from typing import Literal, NamedTuple

from proxy.analysis.extract.dates import Clock, clock_at, date_at
from proxy.analysis.extract.links_and_paths import find_addresses, plain_address
from proxy.analysis.extract.numbers import SCALES, WORDS, Numeral, numeral_at, with_ascii_digits
from proxy.analysis.extract.phones import phone_at, plain_phone
from proxy.analysis.extract.units import CURRENCIES, UNITS, Unit, unit_at
from proxy.analysis.text.regex import Regex
from proxy.analysis.text.sentences import Prose

SpecificKind = Literal[
    "number", "measurement", "price", "percentage", "version", "year", "date", "time", "link", "domain", "path", "phone"
]
STRONG_KINDS = frozenset({"link", "domain", "path", "phone", "version", "price", "percentage", "measurement"})


class Specific(NamedTuple):
    """`key` is equal for two spellings of one value. For a date it is a `Date`, for a time the minute of the day.

    `value` is the amount in `unit`, and `step` the worth of its last digit. A time that could be morning or
    afternoon has a step of twelve hours.
    """

    kind: SpecificKind
    text: str
    start: int
    end: int
    key: Hashable
    value: float | None = None
    unit: Unit | None = None
    step: float = 0

    @property
    def strong(self) -> bool:
        return self.kind in STRONG_KINDS


HALF_DAY = 720
_NAMED_TIMES = {"noon": HALF_DAY, "midday": HALF_DAY, "midnight": 0}

# Numbers are looked for in a copy with one byte a character, where each starts after a space or with a 0.
# A pattern with a literal first byte skips ahead several times faster than one that tries every position.
_FOLD = bytes(
    ord("0" if c in string.digits + "¼½¾" else c.lower() if c in string.ascii_letters else " ")
    for c in map(chr, range(256))
)
_DIGIT_RUN = Regex(rb"00*")
_BY_INITIAL = [
    f"{initial}(?:{'|'.join(word[1:] for word in words)})"
    for initial in string.ascii_lowercase
    if (words := [word for word in (*WORDS, *SCALES, *_NAMED_TIMES) if word[0] == initial])
]
_NUMBER_WORD = Regex(f" (?:{'|'.join(_BY_INITIAL)})(?= )".encode())

_LIST_NUMBER = Regex(r"(?:\d{1,3}(?:\.\d\d?){0,3}(?:[.)]|(?<=\.\d)(?= [A-Z]))|\d\d?:)[*_]{0,2}(?:\s|\Z)|\d\d?[、．]")
_LINE_OPENING = Regex(r"(?:\A|\n)[ \t>#*_(•+-]*\Z")
_ENDS_A_FIGURE = Regex(r"\d ?°?[A-Z]{1,3}-\Z")
_FOOTNOTE = Regex(r"\d{1,3}(?:, ?\d{1,3}){0,9}\]")
_ADDRESS = Regex(r"(?:(?:25[0-5]|2[0-4]\d|1?\d?\d)\.){3}(?:25[0-5]|2[0-4]\d|1?\d?\d)(?!\.?\d)(?::\d{2,5})?")
_VERSION = Regex(r"\d{1,4}(?:\.\d{1,5}){0,4}(?:-?(?:rc|alpha|beta)\.?\d{0,3})?(?![\d%])", re.ASCII)
_THOUSANDS = Regex(r"\d{1,3}(?:\.\d{3})+")
_VERSIONED = Regex(
    r"\b(?:(?P<said>[Vv]ersion:?|ver\.)|[Rr]elease|Python|Ruby|Rails|Java|Node(?:\.js)?|PHP|Perl|Go|Rust|Swift|Kotlin"
    r"|Ubuntu|Debian|Fedora|Linux|[Kk]ernel|macOS|iOS|Android|Windows|Django|React|CUDA|PostgreSQL|MySQL) \**\Z"
)
_CURRENCY_BEFORE = Regex(r"(?:(?:US|[AC])?\\?([$€£¥₹])|\b(USD|EUR|GBP|JPY|CHF|INR))[ \u00a0]?\Z")
_CLOSES_MATH = Regex(r"[^$\n]{0,200}(?<![\s\\(/*-])\$(?!\d)")
_SHORT_SCALE = Regex(r"(?:[kKMB]|(?P<money>m|b| ?bn| ?mn))(?![A-Za-z0-9])")
_SHORT_SCALES = {"k": 1e3, "m": 1e6, "mn": 1e6, "b": 1e9, "bn": 1e9}
_BEFORE_UNIT = Regex(r"\+?\*{0,2}(?:[ \u00a0\u202f\u2009-]|\\[ ,]|(?=\\text))?(?:\\text\{ ?)?")
_SUFFIX = Regex(r"(?:st|nd|rd|th|['’]?s|x)\b")
_RANGE = Regex(r" ?[-–—~] ?(?=\d)|(?: to | or | and |-to-)(?=\w)")
_RANGE_GAP = Regex(r" ?[-–—/] ?| to ")
_WORD = Regex(r"[A-Za-z]+")
_ONE_AS_ANSWER = Regex(r"(?:\A|\b(?:is|was|only|just|exactly) |[:=] )\W{0,3}one\W{0,3}(?:\Z|(?<=[.!\n]))", re.I)


def find_specifics(prose: Prose) -> list[Specific]:
    """In order, and without overlap. Code, list numbers and the digits in a name such as H2O are left out."""
    return scan(prose.text)


def scan(original: str, *, everything: bool = False) -> list[Specific]:
    """With `everything`, as for a source, also the numbers that claim nothing."""
    text = with_ascii_digits(original)
    addresses = [
        Specific(kind, text[start:end], start, end, plain_address(text[start:end]))
        for kind, start, end in find_addresses(text)
    ]
    found: list[Specific] = []
    waiting = [] if everything else addresses[::-1]
    done = 0
    for position in _number_starts(text):
        while waiting and waiting[-1].start <= position:
            found.append(waiting.pop())
            done = found[-1].end
        if position < done or (not everything and _claims_nothing(text, position)):
            continue
        specific = _read(text, position, found[-1] if found else None, everything)
        if specific and (everything or not waiting or specific.end <= waiting[-1].start):
            found.append(specific if specific.start >= done else _cut(specific, done))
            done = specific.end
    found += addresses if everything else waiting[::-1]
    return found if text is original else [s._replace(text=original[s.start : s.end]) for s in found]


def _cut(specific: Specific, start: int) -> Specific:
    return specific._replace(text=specific.text[start - specific.start :], start=start)


def _number_starts(text: str) -> list[int]:
    folded = text.encode("latin-1", "replace").translate(_FOLD)
    starts = [run.start() for run in _DIGIT_RUN.finditer(folded)]
    starts += [word.start() for word in _NUMBER_WORD.finditer(b" " + folded + b" ")]
    return sorted(starts)


def _claims_nothing(text: str, position: int) -> bool:
    before = text[max(0, position - 2) : position].rjust(2)
    if text[position].isalpha():
        return before[1].isalpha()
    if before[1] == "_" or (before[1].isascii() and before[1].isalpha()):
        is_version = before[1] in "vV" and not before[0].isalnum()
        is_time = before[1] == "T" and before[0].isdigit()
        return not (is_version or is_time) and not _CURRENCY_BEFORE.search(text, max(0, position - 4), position)
    if (before[1] == "-" and before[0].isupper()) or (before[1] == "." and before[0].isdigit()):
        return not _ENDS_A_FIGURE.search(text, max(0, position - 8), position)
    if before[1] == "[" or before == "[^":
        return bool(_FOOTNOTE.match(text, position))
    return bool(_LIST_NUMBER.match(text, position) and _opens_item(text, position))


def _opens_item(text: str, position: int) -> bool:
    """A number alone on its line is an answer, not an item."""
    has_text = len(text[position : position + 12].partition("\n")[0].strip("0123456789.)*_ ")) > 0
    return has_text and bool(_LINE_OPENING.search(text[max(0, position - 24) : position]))


def _read(text: str, position: int, previous: Specific | None, everything: bool) -> Specific | None:
    if text[position].isalpha():
        return _in_words(text, position, previous, everything)
    if not everything and (phone := phone_at(text, position)):
        number = text[phone[0] : phone[1]]
        return Specific("phone", number, *phone, ("phone", plain_phone(number)))
    if dated := date_at(text, position):
        date, start, end = dated
        return Specific("date", text[start:end], start, end, date)
    if timed := clock_at(text, position):
        return _time(text, position, *timed)
    return _dotted(text, position) or _quantity(text, position, previous, everything)


def _time(text: str, start: int, clock: Clock, end: int) -> Specific:
    step = 0 if clock.exact else HALF_DAY
    return Specific("time", text[start:end], start, end, ("time", clock.minutes), clock.minutes, None, step)


def _in_words(text: str, start: int, previous: Specific | None, everything: bool) -> Specific | None:
    if not (match := _WORD.match(text, start)):
        return None
    word, end = match[0].lower(), match.end()
    if word in _NAMED_TIMES:
        return _time(text, start, Clock(_NAMED_TIMES[word], True), end)
    if 1 <= WORDS.get(word, 0) <= 12:
        digits = str(WORDS[word])
        if text[end : end + 1] == " " and (timed := clock_at(digits + text[end : end + 20], 0)):
            return _time(text, start, timed[0], end + timed[1] - len(digits))
    found = _quantity(text, start, previous, everything)
    # "One" is mostly a pronoun.
    if found and found.text.lower() == "one" and not everything:
        return found if _ONE_AS_ANSWER.search(text[max(0, start - 12) : end + 4]) else None
    return found


def _dotted(text: str, position: int) -> Specific | None:
    """A version, or an IP address."""
    if not (match := _VERSION.match(text, position)):
        return None
    dots, start = match[0].count("."), position
    if dots == 3 and (address := _ADDRESS.match(text, position)):
        return Specific("domain", address[0], position, address.end(), address[0])
    if position and text[position - 1] in "vV" and (dots or text[position - 1] == "v"):
        start -= 1
    elif dots < 2:
        named = _VERSIONED.search(text, max(0, position - 14), position)
        if not named or not (dots or named["said"]):
            return None
    elif _THOUSANDS.fullmatch(match[0]):
        return None
    key = ("version", re.sub(r"(?:\.0)+$", "", match[0]))
    value = float(match[0]) if dots < 2 and match[0].replace(".", "").isdigit() else None
    return Specific("version", text[start : match.end()], start, match.end(), key, value)


def _quantity(text: str, position: int, previous: Specific | None, everything: bool) -> Specific | None:
    if position and text[position - 1] == "." and text[max(0, position - 2) : position - 1] in ("", " ", "$", "("):
        position -= text[position].isdigit()
    if not (numeral := numeral_at(text, position)):
        return None
    start, unit = _currency_before(text, position)
    (value, step, end), unit = _with_unit(text, numeral, unit)
    digits = text[position:end]
    is_year = len(digits) == 4 and digits.isdigit() and 1000 <= value <= 2100
    follows = previous if previous and _RANGE_GAP.fullmatch(text, previous.end, position) else None
    if unit is None and (suffix := _SUFFIX.match(text, end)):
        end = suffix.end()
    elif text[end : end + 1].isascii() and text[end : end + 1].isalnum() and not everything:
        return None
    elif unit is None and follows and follows.kind == "price":
        unit = follows.unit
    elif unit is None and follows and follows.kind == "year" and len(digits) == 2 and digits.isdigit():
        if follows.value and value > follows.value % 100:
            value, is_year = follows.value // 100 * 100 + value, True
    elif end == numeral.end and not is_year and (unit is None or unit.dimension in CURRENCIES):
        value, step, unit = _with_range(text, numeral, unit)
    if _is_negative(text, start, unit):
        start, value = start - (1 if text[start - 1] != " " else len("minus ")), -value
    if unit is None:
        return Specific(
            "year" if is_year else "number", text[start:end], start, end, _rounded(value), value, None, step
        )
    kind: SpecificKind = "price" if unit.dimension in CURRENCIES else "measurement"
    key = (unit.dimension, _rounded(unit.to_base(value)))
    return Specific("percentage" if unit.name == "%" else kind, text[start:end], start, end, key, value, unit, step)


def _rounded(value: float) -> float:
    """Without the noise of floating point, by which 1.1 million is not 1,100,000."""
    return value if value.is_integer() else float(f"{value:.12g}")


def _currency_before(text: str, position: int) -> tuple[int, Unit | None]:
    sign = _CURRENCY_BEFORE.search(text, max(0, position - 5), position)
    if not sign or (sign[0][0] == "$" and _is_math(text, sign.start(), position)):
        return position, None
    return sign.start(), UNITS[sign[1] or sign[2].lower()]


def _is_math(text: str, dollar: int, position: int) -> bool:
    return text[dollar - 1 : dollar] == "$" or bool(_CLOSES_MATH.match(text, position))


def _with_unit(text: str, numeral: Numeral, currency: Unit | None) -> tuple[Numeral, Unit | None]:
    value, step, end = numeral
    if (short := _SHORT_SCALE.match(text, end)) and (currency or not short["money"] or "n" in short[0]):
        scale = _SHORT_SCALES[short[0].strip().lower()]
        numeral = value, step, end = Numeral(value * scale, step * scale, short.end())
    if currency:
        return numeral, currency
    gap = _BEFORE_UNIT.match(text, end)
    if not gap or not (found := unit_at(text, gap.end())):
        return numeral, None
    unit, unit_end = found
    spelling, following = text[gap.end() : unit_end], text[unit_end : unit_end + 1]
    is_decade = spelling == "s" and not gap[0] and value % 10 == 0 and (1000 <= value <= 2100 or 20 <= value <= 90)
    closes_math = spelling == "$" and (not gap[0] or following not in " .,;)\n")
    if is_decade or closes_math or following.isdigit() or (len(spelling) == 1 and following in ("'", "’", "-")):
        return numeral, None
    return Numeral(value, step, unit_end), unit


def _with_range(text: str, first: Numeral, currency: Unit | None) -> tuple[float, float, Unit | None]:
    """In "2 to 3 million km" the first number shares the scale and the unit of the second."""
    link = _RANGE.match(text, first.end)
    if not link or not (second := numeral_at(text, link.end())):
        return first.value, first.step, currency
    second, unit = _with_unit(text, second, currency)
    scale = next((s for s in (1e12, 1e9, 1e6, 1e3) if s / 100 <= second.step <= s <= second.value), 1)
    if first.step > 1 or first.value * scale >= second.value:
        scale = 1
    if link[0] == " and " and "between" not in text[max(0, first.end - 24) : first.end].lower():
        return first.value, first.step, currency
    return first.value * scale, first.step * scale, unit


def _is_negative(text: str, start: int, unit: Unit | None) -> bool:
    if start and text[start - 1] in "-−":
        return start == 1 or text[start - 2] in " \n(*[=:~"
    is_temperature = unit is not None and unit.dimension in ("temperature", "degrees")
    return is_temperature and text.endswith("minus ", 0, start)
