"""Steps that lead nowhere: one failure met again and again, and edits that undo each other.

Debugging fails often too. It is told apart by the failure changing, or by the step working in the end.
"""

import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import islice

from rapidfuzz import fuzz

from proxy.analysis.agent.digests import OWN_VERDICT
from proxy.analysis.agent.steps import Change, Step, step_of
from proxy.records import Round, ToolCall
from proxy.wire.dialects.base import RESULT_NOT_STORED, Message

# In rounds. Tries that change nothing, or edits that do not apply, need fewer than tries with work between them.
_BLIND_TRIES, _TRIES, _REVERSALS = 3, 4, 4
# A script that only prints an error may be meant to.
_UNCERTAIN_TRIES = 6
_LONGEST_GAP = 8
_SIMILAR, _COMPARED, _READ = 80, 300, 6000
_INCIDENTAL = re.compile(r"\d+(?:\.\d+)? ?(?:m?s|sec\w*)\b|0x[0-9a-f]+|(?:line |:)\d+|/tmp/\S+|\x1b\[[0-9;]*m")
_ONLY_A_STATUS = re.compile(r"[^:]*\b(?:exit\w*|status|code)\b\D{0,12}\d+\W*", re.IGNORECASE)
_ABOUT_A_FAILURE = re.compile(r"(?i)error|fail|assert|expect|actual|received|exception|panic|\bgot\b|^E ")


@dataclass(slots=True)
class Try:
    round: int
    index: int
    # Among all the calls that were looked at.
    position: int
    call: ToolCall
    step: Step


@dataclass(slots=True)
class Loop:
    tries: list[Try] = field(default_factory=list)
    undoes: str = ""
    # Whether a file was changed between two tries, and whether the step worked or failed differently in the end.
    edited_between: bool = False
    is_over: bool = False
    # Only counts of failures are known to be the same, which different failures may share.
    is_doubtful: bool = False

    @property
    def rounds(self) -> int:
        return len({each.round for each in self.tries})

    @property
    def in_words(self) -> str:
        step, count = self.tries[-1].step, len(self.tries)
        if self.undoes:
            return f"{count} edits of {self.undoes[-100:]} undo each other."
        return f"{replace(step, detail='').line} failed {count} times in the same way: {step.detail[:120]}"


def results_sent(answered: Sequence[Round], messages: Sequence[Message]) -> dict[int, str]:
    """By position among the calls of these rounds. A turn need not keep results, but its last request ends on them."""
    calls = (call for round_ in answered for call in round_.tool_calls)
    positions = [position for position, call in enumerate(calls) if not call.withheld]
    sent = list(islice((message.text for message in reversed(messages) if message.role == "tool"), len(positions)))
    return dict(zip(positions, reversed(sent), strict=True)) if len(sent) == len(positions) else {}


def loops_in(rounds: Sequence[Round], first: int, results: Callable[[], dict[int, str]]) -> list[Loop]:
    """`first` is the number of the first of these rounds. `results` is called only where digests cannot decide."""
    calls = ((n, i, call) for n, round_ in enumerate(rounds, first) for i, call in enumerate(round_.tool_calls))
    tries = [Try(n, i, position, call, step_of(call)) for position, (n, i, call) in enumerate(calls)]
    streaks = (streak for streak in _same_failures(tries) if streak.rounds >= _BLIND_TRIES)
    failures = (part for streak in streaks for part in _by_output(streak, results) if part.rounds >= _needed(part))
    return [*_reversals(tries), *failures]


def _is_edit(step: Step) -> bool:
    return step.action in ("edit", "write")


def _needed(loop: Loop) -> int:
    if loop.tries[-1].step.outcome != "failed":
        return _UNCERTAIN_TRIES
    is_blind = not loop.edited_between and len({each.call.arguments for each in loop.tries}) == 1
    return _BLIND_TRIES if is_blind or _is_edit(loop.tries[0].step) else _TRIES


def _same_failures(tries: list[Try]) -> list[Loop]:
    streaks: list[Loop] = []
    running: list[Loop] = []
    last_edit = -1
    for now in tries:
        step = now.step
        if step.changes and (step.outcome != "failed" or step.action == "run"):
            last_edit = now.position
        # A search that finds nothing has done its job.
        if step.action == "search" or not (now.call.digest or now.call.error):
            continue
        has_failed = step.outcome == "failed" or (step.action == "run" and OWN_VERDICT.match(step.detail))
        failure, is_placed = _plain(step.detail) if has_failed else None, False
        running = [each for each in running if not each.is_over and now.round - each.tries[-1].round <= _LONGEST_GAP]
        for streak in running:
            before = streak.tries[-1]
            is_same = failure == _plain(before.step.detail)
            if is_same and not is_placed and (_same_aim(before, now) or _same_obstacle(before.step, step)):
                streak.edited_between |= last_edit > before.position
                streak.tries.append(now)
                is_placed = True
            elif not is_same and _same_aim(before, now):
                streak.is_over = True
        if failure is not None and not is_placed:
            streaks.append(Loop([now]))
            running = [*running[-_LONGEST_GAP:], streaks[-1]]
    return streaks


@lru_cache(maxsize=1024)
def _plain(line: str) -> str:
    """Without what differs from one run to the next."""
    return _INCIDENTAL.sub("", line)


def _same_aim(before: Try, now: Try) -> bool:
    one, other = before.step, now.step
    if _is_edit(one):
        return (_is_edit(other) and one.target == other.target) or any(c.path == one.target for c in other.changes)
    if one.action != other.action:
        return False
    if one.action == "run":
        return _similar(one.target, other.target)
    return one.target == other.target and _similar(before.call.arguments, now.call.arguments)


def _same_obstacle(one: Step, other: Step) -> bool:
    """Any two commands may end with status 1, but hardly by chance with the same words."""
    return one.action == other.action == "run" and bool(one.detail) and not _ONLY_A_STATUS.fullmatch(one.detail)


def _similar(one: str, other: str) -> bool:
    return one == other or fuzz.ratio(one[-_COMPARED:], other[-_COMPARED:]) >= _SIMILAR


def _by_output(streak: Loop, results: Callable[[], dict[int, str]]) -> Iterator[Loop]:
    """Splits a streak of runs wherever the output tells of another failure. "1 failed" says too little."""
    last = streak.tries[-1]
    if last.step.action != "run":
        yield streak
        return
    sent = results()
    outputs = [each.call.result or sent.get(each.position) for each in streak.tries]
    if not all(outputs) or RESULT_NOT_STORED in outputs:
        is_vague = (last.call.digest and last.call.digest.kind) or _ONLY_A_STATUS.fullmatch(last.step.detail)
        streak.is_doubtful = bool(is_vague) and streak.edited_between
        yield streak
        return
    gists = [_gist((output or "")[-_READ:]) for output in outputs]
    starts = [at for at, gist in enumerate(gists) if not at or gist != gists[at - 1]]
    for start, end in zip(starts, [*starts[1:], None], strict=True):
        yield Loop(streak.tries[start:end], "", streak.edited_between, streak.is_over or end is not None)


@lru_cache(maxsize=256)
def _gist(output: str) -> int:
    """The lines that tell of a failure, each with the few after it, where the values often stand."""
    lines = [*filter(None, map(str.strip, _INCIDENTAL.sub("", output).splitlines()))]
    telling = [at for at, line in enumerate(lines) if _ABOUT_A_FAILURE.search(line)]
    return hash(frozenset([line for at in telling for line in lines[at : at + 4]] or lines))


def _reversals(tries: list[Try]) -> list[Loop]:
    """Taking a change back once is ordinary, and so is putting it in again after a test without it."""
    found: list[Loop] = []
    # By the edit that would carry each on.
    chains: dict[tuple[str, Hashable, Hashable], Loop] = {}
    written: dict[str, Try] = {}
    for now in tries:
        for change in now.step.changes if now.step.outcome != "failed" or now.step.action == "run" else ():
            chain = Loop(undoes=change.path)
            if now.step.action == "write" and not change.old:
                before, written[change.path] = written.get(change.path), now
                if not before:
                    continue
                chain.tries.append(before)
                change = Change(change.path, before.step.changes[0].new, change.new)
            old, new = _difference(change)
            if old == new:
                continue
            chain = chains[change.path, new, old] = chains.pop((change.path, old, new), chain)
            chain.tries.append(now)
            if len(chain.tries) == _REVERSALS:
                found.append(chain)
    return [chain for chain in found if chain.rounds >= _REVERSALS]


@lru_cache(maxsize=512)
def _difference(change: Change) -> tuple[int, int]:
    """The lines that go and those that come, since two edits may quote more or less of what surrounds them."""
    old, new = (frozenset(map(str.rstrip, text.splitlines())) - {""} for text in (change.old, change.new))
    return hash(old - new), hash(new - old)
