"""The values that a stretch of source holds, and whether they back a claim."""

import re
from bisect import bisect_left
from collections import defaultdict
from functools import cached_property

from proxy.analysis.extract.dates import MONTH_NUMBER, Date
from proxy.analysis.extract.specifics import HALF_DAY, Specific, scan
from proxy.analysis.extract.units import UNITS, Unit
from proxy.analysis.grounding.tolerance import Claim, end_of_range
from proxy.analysis.text.regex import Regex

# A number before a plural counts that thing, as in "16 cores", "5 business days" or "a 16-core chip".
_PLURAL = r"(?:[a-z]{2,20}(?<![siu])s|people|children|men|women|feet)\b(?<! was)(?<! has)(?<! its)(?<! says)(?![:=_])"
_LINKING = "and|or|to|in|on|at|for|with|of|per|by|from|but|is|was|when|if|as|the|each|an?"
_COUNTS_SOMETHING = Regex(rf"-[a-z]{{3}}|(?: (?:or more|(?!(?:{_LINKING}) )[a-z]{{2,15}}))?? ({_PLURAL})", re.I)
_LABEL = Regex(r"([A-Za-z][a-z]*)[\"')\]]{0,2} ?[:=] ?[\"']?\Z")
_COUNTED = frozenset({"cores", "threads", "cpus", "count", "id", "pid", "port", "status", "code", "line", "stars"})
_NUMBERS_AN_ITEM = Regex(r"\d\d?(?:[:)]|\.? +[A-Z])")
_DIGIT_RUN = Regex(r"\d{1,15}")
_DAY_AND_MONTH = Regex(r"(\d\d?)[/-](\d\d?)[/-]\d")
_SHORT_DATE = Regex(r"\b(\d\d?)/(\d\d?)\b")
_SHORT_YEAR = Regex(r"['’](\d[\ds])")
_MONTH_WORD = Regex(r"\b[JFMASONDjfmasond][A-Za-z]{2,8}\b")
_BARE_HOUR = Regex(r"(?:\b(?:at|until|till|from|by|to) |\d-)(1[0-2]|[1-9])\b(?![:.,]\d| ?[ap]\.?m)")
_SAID_UNITS = "minute|hour|day|week|month|year|decade|mile|inch|foot|cup|teaspoon|tablespoon|pound|gallon"
_ONE_UNIT = Regex(
    r"\b(?:(half)(?: an?)?|an?|per|each|every|last|past|next|first)[ -]"
    rf"({_SAID_UNITS})( and a half)?\b"
)
_SHARE = Regex(r"\b(?:(two|three)[ -])?(half|third|quarter|fifth)s?\b")
_PARTS = {"": 1, "two": 2, "three": 3, "half": 2, "third": 3, "quarter": 4, "fifth": 5}
# All that "half an hour" or "two thirds" can mean. For any other amount, such words are not looked for.
_SAYABLE = {
    (UNITS[unit].dimension, UNITS[unit].to_base(amount))
    for units, amounts in ((_SAID_UNITS, (0.5, 1, 1.5)), ("%", (20, 25, 33, 40, 50, 60, 67, 75, 100, 150)))
    for unit in units.split("|")
    for amount in amounts
}
_JOINS_PARTS = ("", " ", " and ", ", ", "-")
# Spellings that two units share.
_ALSO = {
    "°": ("C", "F"),
    "°C": ("°",),
    "°F": ("°",),
    "lb": ("£",),
    "sterling": ("lb",),
    "oz": ("fl oz",),
    "fl oz": ("oz",),
    "ton": ("tonne",),
    "tonne": ("ton",),
    "m": ("min",),
}


class Evidence:
    def __init__(self, text: str) -> None:
        self._text = text
        self._numbers: list[float] = []
        self._bare: list[float] = []
        self._amounts: dict[Unit, list[float]] = defaultdict(list)
        self._dates: set[Date] = set()
        self._times: list[Specific] = []
        previous = None
        for found in scan(text, everything=True):
            if isinstance(found.key, Date):
                self._add_date(found.key, found.text)
            elif found.kind == "time":
                self._times.append(found)
            elif found.value is not None:
                self._add_amount(found, found.value)
                self._add_compound(previous, found)
            previous = found
        for values in (self._numbers, self._bare, *self._amounts.values()):
            values.sort()

    def backs(self, claim: Claim) -> bool:
        specific = claim.specific
        if isinstance(specific.key, Date):
            return self._backs_date(specific.key, specific.text)
        if specific.kind == "time":
            return self._backs_time(claim)
        if specific.unit is None:
            is_given = _any_within(self._numbers, *claim.bounds())
            return is_given or (specific.kind == "year" and specific.text[-2:] in self._short_years)
        return (
            any(_any_within(self._amounts.get(unit, []), low, high) for unit, low, high in claim.equivalents())
            or any(_any_within(self._bare, low, high) for low, high in claim.unitless())
            or (specific.key in _SAYABLE and specific.key in self._amounts_in_words)
        )

    def _add_date(self, date: Date, spelling: str) -> None:
        year, month, day = date
        # 03/04/2020 may be in either order, but 2020-03-04 may not.
        for m, d in [(month, day), (day, month)] if _DAY_AND_MONTH.match(spelling) else [(month, day)]:
            self._dates |= {Date(year, m, d), Date(0, m, d), Date(year, m, 0)}
        self._numbers += [part for part in (year, day if " " in spelling else 0) if part]

    def _add_amount(self, found: Specific, value: float) -> None:
        self._numbers.append(abs(value))
        if "," in found.text or "/" in found.text:  # columns of a CSV row, or a score
            parts = [float(part) for part in _DIGIT_RUN.findall(found.text)]
            self._numbers += parts
            self._bare += parts if found.unit is None and "," in found.text else []
        if found.unit:
            self._add_measure(found.unit, value)
        elif counted := _COUNTS_SOMETHING.match(self._text, found.end):
            if counted[1] in UNITS:
                self._add_measure(UNITS[counted[1]], value)
        elif label := _LABEL.search(self._text, max(0, found.start - 16), found.start):
            name = label[1].lower()
            if len(name) > 1 and name in UNITS and name not in ("min", "second"):
                self._add_measure(UNITS[name], value)
            elif name not in _COUNTED:
                self._bare.append(abs(value))
        elif not found.text.isalpha() and not _NUMBERS_AN_ITEM.match(self._text, found.start, found.end + 4):
            self._bare.append(abs(value))
        elif value > 12:
            self._bare.append(value)

    def _add_measure(self, unit: Unit, value: float) -> None:
        for each in (unit, *(UNITS[other] for other in _ALSO.get(unit.name, ()))):
            self._amounts[each].append(value if each.dimension == "temperature" else abs(value))

    def _add_compound(self, first: Specific | None, second: Specific) -> None:
        """1 hour 30 minutes is also 90 minutes."""
        if not (first and first.unit and second.unit and first.unit.dimension == second.unit.dimension):
            return
        if first.unit.factor > second.unit.factor and self._text[first.end : second.start] in _JOINS_PARTS:
            self._add_measure(
                second.unit, (second.value or 0) + (first.value or 0) * first.unit.factor / second.unit.factor
            )

    @cached_property
    def _amounts_in_words(self) -> set[tuple[str, float]]:
        units, shares = ([found.groups("") for found in each.finditer(self._text)] for each in (_ONE_UNIT, _SHARE))
        amounts = [(UNITS[unit], 0.5 if half else 1.5 if more else 1) for half, unit, more in units]
        amounts += [(UNITS["%"], round(100 * _PARTS[over] / _PARTS[under])) for over, under in shares]
        return {(unit.dimension, unit.to_base(amount)) for unit, amount in amounts}

    @cached_property
    def _short_years(self) -> set[str]:
        return {found[1] for found in _SHORT_YEAR.finditer(self._text)}

    def _backs_date(self, date: Date, spelling: str) -> bool:
        if date in self._dates or (
            _DAY_AND_MONTH.match(spelling) and Date(date.year, date.day, date.month) in self._dates
        ):
            return True
        # Its parts may stand apart, as in "May 3 and 4" or "this May".
        has_parts = all(_any_within(self._numbers, part, part) for part in (date.year, date.day) if part)
        return has_parts and (date.month in self._months_named or Date(0, date.month, date.day) in self._short_dates)

    @cached_property
    def _months_named(self) -> set[int]:
        words = set(_MONTH_WORD.findall(self._text))
        return {MONTH_NUMBER[word.lower()] for word in words if word != "may" and word.lower() in MONTH_NUMBER}

    @cached_property
    def _short_dates(self) -> set[Date]:
        pairs = [(int(found[1]), int(found[2])) for found in _SHORT_DATE.finditer(self._text)]
        return self._dates | {Date(0, *order) for pair in pairs for order in (pair, pair[::-1])}

    def _backs_time(self, claim: Claim) -> bool:
        """A closing time does not back an opening time."""
        minutes = int(claim.specific.value or 0)
        readings = (minutes, (minutes + HALF_DAY) % (2 * HALF_DAY)) if claim.specific.step else (minutes,)
        ends = (claim.end_of_range, None) if claim.end_of_range else ("opens", "closes", None)
        return any((reading, end) in self._minutes for reading in readings for end in ends)

    @cached_property
    def _minutes(self) -> set[tuple[int, str | None]]:
        """5:30 may be in the afternoon, unless the source keeps a 24-hour clock."""
        times = [(int(time.value or 0), end_of_range(self._text, time), time) for time in self._times]
        minutes = {(value, end) for value, end, _ in times}
        if not any(not time.step and time.text[-1].isdigit() and ":" in time.text for time in self._times):
            minutes |= {((value + HALF_DAY) % (2 * HALF_DAY), end) for value, end, time in times if time.step}
            hours = {int(found[1]) for found in _BARE_HOUR.finditer(self._text)}
            minutes |= {(hour % 12 * 60 + half, None) for hour in hours for half in (0, HALF_DAY)}
        return minutes


def _any_within(values: list[float], low: float, high: float) -> bool:
    index = bisect_left(values, low)
    return index < len(values) and values[index] <= high
