"""The thinking or the answer repeats itself, the same call keeps being made, or the steps lead nowhere."""

from collections.abc import Callable, Hashable, Iterator
from functools import cache
from itertools import islice

import orjson

from proxy.analysis.agent.loops import loops_in, results_sent
from proxy.analysis.case import Case, Passage, round_flag
from proxy.analysis.check import check
from proxy.analysis.text.endings import ran_to_its_end
from proxy.analysis.text.loops import LoopFinder, asks_for_repeats, stuck_at_end
from proxy.records import Flag
from proxy.wire.dialects.base import RESULT_NOT_STORED

_SAME_ROUNDS, _SAME_CALLS = 3, 6
# Calls are compared in blocks of rounds, with a margin on both sides, so that a long turn is not read whole each time.
_BLOCK, _MARGIN = 100, 20
_LONGEST_PARSED = 2000
# Enough for four laps of a long loop.
_TAIL = 12_000


def _open_block(case: Case) -> int:
    """The first round of the first block whose streaks a new round or a new result could change."""
    return max(0, case.since - 1 - _MARGIN) // _BLOCK * _BLOCK


def _stands(case: Case, flag: Flag) -> bool:
    return flag.part != "tool_call" or flag.round < _open_block(case)


@check("looped", "Looped", bit=8, most=3, repeats=lambda flag: flag.part, stands=_stands)
def looped(case: Case) -> Iterator[Flag]:
    for passages in (case.thinking, case.answers):
        yield from islice(filter(None, (loop_in(case, passage) for passage in passages)), 1)
    for block in range(_open_block(case), len(case.turn.rounds), _BLOCK):
        yield from _in_block(case, block)


def loop_in(case: Case, passage: Passage) -> Flag | None:
    text, found, skipped = passage.prose.original, None, 0
    if passage.part == "thinking" or not (case.turn.kind == "structured" or asks_for_repeats(case.turn.user_text)):
        found = LoopFinder(passage.part).feed(text + "\n")
    if not found and not ran_to_its_end(case.turn, case.turn.rounds[passage.round]):
        # Code, data and songs repeat with good reason, but not until they are stopped.
        skipped = max(0, len(text) - _TAIL)
        found = stuck_at_end(text[skipped:])
    if not found:
        return None
    detail = f"The {passage.part} repeats this {max(found.copies, text.count(found.text))} times."
    return passage.flag("warning", detail, skipped + found.start, skipped + found.end)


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
    excused = len(results - {None, RESULT_NOT_STORED}) > 1 or asks_for_repeats(case.turn.user_text)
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
