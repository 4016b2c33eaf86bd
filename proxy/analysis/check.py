"""What a check declares, and how its flags for new rounds join those that it gave before."""

import sys
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal

from proxy.analysis.case import Case
from proxy.records import Flag

# Without the request or the sources, a check's earlier flags stay. Without the whole reply, or while the turn waits for
# a tool, it has none. A check that needs the end is given every round.
Need = Literal["request", "sources", "whole_reply", "end"]
Find = Callable[[Case], Iterable[Flag]]
EVERY_ROUND = sys.maxsize


@dataclass(frozen=True)
class Check:
    find: Find
    code: str
    label: str
    # Its place in the database's `flags` columns. A released bit never changes, and is never used again.
    bit: int
    needs: Collection[Need] = ()
    # The most flags of each severity in a turn, and what makes one a repeat of another.
    most: int = 1
    repeats: Callable[[Flag], Hashable] = lambda flag: flag.detail
    # How many earlier rounds it judges afresh, because a new round may change what it found there.
    rereads: int = 0
    # Whether a flag from before those rounds is still true.
    stands: Callable[[Case, Flag], bool] = lambda _case, _flag: True
    enabled: Callable[[Case], bool] = lambda _case: True
    # Whether `review.disabled` can switch it off.
    optional: bool = True

    def __call__(self, case: Case) -> list[Flag]:
        """All of its flags for the turn so far."""
        turn = case.turn
        earlier = [flag for flag in turn.flags if flag.code == self.code]
        if (self.optional and self.code in case.config.review.disabled) or not self.enabled(case):
            return []
        if not case.missing.isdisjoint(self.needs):
            return earlier
        if ("whole_reply" in self.needs and turn.shortened) or (
            "end" in self.needs and turn.status == "awaiting_tools"
        ):
            return []
        rereads = EVERY_ROUND if "end" in self.needs else self.rereads
        case = case.back(rereads)
        flags = [flag for flag in earlier if flag.round < case.since and self.stands(case, flag)]
        flags += self.find(case)
        if rereads != EVERY_ROUND:
            flags.sort(key=lambda flag: flag.round)
        return [replace(flag, code=self.code, label=self.label) for flag in self._first_few(flags)]

    def _first_few(self, flags: list[Flag]) -> Iterable[Flag]:
        counts, seen = Counter[str](), set()
        for flag in flags:
            if counts[flag.severity] < self.most and (key := (flag.severity, self.repeats(flag))) not in seen:
                counts[flag.severity] += 1
                seen.add(key)
                yield flag


def check(code: str, label: str, *, bit: int, **options: Any) -> Callable[[Find], Check]:
    """Makes a check of a function that yields flags. The options are the other fields of `Check`."""
    return lambda find: Check(find, code, label, bit, **options)
