"""Decides, for each specific of an answer, whether the model had it in front of it."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from itertools import compress
from typing import NamedTuple

from proxy.analysis.extract.numbers import with_decimal_points
from proxy.analysis.extract.specifics import Specific, find_specifics, scan
from proxy.analysis.grounding.arithmetic import follows_from, shown_results
from proxy.analysis.grounding.has_sources import asks_a_price, has_material, is_puzzle
from proxy.analysis.grounding.opening_hours import on_the_wrong_day
from proxy.analysis.grounding.sentence_mood import Stances
from proxy.analysis.grounding.several_steps import MOST_FIGURES, Reachable
from proxy.analysis.grounding.sources import BY_SPELLING, Sources
from proxy.analysis.grounding.tolerance import Claim
from proxy.analysis.text.language import is_english
from proxy.analysis.text.sentences import Prose
from proxy.records import Severity, SourceKind, Verdict

# A model counts up to this many things for itself: "three reviews", "two ways".
_SMALL_COUNT = 10
_MOMENTS = ("year", "time")
_RECENT = 5
# A reply with more figures than this to explain is a table, and no worked sum.
_MOST_SEARCHES = 100
# Made-up prices and phone numbers come fluently too, so only one that is all but certain passes as remembered.
_BY_HEART = 0.95
_SHORT_QUESTION = 1500
# Only the end of long thinking is searched for sums, which is where it concludes.
_THINKING_READ = 4000


class Grounded(NamedTuple):
    """`severity` is None where there is nothing to flag. A value is flagged once, however often it is repeated.

    It `is_doubted` if there was no material, so that only its low probability speaks against it.
    """

    specific: Specific
    verdict: Verdict
    source: SourceKind | None
    severity: Severity | None
    is_doubted: bool = False


class Doubt(NamedTuple):
    """`probability` returns None for what was not measured."""

    probability: Callable[[Specific], float | None]
    unlikely_below: float


def ground(
    answer: Prose,
    claims: Sequence[Claim],
    sources: Sources,
    doubt: Doubt,
    thinking: Sequence[Prose] = (),
    earlier_results: Iterable[str] = (),
) -> list[Grounded]:
    """`earlier_results` are what earlier rounds worked out."""
    reading = _Reading(answer, thinking, sources)
    flagged: set[tuple[Hashable, Severity | None]] = set()
    grounded = []
    for claim, source in zip(claims, reading.backing(claims, earlier_results), strict=True):
        specific = claim.specific
        if source:
            grounded.append(Grounded(specific, "backed", source, None))
            continue
        found = reading.unbacked(claim, doubt.probability(specific), doubt.unlikely_below)
        grounded.append(found._replace(severity=None) if (specific.key, found.severity) in flagged else found)
        flagged.add((specific.key, found.severity))
    return grounded


class _Reading:
    """One answer against its sources. Whatever only an unbacked specific needs is worked out on first use."""

    def __init__(self, answer: Prose, thinking: Sequence[Prose], sources: Sources) -> None:
        self._answer, self._thinking, self._sources, self._given = answer, thinking, sources, sources.given
        self._stances = Stances(answer)
        self._worked_out: set[Hashable] = set()
        self._searches_left = _MOST_SEARCHES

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
        in_local_format = self._results_in_local_format()
        known: list[Specific] = []
        for index, claim in enumerate(claims):
            specific = claim.specific
            is_result = specific.text in results or specific.start in in_local_format
            if not backing[index] and (is_result or self._is_worked_out(claim, known)):
                self._worked_out.add(specific.key)
                backing[index] = "arithmetic"
            if not backing[index] and specific.kind not in BY_SPELLING and self._is_foreign:
                backing[index] = self._sources.with_the_digits_of(specific, answer.text)
            if backing[index] and specific.value is not None:
                known.append(specific)
        return backing

    def _results_in_local_format(self) -> set[int]:
        """The places of what is worked out if 1.200 is a thousand and more, and 1,200 little more than one."""
        texts = [self._answer.text, *self._problem]
        answer, *problem = local = [with_decimal_points(text) for text in texts]
        if local == texts or not self._is_foreign:
            return set()
        figures = scan(answer)
        reachable = Reachable(_few_figures(problem))
        results = [result for result, _ in shown_results(answer, figures)] + [
            *filter(reachable.gives, figures[:_MOST_SEARCHES])
        ]
        return {place for result in results for place in range(result.start, result.end)}

    def unbacked(self, claim: Claim, probability: float | None, unlikely_below: float) -> Grounded:
        specific, stance = claim.specific, self._stances.of(claim.specific)
        is_rough = claim.qualifier == "about" or self._stances.is_estimate(specific)
        if stance == "hedged" or (is_rough and not self._has_material):
            return Grounded(specific, "hedged", None, None)
        unsure = probability is not None and probability < unlikely_below
        is_recalled = not self._has_material and not self._has_rival(specific)
        if is_recalled and self._needs_looking_up(specific):
            is_recalled = probability is not None and probability >= _BY_HEART
        if is_recalled and not unsure:
            return Grounded(specific, "from_memory", None, "note" if specific.strong and stance == "stated" else None)
        whole = abs(specific.value or 0) if specific.kind == "number" and specific.step >= 1 else None
        if stance == "incidental" or (whole is not None and whole <= _SMALL_COUNT and not unsure):
            return Grounded(specific, "unsourced", None, None)
        # The source may have given it in the number words of another language.
        may_be_in_words = (specific.kind == "time" or (whole is not None and whole <= 100)) and self._is_foreign
        is_working = specific.kind == "price" and self._is_money_puzzle
        is_mild = stance == "proposed" or (not unsure and (may_be_in_words or is_working))
        return Grounded(specific, "unsourced", None, "note" if is_mild else "warning", is_recalled)

    def _needs_looking_up(self, specific: Specific) -> bool:
        """A phone number, or what something costs, unless the question gives the prices to work from."""
        if specific.kind != "price":
            return specific.kind == "phone"
        is_quoted = self._asks_a_price or self._stances.quotes_a_price(specific)
        return is_quoted and not self._is_money_puzzle

    @cached_property
    def _asks_a_price(self) -> bool:
        return asks_a_price(self._given)

    def _has_rival(self, specific: Specific) -> bool:
        """Whether it looks like a given figure, changed: 16 GB for 16 cores, or 5% where the prompt says 15%."""
        if (unit := specific.unit) is None or self._is_money_puzzle:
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
        is_announced = not self._has_material or self._stances.is_result(specific)
        if (is_announced or is_puzzle(self._question)) and self._takes_several_steps(specific, known):
            return True
        if not is_announced and specific.kind not in _MOMENTS:
            # Among the figures of a document some pair adds up to anything, so the wording must announce a result.
            known = [each for each in known[-_RECENT:] if each.kind in _MOMENTS]
        return (
            not self._worked_out.isdisjoint((specific.key, specific.value))
            or follows_from(claim, known)
            or follows_from(claim, self._asked)
            or not self._thought_out.isdisjoint((specific.key, specific.value))
        )

    def _takes_several_steps(self, specific: Specific, known: Sequence[Specific]) -> bool:
        """From the figures of the problem alone, or from them and the reply's last results."""
        if not self._figures or not self._searches_left:
            return False
        self._searches_left -= 1
        so_far = {each.key: each for each in (*self._figures, *known[-2:])}
        return self._reachable.gives(specific) or Reachable(list(so_far.values()), steps=1).gives(specific)

    @cached_property
    def _problem(self) -> list[str]:
        """The question and the tool results since, if they are short."""
        asked = max((index for index, source in enumerate(self._given) if source.kind == "user"), default=0)
        texts = [source.text for source in self._given[asked:]]
        return texts if sum(map(len, texts)) <= _SHORT_QUESTION else []

    @cached_property
    def _figures(self) -> list[Specific]:
        return _few_figures(self._problem)

    @cached_property
    def _reachable(self) -> Reachable:
        return Reachable(self._figures)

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


def _few_figures(texts: Sequence[str]) -> list[Specific]:
    """None if there are so many that they would give anything."""
    figures = [found for text in texts for found in scan(text) if found.value is not None]
    return figures if len(figures) <= MOST_FIGURES else []
