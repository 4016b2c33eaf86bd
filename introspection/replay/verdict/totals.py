"""Running totals over a replay's pairs, which take the same memory however many there are."""

import heapq
from collections import defaultdict
from collections.abc import Iterable
from pathlib import PureWindowsPath

from introspection.replay import pairs, result
from introspection.replay.result import Agreement, TimeMark
from introspection.replay.verdict.measures import SPOILED_BY, answer_values, has_same_evidence, time_marks, time_values
from introspection.replay.verdict.paired import Paired
from introspection.replay.verdict.steps import distance, step_relation
from proxy.analysis.agreement.compare import Relation
from proxy.records import Turn

_MOST_DIFFERENT = 10
_PROMPT_LENGTH = 200
_MOST_NAMES = 3


class Figures:
    """B against one baseline."""

    def __init__(self) -> None:
        self.measures = defaultdict[str, Paired](Paired)
        # The times again, with the pairs that are unfair to compare, and what made them so.
        self.all_times = defaultdict[str, Paired](Paired)
        self.marks = set[TimeMark]()
        self.retimed = set[str]()
        self.uneven_evidence = 0

    @property
    def turns(self) -> int:
        return self.measures["cut_off"].turns

    def add(self, a: Turn, b: Turn, again: Turn | None, *, whole: bool) -> None:
        for name, *values in answer_values(a, b, whole=whole):
            self.measures[name].add(*values)
        self.uneven_evidence += not b.rounds[0].error and not has_same_evidence(a, b)
        for name, *values in time_values(a, b):
            self.all_times[name].add(*values)
        self.marks.update(time_marks(a, b))
        fair = _fair_times(a, b)
        retimed = _fair_times(again, b) if again else {}
        self.retimed |= retimed.keys() - fair.keys()
        for name, times in (retimed | fair).items():
            self.measures[name].add(*times)

    def end_turn(self) -> None:
        for each in (*self.measures.values(), *self.all_times.values()):
            each.end_turn()


class Totals:
    """Each pair comes with A's own replay of that round, if there is one."""

    def __init__(self, each: Iterable[tuple[pairs.Pair, Turn | None]], *, keep_pairs: bool = False) -> None:
        self.against_record, self.against_replay = Figures(), Figures()
        self.agreement, self.reference = Agreement(), Agreement()
        self.pairs: list[result.Pair] = []
        self.most_different: list[result.Pair] = []
        self.a_names: list[str] = []
        self.b_names: list[str] = []
        self.failed = self.loop_rounds = 0
        self.is_other_model = self.has_uncalibrated_risk = False
        turn_id = None
        for pair, again in each:
            if turn_id != (turn_id := pair.a.id):
                self._end_turn()
            line = self._add(pair, again)
            if keep_pairs:
                self.pairs.append(line)
        self._end_turn()

    def _end_turn(self) -> None:
        self.against_record.end_turn()
        self.against_replay.end_turn()

    def _add(self, pair: pairs.Pair, again: Turn | None) -> result.Pair:
        a, b, whole = pair.a, pair.b, pair.rounds == 1
        first, second = a.rounds[0], b.rounds[0]
        relation = step_relation(a.user_text, first, second)
        self.against_record.add(a, b, again, whole=whole)
        if again:
            self.against_replay.add(again, b, None, whole=whole)
        _count(self.agreement, relation)
        if a.rating == "good":
            _count(self.reference, relation)
            # A agrees with itself by definition, so only its own replay shows how often it would depart.
            if again and not second.error:
                own = step_relation(a.user_text, first, again.rounds[0])
                for figures in (self.against_record, self.against_replay):
                    figures.measures["reference"].add(own == "different", relation == "different")
        self.failed += bool(second.error)
        self.loop_rounds += not whole
        self.is_other_model |= not second.error and not is_same_model(a, b)
        self.has_uncalibrated_risk |= any(turn.risk_signals and not turn.risk_signals.calibrated for turn in (a, b))
        for names, turn, other in ((self.a_names, a, b), (self.b_names, b, a)):
            if (name := _name(turn, other)) and name not in names and len(names) < _MOST_NAMES:
                names.append(name)
        line = result.Pair(
            a.id,
            b.id,
            pair.round,
            relation,
            pair.position,
            a.user_text[:_PROMPT_LENGTH],
            first.outcome,
            second.outcome,
            distance(first, second, relation),
            a.rating == "good",
            time_marks(a, b),
        )
        if relation != "same":
            self.most_different = heapq.nlargest(_MOST_DIFFERENT, [*self.most_different, line], key=_worth_a_look)
        return line


def is_same_model(a: Turn, b: Turn) -> bool:
    """llama-server answers to any name, whichever file it has loaded."""
    return a.model_file == b.model_file if a.model_file and b.model_file else a.model == b.model


def _name(turn: Turn, other: Turn) -> str:
    by_file = turn.model == other.model and not is_same_model(turn, other)
    return PureWindowsPath(turn.model_file or "").name if by_file else turn.model


def _fair_times(a: Turn, b: Turn) -> dict[str, tuple[float, float]]:
    marks = time_marks(a, b)
    return {name: (ours, theirs) for name, ours, theirs in time_values(a, b) if SPOILED_BY[name].isdisjoint(marks)}


def _count(agreement: Agreement, relation: Relation) -> None:
    setattr(agreement, relation, getattr(agreement, relation) + 1)


def _worth_a_look(pair: result.Pair) -> tuple[bool, float]:
    return pair.is_reference and pair.verdict == "different", pair.distance
