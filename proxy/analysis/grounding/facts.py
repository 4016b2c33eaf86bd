"""The specifics and names of a turn's answer: whether each had a source, and how sure the model was of it."""

from collections.abc import Iterator
from functools import cached_property

from proxy.analysis.case import Case
from proxy.analysis.extract.names import FUNCTION_WORDS, find_names
from proxy.analysis.extract.specifics import Specific, find_specifics
from proxy.analysis.grounding.first_mention import WORD, Mentions
from proxy.analysis.grounding.sources import Sources
from proxy.analysis.grounding.tolerance import Claim
from proxy.analysis.grounding.verdicts import Grounded, Source, ground
from proxy.analysis.text.regex import Regex
from proxy.records import Fact, Flag, Spot

_MOST_FLAGS = 20
_HOSTED_TOOL = Regex(r"(?:web|file|x)_search(?:_preview)?|web_fetch|code_(?:interpreter|execution)|mcp")


class Facts:
    def __init__(self, case: Case) -> None:
        self._case = case
        self._mentions = Mentions(case)
        self._found = [find_specifics(passage.prose) for passage in case.answers]

    def specifics(self, with_verdicts: bool) -> list[Fact]:
        facts = []
        for index, grounded in enumerate(self._grounded):
            for specific, verdict, source, _ in grounded:
                fact = Fact(specific.text, specific.kind, self._case.answers[index].round, specific.start, specific.end)
                if with_verdicts:
                    fact.verdict, fact.source = verdict, source
                if source in (None, "arithmetic") and specific not in self._said_before:
                    self._score(fact, self._first(index, specific))
                facts.append(fact)
        return facts

    def names(self) -> list[Fact]:
        facts = []
        for passage, specifics in zip(self._case.answers, self._found, strict=True):
            taken = {offset for specific in specifics for offset in range(specific.start, specific.end)}
            spans = [(start, end) for start, end in find_names(passage.prose) if start not in taken]
            facts += [
                Fact(passage.prose.original[start:end], "name", passage.round, start, end) for start, end in spans
            ]
        if facts and self._mentions.measured:
            words = {word.lower() for fact in facts for word in WORD.findall(fact.text)}
            new = words - FUNCTION_WORDS - self._mentions.in_prompt(words)
            for fact in facts:
                for word in WORD.finditer(fact.text):
                    here = Spot(fact.round, "answer", fact.start + word.start(), fact.start + word.end())
                    if word[0].lower() in new:
                        self._score(fact, self._mentions.of_word(word[0], here))
        return facts

    def ungrounded(self) -> Iterator[Flag]:
        flags = {}
        # What a server's own search found never passes through us, so we cannot say that a detail had no source.
        unseen = any(_HOSTED_TOOL.fullmatch(tool.name) and not tool.schema for tool in self._case.tools)
        for passage, grounded in zip(self._case.answers, self._grounded, strict=True):
            for specific, verdict, _, severity in grounded:
                if severity and (specific.key, severity) not in flags:
                    detail = f"{specific.text} (from memory)" if verdict == "from_memory" else specific.text
                    flags[specific.key, severity] = passage.flag(
                        "ungrounded", "note" if unseen else severity, detail, specific.start, specific.end
                    )
        yield from sorted(flags.values(), key=lambda flag: flag.severity != "warning")[:_MOST_FLAGS]

    def _score(self, fact: Fact, first: Spot | None) -> None:
        p = self._mentions.probability(first) if first else None
        if p is not None and (fact.probability is None or p < fact.probability):
            fact.probability, fact.first = round(p, 4), first

    def _first(self, index: int, specific: Specific) -> Spot | None:
        here = Spot(self._case.answers[index].round, "answer", specific.start, specific.end)
        return self._mentions.of_specific(specific, here) if self._mentions.measured else None

    def _sure(self, index: int, specific: Specific) -> bool | None:
        first = None if specific in self._said_before else self._first(index, specific)
        p = self._mentions.probability(first) if first else None
        return None if p is None else p >= self._case.config.review.unlikely_below

    @cached_property
    def _grounded(self) -> list[list[Grounded]]:
        case = self._case
        sources = [Source(message.role, message.text) for message in case.messages if message.role != "assistant"]
        answers, thinking = ([passage.prose for passage in passages] for passages in (case.answers, case.thinking))
        return ground(answers, self._found, sources, self._sure, thinking)

    @cached_property
    def _said_before(self) -> set[Specific]:
        """An earlier reply is no source, but what is copied from it says nothing of how sure the model is."""
        replies = [Source("user", text) for text in self._case.earlier_replies]
        if not replies or not self._mentions.measured:
            return set()
        pairs = zip(self._case.answers, self._found, strict=True)
        claims = [Claim.at(passage.prose.text, specific) for passage, found in pairs for specific in found]
        return {claim.specific for claim in Sources(replies).backing(claims)}
