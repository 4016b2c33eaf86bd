"""Pairs weekdays with times, so that Friday's opening hours do not back Sunday's. English only."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

from proxy.analysis.grounding.source_index import Evidence
from proxy.analysis.grounding.sources import Source
from proxy.analysis.grounding.tolerance import Claim
from proxy.analysis.text.regex import Regex
from proxy.analysis.text.sentences import Prose

_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_DAY = "|".join(_DAYS)
_NAMED_DAYS = Regex(
    rf"(?P<first>{_DAY})s?(?:(?: ?[-–] ?| (?:to|through|thru) )(?P<last>{_DAY}))?|daily|every day|seven days a week"
)
_LOOSE = Regex(r"\b(?:except|var[yi]|depending|extend|closed|most|some|typically|generally|weekday|weekend)")
_ENTRY = Regex(rf"({_DAY})\"?: ?\"?(\d\d?(?::\d| ?[AaPp][Mm])[^\n\"A-Z]{{0,30}}(?:[AP]M[^\n\"A-Z]{{0,12}}){{0,4}})")
_LONGEST_SOURCE = 32_000
_NEWEST_SOURCES = 4
_FEWEST_DAYS = 3


def on_the_wrong_day(answer: Prose, claims: Sequence[Claim], sources: Sequence[Source]) -> Iterator[Claim]:
    """Times given for a day on which a timetable in the newest sources ("Monday: 9:00-17:00") has other hours."""
    times = [claim for claim in claims if claim.end_of_range]
    if not times or len(timetable := _timetable(sources)) < _FEWEST_DAYS:
        return
    for sentence, in_sentence in groupby(times, key=lambda claim: answer.sentence_at(claim.specific.start)):
        for claim, days in _with_days(answer.text, sentence, list(in_sentence)):
            if any(day in timetable and not timetable[day].backs(claim) for day in days):
                yield claim


def _timetable(sources: Sequence[Source]) -> dict[int, Evidence]:
    hours: dict[int, set[str]] = defaultdict(set)
    for _, text in sources[-_NEWEST_SOURCES:]:
        for day, entry in _ENTRY.compiled.findall(text) if len(text) <= _LONGEST_SOURCE else ():
            # From midnight to midnight says nothing of the hours.
            if entry.strip("0:- "):
                hours[_DAYS.index(day)].add(entry)
    return {day: Evidence("\n".join(entries)) for day, entries in hours.items()}


def _with_days(text: str, sentence: tuple[int, int], times: Sequence[Claim]) -> Iterator[tuple[Claim, set[int]]]:
    """Nothing, unless days and ranges of times plainly take turns."""
    marks: list[tuple[int, Claim | set[int]]] = [(time.specific.start, time) for time in times]
    marks += [(named.start(), _days(named)) for named in _NAMED_DAYS.finditer(text, *sentence)]
    marks.sort(key=lambda mark: mark[0])
    runs = [[what for _, what in run] for _, run in groupby(marks, key=lambda mark: isinstance(mark[1], set))]
    if len(runs) % 2 or _LOOSE.search(text, *sentence):
        return
    # A day that is named again later is an exception to what came first.
    taken: set[int] = set()
    for one, other in zip(runs[-2::-2], runs[::-2], strict=True):
        days = {day for each in one + other if isinstance(each, set) for day in each} - taken
        taken |= days
        if len(ends := [each for each in one + other if isinstance(each, Claim)]) == 2:
            yield from ((end, days) for end in ends)


def _days(named: re.Match[str]) -> set[int]:
    if not named["first"]:
        return set(range(7))
    first, last = _DAYS.index(named["first"]), _DAYS.index(named["last"] or named["first"])
    return {(first + offset) % 7 for offset in range((last - first) % 7 + 1)}
