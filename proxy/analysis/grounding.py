"""Decides, for each specific of an answer, whether the model had it in front of it."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import NamedTuple

from proxy.analysis.arithmetic import follows_from, shown_results
from proxy.analysis.claims import Claim
from proxy.analysis.language import is_foreign
from proxy.analysis.material import has_material, is_puzzle
from proxy.analysis.prose import Prose
from proxy.analysis.sources import Source, Sources
from proxy.analysis.specifics import Specific, find_specifics, scan
from proxy.analysis.stance import Stance, Stances
from proxy.records import Severity, SourceKind, Verdict

__all__ = ["Grounded", "Source", "ground"]

# A model counts up to this many things for itself: "three reviews", "two ways".
_SMALL_COUNT = 10
_SHORT_QUESTION = 1500
# Only the end of long thinking is searched for sums, which is where it concludes.
_THINKING_READ = 4000


class Grounded(NamedTuple):
    """`severity` is None where there is nothing to flag."""

    specific: Specific
    verdict: Verdict
    source: SourceKind | None
    severity: Severity | None


def ground(
    answers: Sequence[Prose],
    specifics: Sequence[Sequence[Specific]],
    sources: Sequence[Source],
    sure: Callable[[int, Specific], bool | None],
    thinking: Sequence[Prose] = (),
) -> list[list[Grounded]]:
    """One list for each answer. `sure` is given the answer's index, and returns None for what was not measured."""
    if not any(specifics):
        return [[] for _ in answers]
    claims = [[Claim.at(answer.text, s) for s in found] for answer, found in zip(answers, specifics, strict=True)]
    turn = _Turn(sources, thinking, [claim for of_answer in claims for claim in of_answer])
    grounded = []
    for index, answer in enumerate(answers):
        stances, backing = Stances(answer), turn.backing(answer, claims[index])
        grounded.append(
            [
                Grounded(claim.specific, "backed", source, None)
                if source
                else turn.unbacked(claim, stances.of(claim.specific), sure(index, claim.specific), answer)
                for claim, source in zip(claims[index], backing, strict=True)
            ]
        )
    return grounded


def _without_place(claim: Claim) -> Claim:
    """So that a figure which is repeated is looked up once."""
    return Claim(claim.specific._replace(start=0, end=0), claim.qualifier)


class _Turn:
    """Whatever only an unbacked specific needs is worked out on first use."""

    def __init__(self, sources: Sequence[Source], thinking: Sequence[Prose], claims: Sequence[Claim]) -> None:
        self._given, self._thinking = sources, thinking
        self._sources = Sources(sources)
        self._found = self._sources.backing(map(_without_place, claims))
        self._question = next((text for kind, text in reversed(sources) if kind == "user"), "")
        self._worked_out: set[Hashable] = set()

    def backing(self, answer: Prose, claims: Sequence[Claim]) -> list[SourceKind | None]:
        backing: list[SourceKind | None] = [self._found.get(_without_place(claim)) for claim in claims]
        if all(backing):
            return backing
        for result, operands in shown_results(answer.text, [claim.specific for claim in claims]):
            # A constant such as the 60 in "2 × 60 = 120" is part of the working.
            self._worked_out |= {result.key, *(each.key for each in operands if each.kind == "number")}
        foreign = self._foreign_sources or is_foreign(answer.text)
        known: list[Specific] = []
        for index, claim in enumerate(claims):
            specific = claim.specific
            if not backing[index] and self._is_worked_out(claim, known):
                self._worked_out.add(specific.key)
                backing[index] = "arithmetic"
            if not backing[index] and foreign and specific.kind not in ("link", "domain", "path", "version"):
                backing[index] = self._sources.with_the_digits_of(specific)
            if backing[index] and specific.value is not None:
                known.append(specific)
        return backing

    def _is_worked_out(self, claim: Claim, known: Sequence[Specific]) -> bool:
        specific = claim.specific
        if specific.value is None:
            return False
        return (
            any(key in self._worked_out for key in (specific.key, specific.value))
            or follows_from(claim, known)
            or follows_from(claim, self._asked)
            or any(key in self._thought_out for key in (specific.key, specific.value))
        )

    def unbacked(self, claim: Claim, stance: Stance, sure: bool | None, answer: Prose) -> Grounded:
        specific = claim.specific
        if stance == "hedged" or (claim.qualifier == "about" and not self._has_material):
            return Grounded(specific, "hedged", None, None)
        can_be_known = not specific.strong or specific.kind in ("measurement", "percentage")
        if can_be_known and sure is not False and not self._has_material:
            is_noted = specific.strong and stance == "stated"
            return Grounded(specific, "from_memory", None, "note" if is_noted else None)
        is_small = specific.kind == "number" and specific.step >= 1 and abs(specific.value or 0) <= _SMALL_COUNT
        if stance == "incidental" or (is_small and sure is not False):
            return Grounded(specific, "unsourced", None, None)
        # Another language may have given the number in words, or hedged it.
        is_unclear = (
            not specific.strong and sure is not False and _fits_in_a_word(specific) and self._is_foreign(answer)
        )
        is_working = specific.kind == "price" and sure is not False and self._is_money_puzzle
        return Grounded(
            specific, "unsourced", None, "note" if stance == "proposed" or is_unclear or is_working else "warning"
        )

    def _is_foreign(self, answer: Prose) -> bool:
        return self._foreign_sources or is_foreign(answer.text)

    @cached_property
    def _has_material(self) -> bool:
        return has_material(self._given)

    @cached_property
    def _foreign_sources(self) -> bool:
        return any(is_foreign(source.text) for source in self._given[-3:])

    @cached_property
    def _asked(self) -> list[Specific]:
        found = scan(self._question) if len(self._question) <= _SHORT_QUESTION and not self._has_material else []
        return [specific for specific in found if specific.value is not None]

    @cached_property
    def _is_money_puzzle(self) -> bool:
        return any(specific.kind == "price" for specific in self._asked) and is_puzzle(self._question)

    @cached_property
    def _thought_out(self) -> set[Hashable]:
        """A sum in the thinking counts only if it starts from something given, since no flag shows its figures."""
        sums: list[tuple[Specific, Sequence[Specific]]] = []
        for thought in self._thinking:
            if "=" in (end := Prose(thought.text[-_THINKING_READ:])).text:
                sums += shown_results(end.text, find_specifics(end))
        given = self._sources.backing(_without_place(Claim(each)) for _, operands in sums for each in operands)
        results: set[Hashable] = set()
        for result, operands in sums:
            is_known = [each.key in results or _without_place(Claim(each)) in given for each in operands]
            if any(is_known) and all(known or not each.strong for known, each in zip(is_known, operands, strict=True)):
                results.add(result.key)
        return results


def _fits_in_a_word(specific: Specific) -> bool:
    return specific.kind == "time" or (specific.kind == "number" and abs(specific.value or 0) <= 100)
