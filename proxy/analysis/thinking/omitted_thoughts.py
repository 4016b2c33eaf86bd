"""Thought against said: what the thinking raised and the answer left out. English only."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Literal

from proxy.analysis.agreement.answer_terms import Question, Term
from proxy.analysis.text.hedging import HEDGE
from proxy.analysis.text.patterns import phrases, unquoted
from proxy.analysis.text.sentences import Prose
from proxy.records import Turn

PointKind = Literal["doubt", "alternative", "question"]
MOST_POINTS = 3
# Thinking that has more than this in one round is going in circles.
_MOST_READ = 200
_SHORTEST, _LONGEST = 15, 300
# How many sentences after a point are read for its resolution.
_FOLLOWING = 3
_COVERED = 0.6

_OPENING = r"^\W{0,3}(?:(?:but|wait|hmm|ah|oh|well|so|and|also|now|actually),? ){0,3}"
# In order of worth: a sentence takes the first that fits.
_CUES: dict[PointKind, str] = {
    "doubt": r"(?:\bi(?:'m| am)|\bwe(?:'re| are)|^|,|\bbut) ?(?:still |also )?(?:not (?:\w{1,12} |100% )?"
    r"(?:sure|certain|confident)|unsure|uncertain)\b|\b(?:it's|is|seems) (?:a bit |still )?(?:unclear|ambiguous)\b"
    r"|\bi (?:may|might|could) be (?:wrong|mistaken|mixing|confusing|misremembering)\b"
    r"|\bi (?:do ?n't|do not|can't|cannot) (?:\w{1,12}ly )?(?:know(?! if| which)|recall|remember|verify|confirm)\b"
    r"|(?<!if )(?<!unless )(?<!suppose )\b(?:i|we(?='ll| will| have))(?:'ll| will| have to|'m| am)? (?:just )?"
    r"(?:assum(?:e|ing)|guessing|(?<!i )guess)\b|\bif i (?:recall|remember)(?:,| correctly| right)"
    r"|\b(?:may|might|could) be (?:outdated|out of date|wrong|inaccurate|incorrect|an? (?:typo|mistake))\b",
    "alternative": rf"{_OPENING}(?:alternatively,? (?:maybe|perhaps|could|it (?:could|might|may))"
    r"|or (?:maybe|perhaps|is it|was it|it could|could it))\b"
    r"|\b(?:another|a second) (?:option|possibility|interpretation|reading|explanation)\b"
    r"|\b(?:could|might|may) also (?:mean|refer)\b"
    r"|\b(?:maybe|perhaps) (?:the user|they|he|she) (?:meant?|means|is referring)\b",
    "question": rf"\bi wonder (?:if|whether)\b|{_OPENING}(?:is|are|was|were|do|does|did|could|would|will|has|have"
    r"|what (?:if|about))\b.*\?\W{0,3}\Z",
}
_CUE_PATTERNS = {kind: phrases(cue) for kind, cue in _CUES.items()}
_ABOUT_THE_REPLY = phrases(
    r"\b(?:format\w*|markdown|bullet\w*|tone|concise\w*|brief\w*|wording|phras(?:e|ing)|emoji\w*|headings?|bold"
    r"|boxed|latex|friendly|how to (?:respond|answer|start|begin|structure)|(?:should|could|can) (?:i|we) (?:also )?"
    r"(?:say|add|include|mention|present|write)|they(?:'re| are)? (?:want|looking for)|(?:maybe|perhaps) think)\b"
    r"|:\W{0,3}\Z"
)
# Suppositions, other people's views, and guesses at why the user asks.
_NOT_IN_EARNEST = phrases(
    r"\b(?:some(?:one|body| people)? (?:might|may|would) think|another (?:angle|way to)|(?<!i )suppose"
    r"|(?:user|they)(?:'re| \w{2,6}){0,3} (?:testing|probing|curious))\b"
)
_TAKES_IT_BACK = phrases(
    r"\bbut (?:no\b|that(?:'s| is| seems| does| would)(?: ?n't| ?not| unlikely)|i (?:can't|don't) (?:see|think)"
    r"|that complicates|the key)"
)
_SETTLES = phrases(
    rf"{_OPENING}(?:(?:yes|yeah|yep|no|nope|right|correct|exactly)\s?[,.!—]|(?:probably )?not really|probably not)"
    r"|\b(?:that's (?:right|correct|it)|that (?:checks out|matches|works|confirms)|definitely|confirm(?:s|ed)"
    r"|same (?:result|answer)|i(?:'m| am) (?:now )?(?:sure|certain|confident)|i don't think so)\b"
)
_OWNS_UP = phrases(r"\b(?:assum\w+|ambigu\w+|unclear|typo|(?:do ?n't|do not) know)\b")
# The vocabulary of thinking aloud, which says nothing of the subject.
_MUSING_WORDS = """wait hmm maybe perhaps alternatively alternative user sure certain unsure unclear know recall
remember assume guess another option possibility approach wonder whether also need want mean let check right something
different way method problem question trick key part bit make mistake missing consider consideration present instead
entirely expect see look think thing case there's it's that's misunderstanding setup detail constraint chance
miscalculating error again still else I'm"""


@dataclass(frozen=True, slots=True)
class Point:
    """`text` is `reasoning[start:end]` of that round, counted from 0."""

    kind: PointKind
    text: str
    round: int
    start: int
    end: int


def raised(turn: Turn) -> list[Point]:
    """The doubts, alternatives and questions that the thinking raised and did not settle, in its order."""
    by_round = (islice(_points(each.reasoning, number), _MOST_READ) for number, each in enumerate(turn.rounds))
    points = [point for found in by_round for point in found]
    known = _words(turn.user_text) | _musing() if points else set()
    return [point for point in points if _has_a_subject(point, known)]


def unsaid(turn: Turn) -> list[Point]:
    """The few that most deserve a look, best first. A turn without an answer has left nothing out."""
    return missing_from(turn.answer, raised(turn), turn.user_text) if turn.answer.strip() else []


def missing_from(text: str, points: list[Point], question: str) -> list[Point]:
    """The best few points that `text` does not take up, without repeats. The question's words count for nothing."""
    if not points:
        return []
    present, ignored = _words(text), _words(question) | _musing()
    admits_doubt = bool(HEDGE.search(text) or _OWNS_UP.search(text))
    chosen: dict[Point, set[str]] = {}
    for point in sorted(points, key=lambda point: list(_CUES).index(point.kind)):
        words = _words(point.text) - ignored
        # A text can hold every word of a doubt, and state it as fact.
        is_taken_up = _is_among(words, present) and (admits_doubt or point.kind != "doubt")
        if not is_taken_up and not any(_is_among(words, earlier) for earlier in chosen.values()):
            chosen[point] = words
        if len(chosen) == MOST_POINTS:
            break
    return list(chosen)


def terms_by_sentence(prose: Prose) -> Iterable[list[Term]]:
    """A sentence at a time, since a long text is otherwise read without its middle."""
    return (Question(prose.original[start:end]).terms for start, end in prose.sentences)


def _points(reasoning: str, number: int) -> Iterator[Point]:
    prose = Prose(reasoning)
    own, spans = unquoted(prose.text), prose.sentences
    seen = set[str]()
    for index, (start, end) in enumerate(spans):
        if not _SHORTEST <= end - start <= _LONGEST or (text := reasoning[start:end]) in seen:
            continue
        seen.add(text)
        sentence = own[start:end]
        kind = next((kind for kind, cue in _CUE_PATTERNS.items() if cue.search(sentence)), None)
        if kind is None or any(noise.search(sentence) for noise in (_ABOUT_THE_REPLY, _NOT_IN_EARNEST, _TAKES_IT_BACK)):
            continue
        following = (own[left:right] for left, right in spans[index + 1 : index + 1 + _FOLLOWING])
        if not any(_SETTLES.search(later) or _TAKES_IT_BACK.match(later) for later in following):
            yield Point(kind, text, number, start, end)


@cache
def _musing() -> set[str]:
    return Question(_MUSING_WORDS).words


def _words(text: str) -> set[str]:
    return {word for terms in terms_by_sentence(Prose(text)) for term in terms for word in term.words}


def _has_a_subject(point: Point, known: set[str]) -> bool:
    """A doubt may be about the question's own subject. Anything else would only restate it."""
    words = _words(point.text) - _musing()
    return bool(words) if point.kind == "doubt" else len(words - known) > len(words) / 4


def _is_among(words: set[str], others: set[str]) -> bool:
    return len(words & others) >= _COVERED * len(words)
