"""The claims of an answer, and where each came from."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from proxy.analysis.agreement.answer_terms import Gist, Question, Term
from proxy.analysis.agreement.term_matching import family
from proxy.analysis.extract.names import FUNCTION_WORDS, find_names
from proxy.analysis.extract.specifics import find_specifics, scan
from proxy.analysis.grounding.first_mention import WORD
from proxy.analysis.grounding.sentence_mood import Stances
from proxy.analysis.text.sentences import CODE, Prose
from proxy.wire.think_tags import Span

Origin = Literal["model_draft", "user_prompt", "user_quoted_material"]

DOES_NOT_KNOW = re.compile(
    r"\bI(?: really| simply)? (?:do(?: not|n['’]t) (?:know|recall|remember|have)|have no (?:idea|information|way)"
    r"|can(?:not|['’]t) (?:say|tell|recall|remember|answer|provide|find|verify|confirm))\b"
    r"|\bI(?:['’]m| am) (?:not (?:sure|certain|aware|able|familiar)|unsure|unable)\b"
    r"|\A\W*(?:unknown|not sure|no idea|don['’]t know)\W*\Z",
    re.IGNORECASE,
)
_QUOTED = re.compile(r'"""(?s:.*?)"""|"[^"]+"|“[^“”]+”|^[ \t]*>.*', re.MULTILINE)
_FEWEST_WORDS_AROUND = 2
_MOST_DETAILS = 200


@dataclass(frozen=True)
class Claim:
    """`text` is a sentence, from `start` to `end` of the answer, and `detail` the part of it that is checked.

    `kind` is that of a specific, or "name" or "phrase". `is_answer`: the detail is what the user asked for.
    """

    text: str
    start: int
    end: int
    detail: str
    kind: str
    is_answer: bool = False
    origin: Origin = "model_draft"


def find_claims(question: str, text: str, given: str = "", material: str = "") -> list[Claim]:
    """Each detail once, the most central first. `given` is the rest of the prompt, and `material` what tools gave."""
    prose, prompt = Prose(text), f"{given}\n{question}"
    quoted = "\n".join([material, *(found[0] for pattern in (_QUOTED, CODE) for found in pattern.finditer(prompt))])
    answer = _answering_detail(question, text)
    others = [each for each in details(prose) if not answer or each[1] <= answer[0] or each[0] >= answer[1]]
    claims: dict[str, Claim] = {}
    for start, end, kind in [answer, *others] if answer else others:
        detail, (left, right) = text[start:end], prose.sentence_at(start)
        is_answer = (start, end, kind) == answer
        says_enough = len(WORD.findall(text[left:start] + " " + text[end:right])) >= _FEWEST_WORDS_AROUND
        if end > right or detail.casefold() in claims or not (is_answer or says_enough):
            continue
        if DOES_NOT_KNOW.search(text[left:end]) or text[left:right].endswith("?"):
            continue
        origin: Origin = "model_draft"
        if places(detail, quoted):
            origin = "user_quoted_material"
        elif places(detail, prompt):
            origin = "user_prompt"
        claims[detail.casefold()] = Claim(text[left:right], left, right, detail, kind, is_answer, origin)
        if len(claims) == _MOST_DETAILS:
            break
    return sorted(claims.values(), key=lambda claim: (not claim.is_answer, claim.kind in ("name", "number")))


def details(prose: Prose) -> list[tuple[int, int, str]]:
    """The span and kind of each name, and of each specific that is stated and is no mere example."""
    specifics, stances = find_specifics(prose), Stances(prose)
    taken = {offset for each in specifics for offset in range(each.start, each.end)}
    stated = [(each.start, each.end, str(each.kind)) for each in specifics if stances.of(each) in ("stated", "hedged")]
    return sorted(stated + [(start, end, "name") for start, end in find_names(prose) if start not in taken])


def places(detail: str, text: str) -> list[Span]:
    """Where the text has the detail: in any case, and a figure in any spelling."""
    words = r"\s+".join(map(re.escape, detail.split()))
    found = [match.span() for match in re.finditer(rf"(?<![^\W_]){words}(?![^\W_])", text, re.IGNORECASE)]
    if keys := {each.key for each in scan(detail, everything=True) if each.text == detail}:
        found += [(each.start, each.end) for each in scan(text, everything=True) if each.key in keys]
    return found


def traces(claim: Claim, question: str, text: str) -> list[Span]:
    """Its `places`, and those of a part that gives a name away, as a surname does."""
    found = places(claim.detail, text)
    if claim.kind == "name":
        for word in WORD.findall(claim.detail):
            if len(word) > 2 and word.lower() not in FUNCTION_WORDS and not places(word, question):
                found += [(start, end) for start, end in places(word, text) if text[start].isupper()]
    return found


def _answering_detail(question: str, text: str) -> tuple[int, int, str] | None:
    asked = Question(question)
    if not asked.has_one_answer or asked.wanted == "verdict" or not text.strip():
        return None
    gist = Gist(text, asked)
    # A long text is read without its middle, so only in its opening are the offsets those of the text.
    lead = [term for term in gist.lead if not term.denied and gist.text[: term.end] == text[: term.end]]
    if not lead:
        return None
    term = next(_fitting(asked, lead), None)
    if term and term.specific:
        return term.start, term.end, term.specific.kind
    if term:
        names = (span for span in find_names(Prose(text)) if span[0] <= term.start < span[1])
        return *next(names, (term.start, term.end)), "name"
    return lead[0].start, [each for each in lead[:3] if each.phrase == lead[0].phrase][-1].end, "phrase"


def _fitting(asked: Question, lead: list[Term]) -> Iterator[Term]:
    if asked.wanted in ("time", "amount"):
        yield from (t for t in lead if t.specific and (family(t.specific) == "when") == (asked.wanted == "time"))
    elif asked.wanted == "name":
        yield from (term for term in lead if term.is_name)
    yield from (term for term in lead if term.specific or term.is_name)
