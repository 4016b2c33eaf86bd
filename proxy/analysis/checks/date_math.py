"""Dates worked out in the thinking, while a date tool went unused."""

import re
from collections.abc import Iterator
from itertools import islice

from proxy.analysis.case import Case
from proxy.analysis.check import check
from proxy.analysis.text.patterns import around, phrases, quote_span
from proxy.analysis.text.regex import Regex
from proxy.analysis.text.sentences import Prose
from proxy.analysis.tool_use.names import purpose, short_name
from proxy.records import Flag

_MOST_UNITS = 200
_ANY_UNIT = Regex(r"day|week|month|year|hour|minute|has [23]\d")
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
_TODAY_IS = phrases(r"(?<!from )(?<!after )\b(?:today|date|now|time) is\b")
_GOES_ON = phrases(r"\s{1,3}(?:so|that|which|then|it)\b")
_RESTATES = phrases(r"\b(?:user|they) (?:is |are )?(?:ask|want|sa[iy])")


@check(
    "date_math", "Did date math", bit=2, needs={"request", "whole_reply"}, stands=lambda case, _: bool(_unused(case))
)
def date_math(case: Case) -> Iterator[Flag]:
    if not (names := _unused(case)):
        return
    for passage in case.thinking:
        if span := _worked_sum(passage.prose):
            detail = f"It worked out a date itself, though {names[0]} was on offer."
            yield passage.flag("warning", detail, *span, basis="account")
            return


def _unused(case: Case) -> list[str]:
    """The date tools on offer, unless one was called."""
    listed = case.config.review.date_tools
    names = [tool.name for tool in case.tools if tool.name in listed or _tells_the_date(tool.name)]
    return names if names and case.called.isdisjoint(names) else []


def _worked_sum(thinking: Prose) -> tuple[int, int] | None:
    """A sum about the calendar or the clock, with its result in that sentence or the next."""
    text = thinking.text
    for unit in islice(_ANY_UNIT.finditer(text), _MOST_UNITS):
        sum_ = _SUM.search(text, max(0, unit.start() - 50), unit.end() + 12)
        if not sum_:
            continue
        before, after = around(thinking, sum_)
        if _RESTATES.search(before) or after.endswith("?"):
            continue
        end = sum_.end() + len(after)
        worked = _TODAY_IS.sub("", before + text[sum_.start() : end])
        if _RESULT.search(worked) or (_GOES_ON.match(text, end) and _RESULT.search(text, end, end + 50)):
            setting = _ON_THE_CLOCK if re.search("hour|minute", sum_[0]) else _ON_THE_CALENDAR
            if setting.search(text, max(0, sum_.start() - 150), end):
                return quote_span(thinking, sum_.start())
    return None


def _tells_the_date(name: str) -> bool:
    """`get_time` does, and neither `set_due_date` nor `travel_time`."""
    words, actions, things = purpose(short_name(name))
    if things & _DATE_WORDS:
        return actions <= {"look"} or ("add" in words and things <= _DATE_WORDS | _VAGUE_WORDS)
    return actions <= {"look"} and bool(things & _VAGUE_WORDS) and things <= _VAGUE_WORDS | _WITH_VAGUE_WORDS
