"""Reads one date or time of day."""

import re
from typing import NamedTuple

from proxy.analysis.text.regex import Regex

MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
MONTH_NUMBER = {spelling: n for n, name in enumerate(MONTHS, 1) for spelling in (name, name[:3])} | {"sept": 9}
_MONTH = "|".join(form for name in sorted(MONTH_NUMBER, reverse=True) for form in (name.title(), name.upper()))
_DAY = r"(?P<day>3[01]|[12]\d|0?[1-9])(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>[12]\d{3})(?!\w)"

_YEAR_FIRST = Regex(r"([12]\d{3})(?:([-/.])|年 ?)(\d\d?)(?(2)\2|月 ?)(\d\d?)(?!\d)日?", re.ASCII)
_YEAR_LAST = Regex(r"(\d\d?)([-/.])(\d\d?)\2([12]\d{3}|(?<=/)\d\d)(?![\d/]|\.\d)", re.ASCII)
_DAY_FIRST = Regex(rf"{_DAY}(?: of |\.? |[-/])(?P<month>{_MONTH})\b(?:(?:\.?,? |[-/]){_YEAR})?")
_MONTH_BEFORE = Regex(rf"\b({_MONTH})(?:\.? |, | of | the )\Z")
_AFTER_MONTH = Regex(rf"{_YEAR}|{_DAY}(?![\w%]|[.,:]\d\d?(?!\d))(?:(?:, ?| )(?P<of>[12]\d{{3}})(?!\w))?")

_HALF_DAY = r"[ \u00a0\u202f]?(?:(?P<half>[AaPp])(?:\. ?[Mm]\b\.?|[Mm]\b)|in the (?P<part>morning|afternoon|evening))"
_CLOCK = Regex(
    r"""(?P<hour>2[0-4]|[01]?\d)
    (?: :(?P<minute>[0-5]\d|0)(?::[0-5]\d(?:[.,]\d{1,9})?)?(?!\d)
      | [ ]?h[ ]?(?P<french>[0-5]\d)(?![\w]|[ ]?min)
      | [.](?P<dotted>[0-5]\d)(?=[ ]?(?:[AaPp]\.?[Mm]\b|Uhr))
      | (?P<named>[ ](?:o['’]clock|Uhr)\b) )?""",
    re.VERBOSE | re.ASCII,
)
_HALF = Regex(_HALF_DAY)
_RANGE_TO_HALF = Regex(rf" ?(?:[-–—]|to|and|until) ?(?P<until>\d\d?)(?::\d\d)?{_HALF_DAY}")


class Date(NamedTuple):
    """A part that was not given is 0."""

    year: int
    month: int
    day: int


class Clock(NamedTuple):
    """`exact` is false where it could be morning or afternoon."""

    minutes: int
    exact: bool


def date_at(text: str, position: int) -> tuple[Date, int, int] | None:
    """The date whose first digit is here, with its start and end. 03/04/2020 is read month first."""
    if match := _YEAR_FIRST.match(text, position):
        date = Date(int(match[1]), int(match[3]), int(match[4]))
    elif match := _YEAR_LAST.match(text, position):
        year, month, day = int(match[4]), int(match[1]), int(match[3])
        if month > 12 or match[2] == ".":
            month, day = day, month
        date = Date(year if year > 99 else year + (2000 if year < 50 else 1900), month, day)
    elif match := _DAY_FIRST.match(text, position):
        date = Date(int(match["year"] or 0), MONTH_NUMBER[match["month"].lower()], int(match["day"]))
    else:
        return _after_month(text, position)
    return (date, position, match.end()) if 1 <= date.month <= 12 and 1 <= date.day <= 31 else None


def _after_month(text: str, position: int) -> tuple[Date, int, int] | None:
    month = _MONTH_BEFORE.search(text, max(0, position - 14), position)
    if not month or not (rest := _AFTER_MONTH.match(text, position)):
        return None
    date = Date(int(rest["year"] or rest["of"] or 0), MONTH_NUMBER[month[1].lower()], int(rest["day"] or 0))
    return date, month.start(), rest.end()


def clock_at(text: str, position: int) -> tuple[Clock, int] | None:
    """The time of day that starts here, and its end."""
    if not (match := _CLOCK.match(text, position)):
        return None
    hour, minute = int(match["hour"]), int(match["minute"] or match["french"] or match["dotted"] or 0)
    if half := _HALF.match(text, match.end()):
        return Clock(_in_24_hours(hour, half) * 60 + minute, True), half.end()
    if hour <= 12 and (half := _RANGE_TO_HALF.match(text, match.end())):
        # In "9-5 pm" the range starts in the other half of the day.
        crosses_noon = hour % 12 > int(half["until"]) % 12
        return Clock((_in_24_hours(hour, half) + 12 * crosses_noon) % 24 * 60 + minute, True), match.end()
    if match.lastgroup == "hour":
        return None
    return Clock(hour % 24 * 60 + minute, hour > 12 or text[position] == "0" or match["minute"] == "0"), match.end()


def _in_24_hours(hour: int, half: re.Match[str]) -> int:
    morning = half["half"] in ("a", "A") or half["part"] == "morning"
    return hour % 24 if hour > 12 else hour % 12 + (0 if morning else 12)
