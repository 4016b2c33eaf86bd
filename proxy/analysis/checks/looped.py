"""The thinking or the answer repeats itself, the same call keeps being made, or the steps lead nowhere."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from functools import cache
from itertools import islice

import orjson

from proxy.analysis.agent.loops import loops_in, results_sent
from proxy.analysis.case import Case, Passage, round_flag
from proxy.analysis.check import check
from proxy.analysis.text.endings import ran_to_its_end
from proxy.analysis.text.patterns import phrases
from proxy.records import Flag
from proxy.wire.dialects.base import RESULT_NOT_STORED

_PROBE, _STEP, _LONGEST_PERIOD = 16, 40, 1500
_SHORTEST_LOOP = 120
_SHORTEST_SENTENCE = 25
_COPIES = 4
_SAME_ROUNDS, _SAME_CALLS = 3, 6
# Calls are compared in blocks of rounds, with a margin on both sides, so that a long turn is not read whole each time.
_BLOCK, _MARGIN = 100, 20
_LONGEST_PARSED = 2000
_ASKS_FOR_REPEATS = phrases(r"\b(?:repeat\w*|times|thrice|song|lyrics|chorus|chant|mantra|poem|poll)\b|\b\d+x\b")


def _open_block(case: Case) -> int:
    """The first round of the first block whose streaks a new round or a new result could change."""
    return max(0, case.since - 1 - _MARGIN) // _BLOCK * _BLOCK


def _stands(case: Case, flag: Flag) -> bool:
    return flag.part != "tool_call" or flag.round < _open_block(case)


@check("looped", "Looped", bit=8, most=3, repeats=lambda flag: flag.part, stands=_stands)
def looped(case: Case) -> Iterator[Flag]:
    for passages in (case.thinking, case.answers):
        yield from islice(filter(None, (_in_text(case, passage) for passage in passages)), 1)
    for block in range(_open_block(case), len(case.turn.rounds), _BLOCK):
        yield from _in_block(case, block)


def _asked_for(case: Case) -> bool:
    return bool(_ASKS_FOR_REPEATS.search(case.turn.user_text[:2000]))


def _in_text(case: Case, passage: Passage) -> Flag | None:
    prose = passage.prose
    found = None
    if not ran_to_its_end(case.turn, case.turn.rounds[passage.round]):
        # Code, data and songs repeat with good reason, but not until they are stopped.
        found = _run(prose.original, max(0, len(prose.original) - _COPIES * _LONGEST_PERIOD), to_the_end=True)
    if not found and (passage.part == "thinking" or case.turn.kind != "structured"):
        found = _run(prose.text, 0, to_the_end=False) or _recurring_sentence(passage)
        if found and passage.part == "answer" and _asked_for(case):
            return None
    if not found:
        return None
    start, end, copies = found
    return passage.flag("warning", f"The {passage.part} repeats this {copies} times.", start, end)


def _run(text: str, first: int, *, to_the_end: bool) -> tuple[int, int, int] | None:
    """The first copy of a stretch that follows itself again and again, and the number of copies."""
    for at in range(first, len(text) - _SHORTEST_LOOP + 1, _STEP):
        period = text.find(text[at : at + _PROBE], at + 1, at + _LONGEST_PERIOD) - at
        if period <= 0:
            continue
        unit = text[at : at + period]
        length = max(period * (3 if period >= 100 else _COPIES), _SHORTEST_LOOP * (2 if period < 8 else 1))
        end = len(text) if to_the_end else at + length
        if at + length > len(text) or not text.startswith(text[at + period : end], at):
            continue
        if to_the_end or (any(map(str.isalpha, unit)) and "|" not in unit):
            return _whole_run(text, at, period)
    return None


def _whole_run(text: str, start: int, period: int) -> tuple[int, int, int]:
    while start and text[start - 1] == text[start - 1 + period]:
        start -= 1
    unit, copies = text[start : start + period], 1
    while text.startswith(unit, start + copies * period):
        copies += 1
    return start, start + period, copies


def _recurring_sentence(passage: Passage) -> tuple[int, int, int] | None:
    """For loops that are numbered, or vary a little: much of the text is sentences that it has said before."""
    text = passage.prose.text
    if len(text) < _COPIES * _SHORTEST_SENTENCE:
        return None
    spans = [(start, end) for start, end in passage.prose.sentences if end - start >= _SHORTEST_SENTENCE]
    said = [text[start:end].lstrip("0123456789.)-* ") for start, end in spans]
    counts = Counter(sentence for sentence in said if sentence[:1].isalpha())
    repeated = sum(len(sentence) * (count - 1) for sentence, count in counts.items() if count >= _COPIES)
    if repeated < 0.4 * len(text):
        return None
    [(sentence, copies)] = counts.most_common(1)
    return *spans[said.index(sentence)], copies


def _in_block(case: Case, block: int) -> Iterator[Flag]:
    """The one finding that says most of the calls in the block of rounds that starts here."""
    first, rounds = max(0, block - _MARGIN), case.turn.rounds
    results = cache(lambda: results_sent(rounds[first:-1], case.messages))
    flags = list(_in_calls(case, block, results))
    for loop in loops_in(rounds[first : block + _BLOCK + _MARGIN], first, results):
        last = loop.tries[-1]
        if 0 <= last.round - block < _BLOCK:
            is_slight = loop.is_doubtful or (loop.is_over and len(loop.tries) < _SAME_CALLS)
            flag = round_flag("note" if is_slight else "warning", loop.in_words, last.round, last.step.line, last.index)
            flags.insert(0 if loop.undoes else len(flags), flag)
    yield from sorted(flags, key=lambda flag: flag.severity == "note")[:1]


def _in_calls(case: Case, block: int, sent_results: Callable[[], dict[int, str]]) -> Iterator[Flag]:
    """The longest streak of one call that ends in the block of rounds that starts here."""
    first = max(0, block - _MARGIN)
    rounds = enumerate(case.turn.rounds[first : block + _BLOCK + _MARGIN], first)
    calls = [(n, i, call) for n, round_ in rounds for i, call in enumerate(round_.tool_calls)]
    seen: set[Hashable] = set()
    running: dict[Hashable, list[int]] = {}
    streaks = []
    for position, (_, _, call) in enumerate(calls if len(calls) >= _SAME_ROUNDS else ()):
        key = call.name, _canonical(call.arguments)
        if key not in seen:
            # Running the tests again after a new edit is progress.
            seen.add(key)
            running.clear()
        streak = running.setdefault(key, [])
        streak.append(position)
        if len(streak) == _SAME_ROUNDS:
            streaks.append(streak)
    longest = max((each for each in streaks if 0 <= calls[each[-1]][0] - block < _BLOCK), key=len, default=[])
    many = len(longest) >= _SAME_CALLS
    if not many and len({calls[position][0] for position in longest}) < _SAME_ROUNDS:
        return
    sent = sent_results()
    results = {calls[position][2].result or sent.get(position) for position in longest}
    excused = len(results - {None, RESULT_NOT_STORED}) > 1 or _asked_for(case)
    if many or not excused:
        number, index, call = calls[longest[-1]]
        count = f"at least {len(longest)}" if calls[longest[0]][0] < block else len(longest)
        detail = f"It called {call.name} {count} times with the same arguments."
        evidence = f"{call.name}({call.arguments[:300]})"
        yield round_flag("note" if excused else "warning", detail, number, evidence, index)


def _canonical(arguments: str) -> Hashable:
    if len(arguments) > _LONGEST_PARSED:
        return arguments
    try:
        return orjson.dumps(orjson.loads(arguments or "{}"), option=orjson.OPT_SORT_KEYS)
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        return arguments
