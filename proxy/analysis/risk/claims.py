"""The claims of an answer: its sentences that state facts, each with the words that it adds to the prompt."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from proxy.analysis.case import Case, Passage
from proxy.analysis.extract.names import FUNCTION_WORDS
from proxy.analysis.grounding.first_mention import WORD, Mentions
from proxy.analysis.grounding.sentence_mood import is_in_range
from proxy.analysis.risk.admission import owns_up
from proxy.analysis.risk.foreign_names import foreign_names
from proxy.analysis.text.language import is_english
from proxy.analysis.text.patterns import phrases
from proxy.analysis.text.regex import Regex
from proxy.records import Fact, Spot
from proxy.wire.think_tags import Span

# What was asked for comes first. Later details are often optional, and unlikely for that reason alone.
_WORDS_OF_A_CLAIM = 2
_MOST_CLAIMS, _MOST_FACTS = 30, 200
_SHORT_ANSWER, _BARE_ANSWER, _ONLY_A_NAME = 320, 80, 40
_READ = 600
_ASKS_FOR_ADVICE = phrases(
    r"\b(?:should (?:i|we)|how (?:do|can|could|would) (?:i|we)|how to|any (?:tips|ideas|advice)|(?:is|are) good for"
    r"|(?:you|please) (?:recommend|suggest)|(?:soll|sollte|muss|kann) ich|(?:dois|devrais|puis)-je"
    r"|debo|debería|puedo|wie \w+e ich|worth (?:seeing|visiting|doing|trying|reading|watching|buying))\b"
    r"|\A\W*(?:write|draft|rewrite|translate|suggest|recommend|plan|help me|give me (?:an?|some))\b"
    r"|\Acomment \w+(?:er|re|ir)\b|\bshould \w+ (?:\w+ ){0,3}be\b"
)
_ASKS_FOR_A_FACT = phrases(r"\b(?:who|whom|whose|what|when|where|which|name the|how (?:many|much|long|far|old|tall))\b")
_ASKS_TO_EXPLAIN = phrases(r"\b(?:why|explain|describe|difference|what (?:happens|do(?:es)? .{1,80} (?:do|mean)\W*\Z))")
_AMOUNTS = ("number", "measurement", "price", "percentage")
_EQUALS = Regex(r"[=≈][ *\\$€£−-]{0,5}\d")
_SMALL_TALK = phrases(
    r"\A\W*(?:hi|hello|hey|thanks|thank you|good (?:morning|evening|night)|bye)\b[^?]{0,30}\Z"
    r"|\A(?!.*\d)[^\"“]{0,25}\b(?:what's (?:up|new)|your (?:name|favou?rite|day)"
    r"|(?:are|about|made|created|do|can) you(?: (?:do|doing|like|think|feel|today))?\W*\Z)"
    r"|\A[^\d\"“]{0,60}\bwh(?:at|ich|ere) (?:would|do) you (?:do|go|think|like|prefer|choose|pick|enjoy)\b"
)
_LEADS_TO_EXAMPLES = phrases(
    r"\b(?:such as|for (?:example|instance)|e\.g\.|like|including|you (?:can|could|might))(?!\w)"
)
_OPENS_AN_ASIDE = phrases(r"[,(][\"”’ ]{0,2}(?:which|who|where|whose)\b")
_FRAMES_AN_ANSWER = phrases(
    r"(?:follow|feature|mean|indicate|refer|represent|describe|denote|stand|involve|contain|include|use|come)s?"
    r"|(?:common|wide|typical|usual|general|primari|main|most|official|traditional|specifical|original|actual)ly"
    r"|often|used|referred|considered|accepted|found|made|famous|popular|term|word|name|type|kind|form|character|answer"
)


class Word(NamedTuple):
    """`fact` is the name or number that it is a part of. `first` is known already for a measured number."""

    text: str
    fact: str
    here: Spot
    first: Spot | None = None
    is_number: bool = False
    is_amount: bool = False


class Claim(NamedTuple):
    """With `is_plain`, its words are no names or numbers, as in "The force is friction"."""

    spot: Spot
    words: list[Word]
    is_plain: bool = False


def claims_in(case: Case, mentions: Mentions) -> list[Claim]:
    """Those of the last round. None for small talk, code, fiction, advice or an agent's report on its work."""
    turn = case.turn
    if not turn.rounds or turn.kind not in ("chat", "agent") or (turn.kind == "agent" and case.called):
        return []
    answer, asked = case.passage(len(turn.rounds) - 1, "answer"), turn.user_text[-_READ:]
    if not answer or turn.rounds[-1].tool_calls or case.is_fiction or _ASKS_FOR_ADVICE.search(asked):
        return []
    prose = answer.prose
    text = prose.text.strip()
    if not text or "```" in prose.original or _SMALL_TALK.match(asked):
        return []
    is_short = len(text) <= _SHORT_ANSWER and "\n" not in text
    whole = Spot(answer.round, "answer", prose.sentences[0][0], prose.sentences[-1][1])
    words = _new(mentions, sorted(_fact_words(case, answer, mentions.measured), key=lambda word: word.here.start))
    if equals := [sign.start() for sign in _EQUALS.finditer(prose.text)]:
        # The steps of a sum can be taken in any order, so only its result is a claim.
        result = [word for word in words if word.is_number and word.here.start > equals[-1]][:1]
        return [Claim(Spot(answer.round, "answer", *prose.sentence_at(equals[-1])), result)]
    if _is_worked_sum(turn.specifics, words):
        return [Claim(Spot(answer.round, "answer", *prose.sentence_at(words[-1].here.start)), words[-1:])]
    if not is_short:
        return list(islice(_by_sentence(answer, words), _MOST_CLAIMS))
    if words:
        return [Claim(whole, words[:_WORDS_OF_A_CLAIM])]
    if _draws_on_material(case) or not _ASKS_FOR_A_FACT.search(asked) or _ASKS_TO_EXPLAIN.search(asked):
        return []
    if owns_up(prose):
        return []
    plain = _new(mentions, list(_plain_words(answer)))
    return [Claim(whole, plain[:_WORDS_OF_A_CLAIM], is_plain=True)]


def _is_worked_sum(specifics: list[Fact], words: list[Word]) -> bool:
    """One with no equation: it adds only numbers, and the first of them is worked out from the question's."""
    if len(words) < 2 or not all(word.is_number for word in words):
        return False
    first = words[0].here
    return any((fact.round, fact.start, fact.source) == (first.round, first.start, "arithmetic") for fact in specifics)


def _draws_on_material(case: Case) -> bool:
    """For an answer with no new names or numbers: whether it has any that the question did not give it."""
    turn = case.turn
    if case.called or len(turn.user_text) > _READ:
        return True
    asked = set(WORD.findall(turn.user_text.lower()))
    facts = [*turn.names, *(fact for fact in turn.specifics if fact.source != "user")]
    return any(asked.isdisjoint(WORD.findall(fact.text.lower())) for fact in facts)


def _by_sentence(answer: Passage, words: list[Word]) -> Iterator[Claim]:
    prose, sentences, seen = answer.prose, defaultdict[Span, list[Word]](list), set()
    for word in words:
        examples = prose.in_sentence(_LEADS_TO_EXAMPLES, word.here.start)
        if word.text not in seen and (examples is None or word.here.start < examples):
            sentences[prose.sentence_at(word.here.start)].append(word)
        seen.add(word.text)
    for (start, end), own in sentences.items():
        if prose.text[end - 1] != "?":
            yield Claim(Spot(answer.round, "answer", start, end), own[:_WORDS_OF_A_CLAIM])


def _fact_words(case: Case, answer: Passage, measured: bool) -> Iterator[Word]:
    def own(facts: list[Fact]) -> list[Fact]:
        return list(islice((fact for fact in facts if fact.round == answer.round), _MOST_FACTS))

    text = answer.prose.text
    # A sentence that shows no language is in the question's, where a capital may be any noun.
    if case.turn.names and (len(text) <= _ONLY_A_NAME or is_english(text, case.turn.user_text)):
        for name in own(case.turn.names):
            yield from _words_of(answer, (name.start, name.end), name.text)
    for span in foreign_names(case.turn.user_text, text):
        yield from _words_of(answer, span)
    is_bare = len(text) < _BARE_ANSWER or "=" in text
    for fact in own(case.turn.specifics):
        # The "three" of "three ways to do it" is a choice, unless it is the whole answer.
        is_count = fact.kind == "number" and fact.text.isalpha() and not is_bare
        is_range = fact.verdict == "hedged" and is_in_range(text, fact.start, fact.end)
        # With probabilities, one that has no first mention was forced, or copied from an earlier reply.
        if fact.source in (None, "arithmetic") and not (is_count or is_range) and (fact.first or not measured):
            here = Spot(fact.round, "answer", fact.start, fact.end)
            yield Word(fact.text, fact.text, here, fact.first, is_number=True, is_amount=fact.kind in _AMOUNTS)


def _plain_words(answer: Passage) -> Iterator[Word]:
    """Those that could be the answer, and are not only how it is put."""
    text = answer.prose.text
    aside = _OPENS_AN_ASIDE.search(text)
    words = _words_of(answer, (0, aside.start() if aside else len(text)))
    return (word for word in words if not _FRAMES_AN_ANSWER.fullmatch(word.text))


def _words_of(answer: Passage, span: Span, fact: str = "") -> Iterator[Word]:
    for word in WORD.finditer(answer.prose.text, *span):
        if word[0].lower() not in FUNCTION_WORDS and len(word[0]) > 1:
            yield Word(word[0], fact or word[0], Spot(answer.round, "answer", *word.span()))


def _new(mentions: Mentions, words: list[Word]) -> list[Word]:
    """Numbers have been looked up by their value already."""
    spelled = {word.text.lower() for word in words if not word.is_number}
    given = mentions.in_prompt(spelled) if spelled else set()
    return [word for word in words if word.is_number or word.text.lower() not in given]
