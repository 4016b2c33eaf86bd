"""What a question asks for, and the terms with which a reply answers it."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby, pairwise
from typing import Literal, NamedTuple

from proxy.analysis.extract.names import FUNCTION_WORDS, find_names
from proxy.analysis.extract.specifics import Specific, find_specifics
from proxy.analysis.text.language import is_english
from proxy.analysis.text.regex import Regex
from proxy.analysis.text.sentences import Prose

Wanted = Literal["time", "amount", "name", "verdict", "fact", "open"]

_FILLER_WORDS = """am any him me us them itself out up very really quite simply generally typically usually often
actually answer correct think believe sure certainly course hello hi hey ok okay well yes yeah yep nope thanks thank
please question s c l d ll ve re should must shall might had having get gets got use used using located situated
considered referred mr mrs dr sir jr sr ad ce here within upon whose whom
der die das den dem des ein eine einer ist sind war wurde es er sie und von im am aus zu mit ja
le la les un une du de est sont était il elle et en au dans par ce oui
el los las una son fue del por con si os um uma do da foi em sim di della che het een van это да"""
_FILLERS = FUNCTION_WORDS | frozenset(_FILLER_WORDS.split())
_DENIAL_WORDS = (
    "not no never cannot neither nor nicht kein keine keinen pas jamais não nunca non niet geen nie не 不 안"
)
_DENIALS = frozenset(_DENIAL_WORDS.split())
_HAN = "\u3400-\u9fff"
_TOKEN = Regex(
    rf"(?P<denial>\b[A-Za-z]{{1,8}}n['’]t\b|不(?!过)|没有?|沒有?|ません|ない|않|아니|아닙)"
    rf"|(?P<han>(?:(?![不没沒是的了在为為和于於有由也都它吗呢])[{_HAN}])+)|[ァ-ヺー]+|(?:[A-Z]\.){{2,6}}"
    rf"|[^\W_{_HAN}\u3040-\u30ff](?:[^\W_{_HAN}\u3040-\u30ff]|[\u0300-\u036f\u0900-\u0963])*(?:\+\+|#)?(?:['’]s\b)?"
    r"|(?P<pause>[,;()，、；（）—]| [-–] )"
)
_ENDING = Regex(
    r"(?<=\w{3})(?:ies|ied|ing|ed|es|(?<![su])s|e|y)\Z"
    r"|(?<=\w\w)(?:입니다|이다|예요|에서|[은는을를의])\Z"
)
_CONTRAST = Regex(
    r"(?<=question),|\b(?:but|however|although|though|while|whereas|aber|sondern|mais|pero|sino)\b"
    r"|;|但是?|而是|, and (?=\w+ (?:is|was|the) )",
    re.I,
)
_ASIDE = Regex(
    r"\b(?:(?:people|many|some) (?:\w+ )?(?:think|believe|assume)|often (?:thought|mistaken|assumed)|misconception"
    r"|as an AI|(?:good|great|easy) (?:question|one)|(?:happy|glad) to help|let me (?:think|see))",
    re.I,
)
_PASSED_OVER = Regex(r"(?:rather than|instead of|unlike)\b", re.I)
_NO_DENIAL = Regex(r"(?:not (?:only|just)|no\. ?\d|no doubt)", re.I)
_ORDINAL_WORDS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth"
_ORDINALS = {word: str(n) for n, word in enumerate(_ORDINAL_WORDS.split(), 1)}
_DESCRIBES = Regex(
    r"[A-Z][a-z]+(?:ish|an|ese|nch|tch|eek|['’]s|ical) (?!(?:and|or|in|of|wrote|won)\b)[a-z]+(?<!ed)(?<!s)\b"
)
_WANTED: dict[Wanted, str] = {
    "time": r"(?:^|[.,?] )(?:\w+ )?when (?:did|was|is|were|does|do|will|are|has)\b|^when\b"
    r"|\b(?:what|which) (?:year|date|time)\b"
    r"|\b(?:wann|quand|cuándo|quando|когда)\b|哪一?年|何时|什么时候|何年|いつ|언제",
    "amount": r"\bhow (?:many|much|long|old|far|tall|high|big|deep|fast|heavy)\b|\d ?[+*×÷^] ?\d|\d [-/x] \d"
    r"|\d (?:plus|minus|times|divided)|\bwhat (?:age|percent)"
    r"|\b(?:wie ?viele?|combien|cuánt[oa]s?|сколько)\b|多少|いくつ",
    "open": r"^(?:\w+ ){0,2}(?:write|suggest|recommend|explain|describe|summari[sz]e|draft|compose|brainstorm|why)\b"
    r"|^(?:give|tell|name|pick)(?: me)? (?:an?|some|about)\b|\bhow (?:do|can|should|to|are you)\b"
    r"|\bwhat (?:should|can) (?:i|we)\b"
    r"|\b(?:a good|any (?:tips|ideas)|your favou?rite|you (?:think|recommend|suggest)|best way|should i \w+\?)"
    r"|^(?:hi|hello|hey|thanks|thank you)\b[^?]*\Z"
    r"|\b(?:warum|pourquoi|por qué|schreibe?|écris|escribe)\b|为什么|推荐|建议|おすすめ",
    "verdict": r"(?:^|[.!] )(?:is|are|was|were|do|does|did|can|could|should|will|has|have|ist|est-ce)\b"
    r"(?! you (?:tell|know|name|give))|吗",
    "name": r"\b(?:who|whom|whose|wer|qui|quién|кто)\b|谁|誰|누구",
}
_ASKS = {wanted: Regex(pattern) for wanted, pattern in _WANTED.items()}
_INQUIRES = Regex(r"[?？]|\b(?:wh(?:at|ats|ich|ere|en)|how|tell me|name|find|calculate|convert)\b|什么|哪|ですか")
_ADVICE = Regex(r"\b(?:should|shall|would you|best|worth|recommend|suggest)\b")
_HARD_SPACE = Regex(r"[\u00a0\u202f](?!(?<=\d.)\d{3}(?!\d))")
_TITLE_GOES_ON = Regex(r"(?<![.!?] Not)(?<![.!?] No) (?:[a-z]{1,3} )?[A-Z]")
# "US", "vitamin C" and the option "A", but neither "I" nor the article.
_LETTERS = Regex(r"\w\w|[B-HJ-Z](?!['’])|A(?! \w)")
_WITH_NEXT_WORD = Regex(r"\S{1,10} \w{1,20}")
MOST_TERMS = 60
_OPENING, _CLOSING = 700, 300


class Term(NamedTuple):
    """A specific, a name, or any other word that carries meaning. `words` are without case, accents and endings."""

    words: tuple[str, ...]
    start: int
    end: int
    is_name: bool = False
    specific: Specific | None = None
    denied: bool = False
    phrase: int = 0


class Question:
    def __init__(self, text: str) -> None:
        self.text = text = _ends(text)
        lowered = text.strip().lower()
        self.wanted: Wanted = next((wanted for wanted, asks in _ASKS.items() if asks.search(lowered)), "fact")
        is_question = not lowered or self.wanted != "fact" or bool(_INQUIRES.search(lowered))
        seeks_advice = self.wanted in ("fact", "name") and bool(_ADVICE.search(lowered))
        self.has_one_answer = self.wanted != "open" and is_question and not seeks_advice
        self.terms = [term for clause in _clauses(Prose(text), "") for term in clause.terms]
        self.words = {word for term in self.terms for word in term.words}
        self.keys = {term.specific.key for term in self.terms if term.specific}

    def said(self, term: Term) -> bool:
        if term.specific:
            return term.specific.key in self.keys
        return self.words.issuperset(term.words) or (is_unspaced(term.words[0]) and term.words[0] in self.text)


class Clause(NamedTuple):
    text: str
    terms: list[Term]
    sentence: int
    denies: bool

    def echo(self, question: Question) -> int:
        return len({word for term in self.terms if not term.denied for word in term.words} & question.words)

    def gives_a_name(self, question: Question) -> bool:
        return any(term.is_name and not question.said(term) for term in self.terms)

    @property
    def is_aside(self) -> bool:
        return bool(_ASIDE.search(self.text))


class Gist:
    """`new` is what the reply adds to the question, and `lead` the part of that in the clause which answers."""

    def __init__(self, text: str, question: Question) -> None:
        self.whole = text
        self.text = text = _ends(text)
        self.clauses = _clauses(Prose(text), question.text.lower())
        self.terms = [term for clause in self.clauses for term in clause.terms]
        self.new = [term for term in self.terms if not question.said(term)]
        self.main = _answering(self.clauses, question)
        self.lead = [term for term in self.main.terms if not question.said(term)][:MOST_TERMS]


def is_unspaced(word: str) -> bool:
    return "\u3040" <= word[0] <= "\ud7ff"


def _ends(text: str) -> str:
    """An answer stands at the start or at the end, so a long text is read without its middle."""
    if len(text) > _OPENING + _CLOSING:
        opening, closing = text[:_OPENING].rsplit(maxsplit=1)[:1], text[-_CLOSING:].split(maxsplit=1)[-1:]
        text = "\n".join(opening + closing)
    return _HARD_SPACE.sub(" ", text)


def _answering(clauses: list[Clause], question: Question) -> Clause:
    """The first clause with news, unless one near it takes up more of the question or gives the name asked for."""
    plain = [clause for clause in clauses if not clause.is_aside] or clauses
    telling = [clause for clause in plain if any(not t.denied and not question.said(t) for t in clause.terms)]
    picks_an_option = " or " in question.text and plain and plain[0].terms and all(map(question.said, plain[0].terms))
    if not telling or picks_an_option:
        return next((clause for clause in plain if clause.terms), Clause("", [], 0, False))
    near = [clause for clause in telling if clause.sentence <= telling[0].sentence + 1]
    first, best = telling[0], max(near, key=lambda clause: clause.echo(question))
    is_bare = len(first.terms) <= 2 and first.sentence != best.sentence
    is_preamble = not first.echo(question) or (first.gives_a_name(question) and best.gives_a_name(question))
    main = best if not is_bare and (best.sentence == first.sentence or is_preamble) else first
    if question.wanted == "name" and not main.gives_a_name(question):
        main = next((clause for clause in near if clause.gives_a_name(question)), main)
    if main.text.rstrip().endswith(":"):
        return main._replace(terms=[t for clause in clauses if clause.sentence >= main.sentence for t in clause.terms])
    return main


def _clauses(prose: Prose, asked: str) -> list[Clause]:
    text = prose.original
    specifics = find_specifics(prose)[::-1]
    foreign = not is_english(text)
    names = dict(find_names(prose))
    clauses = []
    for number, (start, end) in enumerate(prose.sentences):
        cuts = [start, *(cut.start() for cut in _CONTRAST.finditer(text, start + 1, end)), end]
        for left, right in pairwise(cuts):
            terms, denies = _terms(text, left, right, specifics, asked)
            clauses.append(Clause(text[left:right], list(_joined(text, terms, names, foreign)), number, denies))
    return clauses


def _terms(text: str, start: int, end: int, waiting: list[Specific], asked: str) -> tuple[list[Term], bool]:
    """Also whether the clause denies something. `waiting` holds the specifics still to come, the next one last."""
    terms: list[Term] = []
    done, phrase, denied, denies = start, 0, False, False
    for token in _TOKEN.finditer(text, start, end):
        left, right = token.span()
        if left < done:
            continue
        word = token[0].lower()
        if waiting and waiting[-1].start < right:
            specific = waiting.pop()
            terms.append(Term((_stem(specific.text),), specific.start, specific.end, False, specific, denied, phrase))
            right = max(right, specific.end)
        elif token.lastgroup == "pause":
            phrase, denied = phrase + 1, False
        elif token.lastgroup == "denial" or word in _DENIALS:
            quoted = (pair := _WITH_NEXT_WORD.match(text, left)) and pair[0].lower() in asked
            if not (quoted or _NO_DENIAL.match(text, left) or _is_title(text, token)):
                denied = denies = True
        elif word in ("rather", "instead", "unlike"):
            denied = denied or bool(_PASSED_OVER.match(text, left))
        elif token.lastgroup == "han":
            terms += [Term((text[i:j],), i, j, denied=denied, phrase=phrase) for i, j in _pieces(token, asked)]
        elif word in _ORDINALS or word not in _FILLERS or (token[0].isupper() and _LETTERS.match(text, left)):
            terms.append(Term((_stem(word),), left, right, token[0][0].isupper(), None, denied, phrase))
        done = right
    return terms, denies


def _is_title(text: str, denial: re.Match[str]) -> bool:
    """As in "You Can't Hurry Love", where nothing is denied."""
    has_a_capital = denial[0][0].isupper() and not denial[0].isupper()
    return has_a_capital and denial.start() > 0 and bool(_TITLE_GOES_ON.match(text, denial.end()))


def _pieces(run: re.Match[str], asked: str) -> Iterator[tuple[int, int]]:
    """Chinese has no spaces, so a run is cut where the question's own wording starts and ends."""
    text, position = run[0], run.start()
    echoed = [False, *(text[i : i + 2] in asked for i in range(len(text) - 1)), False]
    for _, group in groupby(echoed[i] or echoed[i + 1] for i in range(len(text))):
        length = len(list(group))
        yield position, position + length
        position += length


def _joined(text: str, terms: list[Term], names: dict[int, int], foreign: bool) -> Iterator[Term]:
    """Capitalised words in a row are one name."""
    index = 0
    while index < len(terms):
        term, first = terms[index], index
        index += 1
        if not term.is_name:
            yield term
            continue
        reach = names.get(term.start, 0)
        while index < len(terms) and terms[index].is_name and index - first < 8:
            if terms[index].end > reach and text[terms[index - 1].end : terms[index].start] not in (" ", "-", ". "):
                break
            index += 1
        words = tuple(each.words[0] for each in terms[first:index])
        end = terms[index - 1].end
        if end - term.start > 5 and text[term.start : end].isupper() and "." not in text[term.start : end]:
            yield from (shouted._replace(is_name=False) for shouted in terms[first:index])
        else:
            is_adjective = len(words) == 1 and not foreign and _DESCRIBES.match(text, term.start)
            yield term._replace(words=words, end=end, is_name=not is_adjective)


@lru_cache(maxsize=8192)
def _stem(word: str) -> str:
    word = word.casefold().removesuffix("'s").removesuffix("’s").replace(".", "") or word
    if not word.isascii() and not is_unspaced(word):
        word = "".join(c for c in unicodedata.normalize("NFKD", word) if not "\u0300" <= c <= "\u036f") or word
    return _ORDINALS.get(word) or _ENDING.sub("", word)
