"""Decides which spans of a system prompt keep their first value, given what the conversation's last request had."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from proxy.analysis.text.stamps import stamps_in
from proxy.analysis.text.user_patterns import compile_pattern
from proxy.hashing import hash_of

# Each changed span is quoted to the model, so many of them, or long ones, are no longer cheap.
MOST_HELD, _LONGEST_SPAN = 8, 200
_MOST_SPANS = 500
_QUOTED_BEFORE = 60
_CLOCK_SLACK_S, _DAY_S = 90, 86_400
_TIME_OF_DAY = re.compile(r"(\d\d?):(\d\d)(?::(\d\d))?[.,\d]*\s?([ap]m\b)?", re.IGNORECASE)
_TO_THE_SECOND = re.compile(r"\d:\d\d:(?!00)\d\d|\A\d{10}")
# A bare "Time:" may belong to an appointment, and a session's id tells two conversations apart.
_SAYS_IT_MOVES = re.compile(
    r"(?:current|today|\bnow\b|\bit is\b|\bit's\b|request|trace|nonce|cch)[^.\n]*\n?\W*\Z", re.IGNORECASE
)
_SENTENCE_END = re.compile(r"[.!?;] |\n(?=.*\w)", re.DOTALL)

# `declared`: its label or a user's pattern says that it moves. `stamp`: nobody would type it. `typed`: anyone might.
Sort = Literal["declared", "stamp", "typed"]


class Span(NamedTuple):
    text: int
    start: int
    end: int
    value: str
    sort: Sort
    labelled: bool
    # A hash of all that comes before it, spans aside. After a change there, holding it would save nothing.
    place: str
    # A hash of the words around it, by which it is known in the client's other conversations.
    name: int


class Prompt(NamedTuple):
    texts: Sequence[str]
    spans: list[Span]
    # A hash of everything but the spans.
    wording: int

    @property
    def values(self) -> dict[str, str]:
        return {span.place: span.value for span in self.spans}

    def with_values(self, values: dict[str, str]) -> list[str]:
        texts = list(self.texts)
        for span in reversed(self.spans):
            if (value := values[span.place]) != span.value:
                texts[span.text] = texts[span.text][: span.start] + value + texts[span.text][span.end :]
        return texts

    def quoted(self, span: Span) -> str:
        """The span on one line, with the words that lead up to it."""
        start = max(0, span.start - _QUOTED_BEFORE)
        lead = self.texts[span.text][start : span.start]
        *earlier, lead = _SENTENCE_END.split(lead)
        return " ".join(f"{lead.partition(' ')[2] if start and not earlier else lead}{span.value}".split())


@dataclass
class Before:
    """The conversation's last request. Values are by place."""

    wording: int
    # What the model was shown, and what the client sent.
    shown: dict[str, str]
    sent: dict[str, str]
    # The places that had changed in that request, too.
    moved: Sequence[str]
    seconds_ago: float


@dataclass
class Decision:
    shown: dict[str, str]
    moved: list[str] = field(default_factory=list)
    # The names of spans that have now been seen to move by themselves.
    learnt: list[int] = field(default_factory=list)


def read_prompt(texts: Sequence[str], patterns: Sequence[str]) -> Prompt:
    spans: list[Span] = []
    wording = 0
    for number, text in enumerate(texts):
        done = 0
        for start, end, sort, labelled in _candidates(text, patterns):
            if start < done or not 0 < end - start <= _LONGEST_SPAN or len(spans) == _MOST_SPANS:
                continue
            lead = text[done:start]
            wording, done = hash_of(wording, lead), end
            name = hash_of(lead[-_QUOTED_BEFORE:].rstrip().rpartition("\n")[2], sort)
            spans.append(Span(number, start, end, text[start:end], sort, labelled, str(wording), name))
        wording = hash_of(wording, text[done:], number)
    return Prompt(texts, spans, wording)


def _candidates(text: str, patterns: Sequence[str]) -> list[tuple[int, int, Sort, bool]]:
    """In order. Where they overlap, a user's pattern wins."""
    found: list[tuple[int, int, Sort, bool]] = []
    taken = bytearray(len(text))
    for pattern in map(compile_pattern, patterns):
        for match in pattern.finditer(text):
            start, end = match.span(1 if pattern.groups else 0)
            if 0 < end - start <= _LONGEST_SPAN:
                found.append((start, end, "declared", True))
                taken[start:end] = b"\1" * (end - start)
    for start, end, kind, labelled in stamps_in(text):
        if any(taken[start:end]):
            continue
        if labelled and _SAYS_IT_MOVES.search(text[max(0, start - _QUOTED_BEFORE) : start]):
            found.append((start, end, "declared", True))
        else:
            is_stamp = kind == "id" or _TO_THE_SECOND.search(text[start:end])
            found.append((start, end, "stamp" if is_stamp else "typed", labelled and kind == "clock"))
    return sorted(found)


def decide(prompt: Prompt, before: Before | None, is_learnt: Callable[[int], bool]) -> Decision:
    decision = Decision(prompt.values)
    if before is None:
        return decision
    is_edited, is_lost, held = prompt.wording != before.wording, False, 0
    for span in prompt.spans:
        if span.place not in before.shown:
            break
        last, first = before.sent[span.place], before.shown[span.place]
        moves = span.sort == "declared"
        if not moves and not is_edited:
            # With an edit, a date or an id may belong to the new text.
            is_proven = span.value != last and (
                _keeps_time(last, span.value, before.seconds_ago)
                or (span.sort == "stamp" and (span.labelled or span.place in before.moved))
            )
            decision.learnt += [span.name] if is_proven and span.sort == "stamp" else []
            moves = is_proven or span.value == last or (span.sort == "stamp" and is_learnt(span.name))
            decision.moved += [span.place] if span.value != last else []
        if span.value != first and not is_lost:
            if moves and held < MOST_HELD:
                decision.shown[span.place], held = first, held + 1
            else:
                is_lost = True  # the server rereads from here, so what follows may as well be up to date
    return decision


def _keeps_time(old: str, new: str, elapsed_s: float) -> bool:
    """Whether a time of day has moved on as far as real time has."""
    a, b = _time_of_day(old), _time_of_day(new)
    return a is not None and b is not None and a != b and abs((b - a) % _DAY_S - elapsed_s % _DAY_S) < _CLOCK_SLACK_S


def _time_of_day(text: str) -> int | None:
    if not (found := _TIME_OF_DAY.search(text)):
        return None
    hour, minute, second = (int(part or 0) for part in found.groups()[:3])
    if half := found[4]:
        hour = hour % 12 + 12 * (half.lower() == "pm")
    return hour * 3600 + minute * 60 + second
