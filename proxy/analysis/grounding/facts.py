"""The specifics and names of a turn's answer: whether each had a source, and how sure the model was of it."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import groupby

from proxy.analysis.case import Case, Passage
from proxy.analysis.extract.names import FUNCTION_WORDS, find_names
from proxy.analysis.extract.specifics import Specific, find_specifics
from proxy.analysis.grounding.first_mention import WORD, Mentions
from proxy.analysis.grounding.sources import Source, Sources
from proxy.analysis.grounding.tolerance import Claim
from proxy.analysis.grounding.verdicts import Doubt, ground
from proxy.analysis.text.regex import Regex
from proxy.records import Fact, Flag, Spot

# A model may state a detail and then look it up, so what this many later rounds are given can back it too.
LATER_ROUNDS = 2
_HOSTED_TOOL = Regex(r"(?:web|file|x)_search(?:_preview)?|web_fetch|code_(?:interpreter|execution)|mcp")


class Facts:
    """Those of the new rounds are found here, and follow the ones that the turn has from before."""

    def __init__(self, case: Case) -> None:
        self._case, self._mentions = case, case.once(Mentions)
        self.specifics, self.names = (
            facts[: bisect_left(facts, case.since, key=lambda fact: fact.round)]
            for facts in (case.turn.specifics, case.turn.names)
        )
        self._flags: list[Flag] = []
        # The round and place of each specific whose flag rests on nothing but its low probability.
        self.doubted: set[tuple[int | None, int | None]] = set()
        self._claims = {
            number: [Claim.at(prose.text, specific) for specific in find_specifics(prose)]
            for number, _, prose in case.answers
        }
        seen = _messages_seen(case)
        for count, answers in groupby(case.answers, key=lambda answer: seen[answer.round]):
            self._read(list(answers), count)

    def ungrounded(self) -> Iterator[Flag]:
        return iter(self._flags)

    def _read(self, answers: Sequence[Passage], messages: int) -> None:
        """Answers with the same sources are looked up together, so that the sources are read once."""
        case = self._case
        if claims := [claim for answer in answers for claim in self._claims[answer.round]]:
            sources = Sources([Source(m.role, m.text) for m in case.messages[:messages] if m.role != "assistant"])
            sources.origins(claims)
            for answer in answers:
                self._add_specifics(answer, sources)
        names = [name for answer in answers for name in self._names_in(answer)]
        self.names += names
        if names and self._mentions.measured:
            words = {word.lower() for name in names for word in WORD.findall(name.text)} - FUNCTION_WORDS
            new = words - self._mentions.in_prompt(words, messages)
            for name in names:
                for word in WORD.finditer(name.text):
                    here = Spot(name.round, "answer", name.start + word.start(), name.start + word.end())
                    if word[0].lower() in new:
                        self._score(name, self._mentions.of_word(word[0], here))

    def _add_specifics(self, answer: Passage, sources: Sources) -> None:
        case, number = self._case, answer.round
        thinking = [each.prose for each in case.passages(number - LATER_ROUNDS, number) if each.part == "thinking"]
        results = (fact.text for fact in self.specifics if fact.source == "arithmetic")
        with_verdicts = case.config.grounding.enabled and "sources" not in case.missing
        # What a server's own search found never passes through us, so we cannot say that a detail had no source.
        unseen = any(not tool.schema and _HOSTED_TOOL.fullmatch(tool.name) for tool in case.tools)
        # Nor does a history that it keeps.
        unseen |= bool(case.turn.rounds[number].settings.get("previous_response_id"))
        doubt = Doubt(partial(self._probability, number), case.config.review.unlikely_below)
        grounded = ground(answer.prose, self._claims[number], sources, doubt, thinking, results)
        for specific, verdict, source, severity, is_doubted in grounded:
            if is_doubted:
                self.doubted.add((number, specific.start))
            fact = Fact(specific.text, specific.kind, number, specific.start, specific.end)
            if with_verdicts:
                fact.verdict, fact.source = verdict, source
            if source in (None, "arithmetic"):
                self._score(fact, self._first(number, specific))
            self.specifics.append(fact)
            if severity:
                detail = f"{specific.text} (from memory)" if verdict == "from_memory" else specific.text
                self._flags.append(answer.flag("note" if unseen else severity, detail, specific.start, specific.end))

    def _names_in(self, answer: Passage) -> list[Fact]:
        number, _, prose = answer
        taken = {at for claim in self._claims[number] for at in range(claim.specific.start, claim.specific.end)}
        spans = [(start, end) for start, end in find_names(prose) if start not in taken]
        return [Fact(prose.original[start:end], "name", number, start, end) for start, end in spans]

    def _score(self, fact: Fact, first: Spot | None) -> None:
        p = self._mentions.probability(first) if first else None
        if p is not None and (fact.probability is None or p < fact.probability):
            fact.probability, fact.first = round(p, 4), first

    def _first(self, number: int, specific: Specific) -> Spot | None:
        if not self._mentions.measured or (number, specific) in self._said_before:
            return None
        return self._mentions.of_specific(specific, Spot(number, "answer", specific.start, specific.end))

    def _probability(self, number: int, specific: Specific) -> float | None:
        first = self._first(number, specific)
        return self._mentions.probability(first) if first else None

    @cached_property
    def _said_before(self) -> set[tuple[int, Specific]]:
        """An earlier reply is no source, but what is copied from it says nothing of how sure the model is."""
        if not (replies := [Source("user", text) for text in self._case.earlier_replies]):
            return set()
        claims = [(number, claim) for number, claims in self._claims.items() for claim in claims]
        origins = Sources(replies).origins([claim for _, claim in claims])
        return {(number, claim.specific) for (number, claim), origin in zip(claims, origins, strict=True) if origin}


def _messages_seen(case: Case) -> dict[int, int]:
    """For each new round, how many of the request's messages came early enough to back it."""
    rounds, end = case.turn.rounds, len(case.messages)
    seen = {}
    for number in reversed(range(case.since, len(rounds))):
        # Without the request, the order of the messages is not known.
        if number + LATER_ROUNDS < len(rounds) - 1 and "request" not in case.missing:
            too_late = sum(not call.proxied for call in rounds[number + LATER_ROUNDS].tool_calls)
            for index in reversed(range(end)):
                if not too_late:
                    break
                if case.messages[index].role == "tool":
                    too_late, end = too_late - 1, index
        seen[number] = end
    return seen
