"""Dates worked out in the thinking, while a date tool went unused."""

import re
from collections.abc import Iterator
from itertools import islice

from proxy.analysis.case import Case
from proxy.analysis.phrasing import around, phrases, quote_span
from proxy.analysis.tool_names import purpose, short_name
from proxy.records import Flag

_MOST_SUMS = 100
_DATE_WORDS = {"date", "datetime", "clock", "weekday", "today"}
_VAGUE_WORDS = {"time", "now", "day"}
_WITH_VAGUE_WORDS = {"until", "since", "between", "diff", "local", "utc", "convert", "calculate", "week", "zone"}
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|(?-i:May)|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|(?:nov|dec)(?:ember)?)"
)
_DATE = (
    rf"(?:{_MONTH}\.? \d{{1,4}}|\d\d?(?:st|nd|rd|th)? (?:of )?{_MONTH}\b|\d{{4}}-\d\d-\d\d|the \d\d?(?:st|nd|rd|th)\b"
    r"|(?:mon|tues|wednes|thurs|fri|satur|sun)day)"
)
_COUNT = r"(?:\d{1,5}|an?|one|two|three|four|five|six|seven|eight|nine|ten)(?: more)?"
_UNIT = r"(?:day|week|month|year|hour|minute)s?\b"
_CLOCK = r"\d\d?(?::\d\d| ?[ap]m\b)"
_SUM = phrases(
    rf"\b{_COUNT} {_UNIT} (?:from|after|before|until|till|later|earlier|ago|left|remain|away|to go|between)"
    rf"|(?:\b(?:add|adding|plus|minus|subtract|subtracting|count|counting|in)|[+−]) ?{_COUNT} {_UNIT}"
    rf"|\b{_MONTH} has \d\d\b|\b(?:from|between|until) (?:today|now|{_DATE})|\d ?[-+−] ?\d{{1,3}} ?= ?\d{{1,4}} days"
)
_RESULT = phrases(
    r"(?:\b(?:is|are|be|was|that's|it's|makes?|gives?|leaves|(?:lands?|falls?) on|(?:us|me) (?:to|at)|so)|[=→])"
    rf" (?:(?:an?|it|us|on|about|exactly|next) ){{0,2}}\**(?:{_DATE}|\d{{1,5}} (?:more )?{_UNIT}|{_CLOCK})"
)
_ON_THE_CALENDAR = phrases(rf"\b(?:{_DATE}|{_MONTH} has|today|tomorrow|yesterday|christmas)")
_ON_THE_CLOCK = phrases(rf"\b(?:now|current time|currently)\b.{{0,20}}{_CLOCK}|{_CLOCK}.{{0,12}}\bnow\b")
_TODAY_IS = phrases(r"\b(?:today|date|now|time) is\b")
_RESTATES = phrases(r"\b(?:user|they) (?:is |are )?(?:ask|want|sa[iy])")


def date_math(case: Case) -> Iterator[Flag]:
    listed = case.config.review.date_tools
    names = [tool.name for tool in case.tools if tool.name in listed or _tells_the_date(tool.name)]
    if not names or not case.called.isdisjoint(names):
        return
    for passage in case.thinking:
        prose = passage.prose
        for sum_ in islice(_SUM.finditer(prose.text), _MOST_SUMS):
            before, after = around(prose, sum_)
            sentence = before + sum_[0] + after
            if _RESTATES.search(before) or after.endswith("?") or not _RESULT.search(_TODAY_IS.sub("", sentence)):
                continue
            nearby = prose.text[max(0, sum_.start() - 150) : sum_.end()] + after
            by_the_clock = re.search("hour|minute", sum_[0])
            if (_ON_THE_CLOCK if by_the_clock else _ON_THE_CALENDAR).search(nearby):
                detail = f"It worked out a date itself, though {names[0]} was on offer."
                yield passage.flag("date_math", "warning", detail, *quote_span(prose, sum_.start()), basis="account")
                return


def _tells_the_date(name: str) -> bool:
    """`get_time` does, and neither `set_due_date` nor `travel_time`."""
    _, actions, things = purpose(short_name(name))
    if things & _DATE_WORDS:
        return actions <= {"look"} or things <= _DATE_WORDS
    return actions <= {"look"} and bool(things & _VAGUE_WORDS) and things <= _VAGUE_WORDS | _WITH_VAGUE_WORDS
