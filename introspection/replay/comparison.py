"""Two turns side by side: where their answers differ, and what only one of them thought of."""

from dataclasses import dataclass

from introspection.replay.verdict.steps import step_relation
from proxy.analysis.agreement.compare import Relation, compare
from proxy.analysis.agreement.term_matching import equal
from proxy.analysis.extract.specifics import Specific, find_specifics
from proxy.analysis.risk.headline import headline_fields
from proxy.analysis.text.sentences import Prose
from proxy.analysis.thinking.omitted_thoughts import Point, missing_from, raised, terms_by_sentence
from proxy.records import RiskLevel, Status, Turn
from proxy.wire.think_tags import Span

_MOST_SPECIFICS = 300
_MOST_SENTENCES = 5
_SHARED = 0.6


@dataclass(frozen=True)
class Stretch:
    """`text` is `answer[start:end]`."""

    text: str
    start: int
    end: int


@dataclass(frozen=True)
class Side:
    """One model's turn. `sentences`, `specifics` and `raised` hold only what the other one lacks."""

    id: str
    model: str
    upstream: str
    status: Status
    outcome: str
    confidence: float | None
    duration_s: float | None
    answer: str
    reasoning: str
    sentences: list[Stretch]
    specifics: list[Stretch]
    raised: list[Point]
    risk: float | None
    risk_level: RiskLevel | None
    risk_words: str
    risk_reason: str


@dataclass(frozen=True)
class Comparison:
    prompt: str
    same_prompt: bool
    verdict: Relation
    a: Side
    b: Side


class _Answer:
    def __init__(self, text: str) -> None:
        self.prose = Prose(text)
        self.specifics = find_specifics(self.prose)[:_MOST_SPECIFICS]
        # Each sentence's words, and whether it denies them. Specifics are compared by value instead.
        self.claims = [
            {(word, term.denied) for term in terms if not term.specific for word in term.words}
            for terms in terms_by_sentence(self.prose)
        ]
        self.said = set[tuple[str, bool]]().union(*self.claims)


def comparison(a: Turn, b: Turn) -> Comparison:
    if len(a.rounds) == len(b.rounds) == 1:
        verdict = step_relation(a.user_text, a.rounds[0], b.rounds[0])
    else:
        verdict = compare(a.user_text, a.answer, b.answer)
    first, second = _Answer(a.answer), _Answer(b.answer)
    sides = _side(a, b, first, second, verdict), _side(b, a, second, first, verdict)
    return Comparison(a.user_text, a.user_text == b.user_text, verdict, *sides)


def _side(turn: Turn, other: Turn, ours: _Answer, theirs: _Answer, verdict: Relation) -> Side:
    asked = _Answer(turn.user_text)
    known = theirs.specifics + asked.specifics
    specifics = [own for own in ours.specifics if not any(equal(own, each) for each in known)]
    spans = _furthest_apart(ours, theirs, asked, specifics)
    if verdict == "different" and not spans:  # a bare yes or no has no word that could differ
        spans = ours.prose.sentences[:1]
    return Side(
        turn.id,
        turn.model,
        turn.upstream,
        turn.status,
        turn.rounds[-1].outcome if turn.rounds else "gave no answer",
        turn.confidence,
        turn.duration_s,
        turn.answer,
        _thinking(turn),
        [Stretch(turn.answer[start:end], start, end) for start, end in spans],
        [Stretch(turn.answer[each.start : each.end], each.start, each.end) for each in specifics],
        missing_from(_thinking(other), raised(turn), turn.user_text),
        **headline_fields(turn.risk, turn.risk_signals),
    )


def _furthest_apart(ours: _Answer, theirs: _Answer, asked: _Answer, specifics: list[Specific]) -> list[Span]:
    """First the sentences that reverse the other answer or have a specific of their own, then the least shared."""
    with_specifics = {ours.prose.sentence_at(each.start) for each in specifics}
    ranks: dict[Span, tuple[bool, float]] = {}
    for span, claims in zip(ours.prose.sentences, ours.claims, strict=True):
        new = claims - asked.said
        shared = len(new & theirs.said) / len(new) if new else 1
        reverses = any((word, not denied) in theirs.said for word, denied in claims - theirs.said)
        conflicts = reverses or span in with_specifics
        is_heading = ours.prose.original.startswith("#", span[0])
        if conflicts or (shared < _SHARED and not is_heading):
            ranks[span] = not conflicts, shared
    return sorted(sorted(ranks, key=ranks.__getitem__)[:_MOST_SENTENCES])


def _thinking(turn: Turn) -> str:
    return "\n\n".join(each.reasoning.strip() for each in turn.rounds if each.reasoning.strip())
