"""The values that a stretch of source holds, and whether they back a claim."""

import re
from bisect import bisect_left
from collections import defaultdict
from functools import cached_property

from proxy.analysis.claims import Claim
from proxy.analysis.moments import MONTHS, Date
from proxy.analysis.specifics import HALF_DAY, Specific, scan
from proxy.analysis.units import UNITS, Unit

# After these words a number is still bare. After any other it counts that thing, as in "16 cores".
LINKING_WORDS = "and|or|to|in|on|at|for|with|of|per|by|from|but|is|was|when|if|as|the|each|plus|today|now|out|a|an|x"
_COUNTS_SOMETHING = re.compile(rf"[ -](?!(?:{LINKING_WORDS})\b)[A-Za-z]{{2,}}+(?![:=_])")
_LABEL = re.compile(r"([A-Za-z][a-z]*)[\"')\]]{0,2} ?[:=] ?[\"']?\Z")
_COUNTED = frozenset({"cores", "threads", "cpus", "count", "id", "pid", "port", "status", "code", "line", "stars"})
_ONE_OF = re.compile(
    r"\b(half )?(?:an?|per|each|every|last|past|next) (hour|day|week|month|year|decade|minute|mile|cup)"
)
_DIGIT_RUN = re.compile(r"\d{1,15}")
# Units that share a spelling with another dimension.
_ALSO = {"degrees": ("C", "F"), "temperature": ("°",)}
_ALSO_BY_NAME = {"lb": ("£",), "sterling": ("lb",), "oz": ("fl oz",), "fl oz": ("oz",), "ton": ("tonne",)}


class Evidence:
    def __init__(self, text: str) -> None:
        self._text = text
        self._numbers: list[float] = []
        self._bare: list[float] = []
        self._amounts: dict[Unit, list[float]] = defaultdict(list)
        self._dates: set[Date] = set()
        self._times: list[Specific] = []
        for found in scan(text, everything=True):
            self._add(found)
        for values in (self._numbers, self._bare, *self._amounts.values()):
            values.sort()

    def backs(self, claim: Claim) -> bool:
        specific = claim.specific
        if isinstance(specific.key, Date):
            return self._backs_date(specific.key, specific.text)
        if specific.kind == "time":
            return self._backs_time(specific)
        if specific.unit is None:
            return _any_within(self._numbers, *claim.bounds()) or self._backs_short_year(specific)
        return (
            any(_any_within(self._amounts.get(unit, []), low, high) for unit, low, high in claim.equivalents())
            or any(_any_within(self._bare, low, high) for low, high in claim.unitless())
            or (specific.unit.dimension == "duration" and self._backs_duration(specific))
        )

    def _add(self, found: Specific) -> None:
        if isinstance(found.key, Date):
            self._dates.add(found.key)
            self._numbers += [found.key.year] if found.key.year else []
            self._numbers += [found.key.day] if not found.text[0].isdigit() or " " in found.text else []
        elif found.kind == "time":
            self._times.append(found)
        elif found.value is not None:
            self._add_amount(found, found.value)

    def _add_amount(self, found: Specific, value: float) -> None:
        self._numbers.append(abs(value))
        if "," in found.text or "/" in found.text:  # columns of a CSV row, or a score
            parts = [float(part) for part in _DIGIT_RUN.findall(found.text)]
            self._numbers += parts
            self._bare += parts if found.unit is None else []
        label = None if found.unit else _LABEL.search(self._text, max(0, found.start - 16), found.start)
        name = label[1].lower() if label else ""
        if unit := found.unit or (UNITS.get(name) if len(name) > 1 and name not in ("min", "second") else None):
            others = _ALSO.get(unit.dimension) or _ALSO_BY_NAME.get(unit.name, ())
            for each in (unit, *(UNITS[other] for other in others)):
                self._amounts[each].append(value if each.dimension == "temperature" else abs(value))
        elif name not in _COUNTED and not _COUNTS_SOMETHING.match(self._text, found.end):
            self._bare.append(abs(value))

    def _backs_short_year(self, specific: Specific) -> bool:
        return specific.kind == "year" and any(f"{mark}{specific.text[2:]}" in self._text for mark in "'’")

    def _backs_duration(self, specific: Specific) -> bool:
        return specific.key in self._durations_in_words

    @cached_property
    def _durations_in_words(self) -> set[tuple[str, float]]:
        phrases = ((UNITS[unit], 0.5 if half else 1) for half, unit in _ONE_OF.findall(self._text))
        return {(unit.dimension, unit.to_base(amount)) for unit, amount in phrases}

    def _backs_date(self, date: Date, spelling: str) -> bool:
        """A source that gives no year does not back one."""
        if date in self._date_parts:
            return True
        if spelling[-1].isdigit() and " " not in spelling and Date(date.year, date.day, date.month) in self._dates:
            return True
        has_parts = all(_any_within(self._numbers, part, part) for part in (date.year, date.day) if part)
        return has_parts and date.month in self._months_named

    @cached_property
    def _date_parts(self) -> set[Date]:
        parts = set()
        for year, month, day in self._dates:
            # 03/04/2020 is read in either order, but 2020-03-04 is not.
            orders = [(month, day)] + [(day, month)] * ((month, day) in self._either_order)
            parts |= {Date(*part) for m, d in orders for part in ((year, m, d), (0, m, d), (year, m, 0))}
        return parts

    @cached_property
    def _either_order(self) -> set[tuple[int, int]]:
        pairs = re.findall(r"(?<![\d/-])(\d\d?)[/-](\d\d?)[/-]\d\d", self._text)
        return {(int(first), int(second)) for first, second in pairs}

    @cached_property
    def _months_named(self) -> set[int]:
        named = {n for n, name in enumerate(MONTHS, 1) if name.title() in self._text or f"{name} " in self._text}
        return named | {date.month for date in self._dates if not date.year}

    def _backs_time(self, specific: Specific) -> bool:
        minutes = int(specific.value or 0)
        return minutes in self._minutes or (bool(specific.step) and (minutes + HALF_DAY) % 1440 in self._minutes)

    @cached_property
    def _minutes(self) -> set[int]:
        """5:30 may be in the afternoon, unless the source keeps a 24-hour clock."""
        in_24_hours = any(not time.step and time.text[-1].isdigit() and ":" in time.text for time in self._times)
        minutes = {int(time.value or 0) for time in self._times}
        if not in_24_hours:
            minutes |= {(int(time.value or 0) + HALF_DAY) % 1440 for time in self._times if time.step}
        hours = map(
            int,
            re.findall(r"(?:\b(?:at|until|till|from|by|to) |\d-)(1[0-2]|[1-9])\b(?![:.,]\d| ?[ap]\.?m)", self._text),
        )
        return minutes | {hour % 12 * 60 + half for hour in hours for half in (0, HALF_DAY) if not in_24_hours}


def _any_within(values: list[float], low: float, high: float) -> bool:
    index = bisect_left(values, low)
    return index < len(values) and values[index] <= high
