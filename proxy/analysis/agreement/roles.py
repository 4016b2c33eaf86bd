"""Whether two answers say the same of two things with their places changed, as in who beat whom."""

from collections.abc import Iterator
from typing import NamedTuple

from proxy.analysis.agreement.answer_terms import MOST_TERMS, Gist, Term
from proxy.analysis.agreement.term_matching import alike
from proxy.analysis.text.regex import Regex

_ARTICLES = frozenset({"a", "an", "the"})
_PLAIN_WORDS = Regex(r"(?: [^\W\d_]+){1,6} ")
_BEAT = Regex(r"\b(?:beats|defeats|defeated)\b")
# What holds in both directions: "X is Y", a list, and the commonest such verbs and relations.
_MUTUAL = Regex(
    r"\b(?:is|are|was|were|be|been|remains|ist|sind|war|est|es|è|é|plus|times|x)(?: \w+ly| now| still| also)?\Z"
    r"|\b(?:and|or|und|oder|et|ou|y|e|with|well as|vs|versus|(?:played|plays|playing)(?: against)?\Z|faced|met|meets"
    r"|marri\w+|border\w*|neighbou?r\w*|equal\w*|same|similar|different|near|next to|close to|km|miles"
    r"|known as|called|means|brother|sister|sibling|cousin|friend)\b"
)
_ONE_WAY = Regex(
    r"\b(?:beat|won|wins|lost|loses|than|before|after|by|bought|acquired|owns|owes|killed|taught|invaded"
    r"|succeeded|preceded|orbits?|causes?|caused|(?:father|mother|son|daughter|north|south|east|west) of)\b"
)


class Link(NamedTuple):
    left: Term
    words: str
    right: Term


def reversed_links(x: Gist, y: Gist) -> list[str]:
    """The words that join the same two terms in both answering clauses, but the other way round."""
    ours, theirs = (list(_links(gist, gist.main.terms)) for gist in (x, y))
    turned = [link for link in ours if _has(theirs, _turned(link)) and not _MUTUAL.search(link.words)]
    if not turned:
        return []
    # A reply may tell of both: one match that each side won.
    ours, theirs = (list(_links(gist, gist.terms)) for gist in (x, y))
    return [link.words for link in turned if not _has(ours, _turned(link)) and not _has(theirs, link)]


def is_one_way(words: str) -> bool:
    return bool(_ONE_WAY.search(words))


def _links(gist: Gist, terms: list[Term]) -> Iterator[Link]:
    stated = [term for term in terms[:MOST_TERMS] if not term.denied and not term.specific]
    for index, left in enumerate(stated):
        for right in stated[index + 1 : index + 5]:
            between = gist.text[left.end : right.start].lower().replace("*", "")
            if _PLAIN_WORDS.fullmatch(between) and (words := [w for w in between.split() if w not in _ARTICLES]):
                yield Link(left, _BEAT.sub("beat", " ".join(words)), right)


def _turned(link: Link) -> Link:
    return Link(link.right, link.words, link.left)


def _has(links: list[Link], sought: Link) -> bool:
    return any(
        link.words == sought.words and alike(link.left, sought.left) and alike(link.right, sought.right)
        for link in links
    )
