"""The views that count words: concepts, topics, complexity and hedges. The word lists are English."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

from proxy.analysis.extract.names import FUNCTION_WORDS
from proxy.analysis.text.hedging import HEDGE
from proxy.analysis.text.sentences import Prose

MOST_CONCEPTS, MOST_LINKS, TOPICS_EACH = 24, 60, 5
# The share of distinct words falls as a text grows, so it is taken in stretches of one length.
VARIETY_STRETCH = 50
_WORD = re.compile(r"\d+(?:[.,]\d+)+|[^\W_](?:[^\W_]|[\u0300-\u036f\u0900-\u0963]|['’](?=\w))*")
_EMPTY_WORDS = """answer answers question response previous earlier should must might shall them itself very often
make makes made use used uses using way ways thing things well really still again same own out off get gets need needs
whose within without upon yes okay"""
_NO_CONCEPTS = FUNCTION_WORDS | frozenset(_EMPTY_WORDS.split())
_CONNECTIVE = re.compile(
    r"\b(?:because|therefore|thus|hence|consequently|however|although|though|but|whereas|nevertheless|unless|if"
    r"|moreover|furthermore|otherwise|instead|so that|as a result|for (?:example|instance)|on the other hand)\b",
    re.IGNORECASE,
)


class Wording:
    def __init__(self, text: str) -> None:
        prose = Prose(text)
        self.text = prose.text
        found = (_WORD.findall(self.text[start:end].lower()) for start, end in prose.sentences)
        self.sentences = [words for words in found if words]
        self.words = [word for words in self.sentences for word in words]

    @cached_property
    def concepts(self) -> Counter[str]:
        return Counter({word: times for word, times in Counter(self.words).items() if _is_concept(word)})


@dataclass
class Concept:
    word: str
    mentions: int
    iterations: list[int]


@dataclass
class Link:
    """`sentences` hold both words."""

    a: str
    b: str
    sentences: int


@dataclass
class ConceptGraph:
    """The concepts stand in the order of their first appearance."""

    concepts: list[Concept]
    links: list[Link]


@dataclass
class Topic:
    word: str
    mentions: int
    # Of the mentions of this iteration's leading topics.
    share: float


@dataclass
class Complexity:
    words: int
    sentence_length: float
    variety: float
    connectives_per_100: float


@dataclass
class Hedges:
    phrases: list[str]
    per_100: float


def concept_graph(texts: list[Wording]) -> ConceptGraph:
    mentions = sum((text.concepts for text in texts), Counter[str]())
    chosen = {word for word, _ in mentions.most_common(MOST_CONCEPTS)}
    concepts = [
        Concept(word, times, [number for number, text in enumerate(texts, 1) if word in text.concepts])
        for word, times in mentions.items()
        if word in chosen
    ]
    together = Counter[tuple[str, str]]()
    for text in texts:
        for words in text.sentences:
            together.update(combinations(sorted(chosen.intersection(words)), 2))
    return ConceptGraph(concepts, [Link(a, b, times) for (a, b), times in together.most_common(MOST_LINKS)])


def topics(text: Wording) -> list[Topic]:
    leading = text.concepts.most_common(TOPICS_EACH)
    total = sum(times for _, times in leading)
    return [Topic(word, times, round(times / total, 4)) for word, times in leading]


def complexity(text: Wording) -> Complexity | None:
    if not (count := len(text.words)):
        return None
    size = min(count, VARIETY_STRETCH)
    distinct = [len(set(text.words[at : at + size])) for at in range(0, count - size + 1, size)]
    return Complexity(
        words=count,
        sentence_length=round(count / len(text.sentences), 2),
        variety=round(sum(distinct) / len(distinct) / size, 4),
        connectives_per_100=round(100 * len(_CONNECTIVE.findall(text.text)) / count, 2),
    )


def hedges(text: Wording) -> Hedges | None:
    phrases = HEDGE.findall(text.text)
    return Hedges(phrases, round(100 * len(phrases) / len(text.words), 2)) if text.words else None


def _is_concept(word: str) -> bool:
    is_long_enough = len(word) > 2 or (len(word) == 2 and not (word.isascii() and word.isalpha()))
    return is_long_enough and word not in _NO_CONCEPTS and "'" not in word and "’" not in word
