"""The short spans of a prompt that change by themselves: a clock, today's date, a request's id.

Shape alone does not tell them from an edit. "Now: 17:00" is a clock and "We close at 17:00" is a rule, so a span
counts as `labelled` only when the words just before it say what it is.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

Kind = Literal["clock", "id"]

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_WEEKDAY = r"(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|mon|tue|wed|thu|fri|sat|sun)\b"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_TIME = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d{1,9})?)?(?:\s?[ap]m\b)?(?:Z|[+-]\d\d:?\d\d)?"
_DATE = (
    rf"(?:{_WEEKDAY},? )?(?:\d{{4}}[-/]\d\d?[-/]\d\d?|\d\d?[./]\d\d?[./]\d{{4}}"
    rf"|{_MONTH} {{1,2}}{_DAY}(?: {_TIME}(?: [a-z]{{3,4}})?)?,? \d{{4}}|{_DAY} {_MONTH},? \d{{4}})"
)
_EPOCH = r"[12]\d{9}(?:\d{3}|\.\d{1,9})?"
_CLOCK = rf"{_DATE}(?:(?:T|,? at |,? | - ){_TIME})?|(?:{_WEEKDAY},? )?{_TIME}|{_EPOCH}"
_ID = r"(?<=cch=)[0-9a-f]{5}|(?=[\w-]{0,63}\d)[a-z0-9][a-z0-9_-]{4,63}(?![\w-])"
_SHAPE = re.compile(rf"(?<![\w$€£])(?:(?P<clock>{_CLOCK})(?!\w)|(?P<id>{_ID}))", re.IGNORECASE | re.ASCII)

_JOIN = r"(?: \([^()\n]{1,30}\))?(?: is)?(?: now)?[\s:=>\"'*`\[(,]{0,6}\Z"
_OPENS = r"(?:^|[<\[(\"*#|;.] ?|- )"
_LABELS: dict[Kind, re.Pattern[str]] = {
    "clock": re.compile(
        r"(?:(?:current|today's|local|system|server|utc)[ _]?(?:local |utc |system )?"
        r"(?:date ?(?:and|&|/|_)? ?time|date|time(?:stamp)?)(?: in [\w/ ]{1,24})?"
        rf"|{_OPENS}(?:today|now|right now|it is|it's|it is currently|(?:the )?(?:time|date|date ?(?:and |/)?time)"
        rf"|timestamp|clock)){_JOIN}",
        re.IGNORECASE | re.MULTILINE,
    ),
    "id": re.compile(
        rf"(?:(?:request|trace|correlation|message|run|turn|session)[ _-]?(?:uu)?id|\bnonce|\bcch){_JOIN}",
        re.IGNORECASE,
    ),
}
_LABEL_REACH = 80
_MASKS: dict[Kind, str] = {"clock": "<time>", "id": "<id>"}
_DIGIT = re.compile(r"\d|cch=")


class Stamp(NamedTuple):
    start: int
    end: int
    kind: Kind
    labelled: bool


class Change(NamedTuple):
    """One difference. `kind` is None for an edit. `start` is an offset in the new text, and `line` its line there."""

    old: str
    new: str
    start: int
    line: str
    kind: Kind | None
    labelled: bool = False


def stamps_in(text: str) -> Iterator[Stamp]:
    """Every span with the shape of a clock or an id, in order."""
    offset = 0
    for line in text.split("\n"):
        if _DIGIT.search(line):
            for found in _SHAPE.finditer(line):
                kind: Kind = "clock" if found["clock"] else "id"
                start = offset + found.start()
                labelled = bool(_LABELS[kind].search(text, max(0, start - _LABEL_REACH), start))
                if kind == "clock" or labelled or _is_random(found[0]):
                    yield Stamp(start, offset + found.end(), kind, labelled)
        offset += len(line) + 1


def _is_random(word: str) -> bool:
    """Long runs of hex digits, as in a UUID or a hash. Not a number, and not a name such as llama-3-70b."""
    return not word.isdigit() and bool(re.search(r"[0-9a-f]{8}", word, re.IGNORECASE))


def masked(text: str) -> str:
    """The text with `<time>` and `<id>` for its labelled stamps, so that its versions are equal."""
    parts, done = [], 0
    for stamp in stamps_in(text):
        if stamp.labelled:
            parts += [text[done : stamp.start], _MASKS[stamp.kind]]
            done = stamp.end
    return "".join(parts) + text[done:]


def changes(old: str, new: str) -> list[Change]:
    """What differs between two versions of a prompt, in order. Lines that came or went count as one edit."""
    before, after = old.split("\n"), new.split("\n")
    found: list[Change] = []
    offset = 0
    for number, (was, line) in enumerate(zip(before, after, strict=False)):
        if was != line:
            stamped = _stamp_changes(was, line, new, offset)
            if stamped is None and len(before) != len(after):
                return [*found, _edit("\n".join(before[number:]), new[offset:], offset, line)]
            found += [_edit(was, line, offset, line)] if stamped is None else stamped
        offset += len(line) + 1
    if len(before) != len(after):
        added, removed = after[len(before) :], before[len(after) :]
        found.append(Change("\n".join(removed), "\n".join(added), min(offset, len(new)), "".join(added[:1]), None))
    return found


def _stamp_changes(was: str, line: str, text: str, offset: int) -> list[Change] | None:
    """None if the lines differ in anything but stamps."""
    old, new = list(stamps_in(was)), list(stamps_in(line))
    if _between(was, old) != _between(line, new):
        return None
    found = []
    for a, b in zip(old, new, strict=True):
        if was[a.start : a.end] != line[b.start : b.end]:
            start = offset + b.start
            labelled = bool(_LABELS[b.kind].search(text, max(0, start - _LABEL_REACH), start))
            found.append(Change(was[a.start : a.end], line[b.start : b.end], start, line, b.kind, labelled))
    return found


def _between(text: str, stamps: list[Stamp]) -> list[str]:
    starts, ends = [0, *(stamp.end for stamp in stamps)], [*(stamp.start for stamp in stamps), len(text)]
    return [text[start:end] for start, end in zip(starts, ends, strict=True)]


def _edit(old: str, new: str, offset: int, line: str) -> Change:
    """The whole words from the first difference to the last."""
    a, b = re.split(r"(\s+)", old), re.split(r"(\s+)", new)
    shorter = min(len(a), len(b))
    head = next((n for n in range(shorter) if a[n] != b[n]), shorter)
    tail = next((n for n in range(shorter - head) if a[-1 - n] != b[-1 - n]), shorter - head)
    start = offset + sum(map(len, b[:head]))
    return Change("".join(a[head : len(a) - tail]), "".join(b[head : len(b) - tail]), start, line, None)
