"""Decides, for each specific of an answer, whether the model had it in front of it."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from itertools import compress
from typing import NamedTuple

from proxy.analysis.extract.specifics import Specific, find_specifics, scan
from proxy.analysis.grounding.arithmetic import follows_from, shown_results
from proxy.analysis.grounding.has_sources import has_material, is_puzzle
from proxy.analysis.grounding.opening_hours import on_the_wrong_day
from proxy.analysis.grounding.sentence_mood import Stances
from proxy.analysis.grounding.sources import BY_SPELLING, Sources
from proxy.analysis.grounding.tolerance import Claim
from proxy.analysis.text.language import is_english
from proxy.analysis.text.sentences import Prose
from proxy.records import Severity, SourceKind, Verdict

# A model counts up to this many things for itself: "three reviews", "two ways".
_SMALL_COUNT = 10
_MOMENTS = ("year", "time")
_RECENT = 5
_SHORT_QUESTION = 1500
# Only the end of long thinking is searched for sums, which is where it concludes.
_THINKING_READ = 4000


class Grounded(NamedTuple):
    """`severity` is None where there is nothing to flag. A value is flagged once, however often it is repeated."""

    specific: Specific
    verdict: Verdict
    source: SourceKind | None
    severity: Severity | None


def ground(
    answer: Prose,
    claims: Sequence[Claim],
    sources: Sources,
    sure: Callable[[Specific], bool | None],
    thinking: Sequence[Prose] = (),
    earlier_results: Iterable[str] = (),
) -> list[Grounded]:
    """`sure` returns None for what was not measured. `earlier_results` are what earlier rounds worked out."""
    reading = _Reading(answer, thinking, sources)
    flagged: set[tuple[Hashable, Severity | None]] = set()
    grounded = []
    for claim, source in zip(claims, reading.backing(claims, earlier_results), strict=True):
        specific = claim.specific
        if source:
            grounded.append(Grounded(specific, "backed", source, None))
            continue
        verdict, severity = reading.unbacked(claim, unsure=sure(specific) is False)
        grounded.append(Grounded(specific, verdict, None, None if (specific.key, severity) in flagged else severity))
        flagged.add((specific.key, severity))
    return grounded


class _Reading:
    """One answer against its sources. Whatever only an unbacked specific needs is worked out on first use."""

    def __init__(self, answer: Prose, thinking: Sequence[Prose], sources: Sources) -> None:
        self._answer, self._thinking, self._sources, self._given = answer, thinking, sources, sources.given
        self._stances = Stances(answer)
        self._worked_out: set[Hashable] = set()

    def backing(self, claims: Sequence[Claim], earlier_results: Iterable[str]) -> list[SourceKind | None]:
        answer = self._answer
        misplaced = set(on_the_wrong_day(answer, claims, self._given))
        found = zip(claims, self._sources.origins(claims), strict=True)
        backing: list[SourceKind | None] = [None if claim in misplaced else origin for claim, origin in found]
        if all(backing):
            return backing
        for result, operands in shown_results(answer.text, [claim.specific for claim in claims]):
            # A constant such as the 60 in "2 × 60 = 120" is part of the working.
            self._worked_out |= {result.key, *(each.key for each in operands if each.kind == "number")}
        results = set(earlier_results)
        known: list[Specific] = []
        for index, claim in enumerate(claims):
            specific = claim.specific
            if not backing[index] and (specific.text in results or self._is_worked_out(claim, known)):
                self._worked_out.add(specific.key)
                backing[index] = "arithmetic"
            if not backing[index] and specific.kind not in BY_SPELLING and self._is_foreign:
                backing[index] = self._sources.with_the_digits_of(specific, answer.text)
            if backing[index] and specific.value is not None:
                known.append(specific)
        return backing

    def unbacked(self, claim: Claim, unsure: bool) -> tuple[Verdict, Severity | None]:
        specific, stance = claim.specific, self._stances.of(claim.specific)
        if stance == "hedged" or (claim.qualifier == "about" and not self._has_material):
            return "hedged", None
        can_be_known = not specific.strong or specific.kind in ("measurement", "percentage")
        if can_be_known and not unsure and not self._has_material and not self._has_rival(specific):
            return "from_memory", "note" if specific.strong and stance == "stated" else None
        whole = abs(specific.value or 0) if specific.kind == "number" and specific.step >= 1 else None
        if stance == "incidental" or (whole is not None and whole <= _SMALL_COUNT and not unsure):
            return "unsourced", None
        # The source may have given it in the number words of another language.
        may_be_in_words = (specific.kind == "time" or (whole is not None and whole <= 100)) and self._is_foreign
        is_working = specific.kind == "price" and self._is_money_puzzle
        is_doubtful = stance == "proposed" or (not unsure and (may_be_in_words or is_working))
        return "unsourced", "note" if is_doubtful else "warning"

    def _has_rival(self, specific: Specific) -> bool:
        """Whether it looks like a given figure, changed: 16 GB for 16 cores, or 5% where the prompt says 15%."""
        if (unit := specific.unit) is None:
            return False
        same_number = (given.value == specific.value for given in (*self._briefed, *self._asked))
        same_kind = (given.unit and given.unit.dimension == unit.dimension for given in self._briefed)
        return any(same_kind) or (any(same_number) and (specific.value or 0) > _SMALL_COUNT)

    @cached_property
    def _briefed(self) -> list[Specific]:
        return scan("\n".join(text[:_SHORT_QUESTION] for kind, text in self._given[:2] if kind == "system"))

    def _is_worked_out(self, claim: Claim, known: Sequence[Specific]) -> bool:
        specific = claim.specific
        if specific.value is None:
            return False
        if self._has_material and specific.kind not in _MOMENTS and not self._stances.is_result(specific):
            # Among the figures of a document some pair adds up to anything, so the wording must announce a result.
            known = [each for each in known[-_RECENT:] if each.kind in _MOMENTS]
        return (
            not self._worked_out.isdisjoint((specific.key, specific.value))
            or follows_from(claim, known)
            or follows_from(claim, self._asked)
            or not self._thought_out.isdisjoint((specific.key, specific.value))
        )

    @cached_property
    def _has_material(self) -> bool:
        return has_material(self._given)

    @cached_property
    def _is_foreign(self) -> bool:
        texts = [self._answer.text, *(source.text for source in self._given[-_RECENT:])]
        return not all(map(is_english, texts))

    @cached_property
    def _question(self) -> str:
        return next((text for kind, text in reversed(self._given) if kind == "user"), "")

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
        used = [each for _, operands in sums for each in operands]
        given = set(compress(used, self._sources.origins([Claim(each) for each in used])))
        results: set[Hashable] = set()
        for result, operands in sums:
            unknown = [e for e in operands if e.key not in results and e not in given]
            if len(unknown) < len(operands) and not any(each.strong for each in unknown):
                results.add(result.key)
        return results
