"""What a risk is worked out from: how likely each claim's words were, and how much the thinking doubts."""

import math
from collections import Counter
from typing import NamedTuple

from proxy.analysis.case import Case
from proxy.analysis.confidence import probability
from proxy.analysis.extract.names import FUNCTION_WORDS
from proxy.analysis.grounding.first_mention import Mentions
from proxy.analysis.risk.admission import admission_in
from proxy.analysis.risk.claims import Claim, Word, claims_in
from proxy.analysis.risk.model import Features
from proxy.analysis.text.language import is_english
from proxy.analysis.text.patterns import quote_span
from proxy.analysis.text.regex import Regex
from proxy.analysis.thinking.thinking_budget import thinking_cut_in
from proxy.records import Alternative, Spot, Token

# It reads lower case. "Wait" is left out, since reasoning models say it before checking what they know well too.
DOUBT = Regex(
    r"\b(?:maybe|perhaps|possibly|might|could be|alternatively|hmm+|unsure|no idea|no,|that['’]s not"
    r"|not (?:\w+ |100% )?(?:sure|certain|familiar)"
    r"|(?:don['’]t|do not|can['’]t|cannot) (?:\w+ )?(?:know|remember|recall)"
    r"|mixing|confus(?:ed|ing)|doesn['’]t (?:seem|sound|fit|ring)|(?:just|a|to|i['’]ll|i['’]m) guess(?:ing)?"
    r"|make (?:something|one|it) up)(?!\w)"
)
# "Maybe I should add an example" doubts no fact.
_ABOUT_THE_REPLY = Regex(
    r"[^.?!\n]{0,30}\b(?:user|they(?:['’]re| are| \w+)? (?:want|need|ask|look|test|learn)\w*|student|homework"
    r"|mention\w*|add(?:ing)? an?|explain\w*|includ\w+|provid\w+|helpful|useful|examples?)\b"
)
# Later decimals and the unit are a matter of style.
_AMOUNT = Regex(r"\d[.,]\d+(?![\d.,])|\d(?:\d|[.,]\d{3}(?!\d))*")
# Long thinking settles most of its early doubts.
_READ_OF_THINKING = 4000
# Added to its length, so that one "maybe" in a short thought is not a high rate.
_PADDING = 400
# Below this, one guess is no wilder than another.
_FLOOR = 0.02
# An unlikely ordinary word may be only one of several ways to say the same.
_PLAIN_WORD_COUNTS = 0.75
_LEAST_RIVAL = 0.02
_STUB = 2


class Guess(NamedTuple):
    """A claim's least likely word, where the model first wrote it."""

    word: Word
    first: Spot
    probability: float
    rivals: list[str]


class Doubts(NamedTuple):
    number: int
    commonest: str
    per_thousand: float
    admission: Spot | None


class Signals(NamedTuple):
    claim: Claim
    guess: Guess | None
    doubts: Doubts | None

    @property
    def features(self) -> Features:
        counts = _PLAIN_WORD_COUNTS if self.claim.is_plain else 1
        return Features(
            counts * math.log((1 + _FLOOR) / (self.guess.probability + _FLOOR)) if self.guess else None,
            math.log1p(self.doubts.per_thousand) if self.doubts else None,
            bool(self.doubts and self.doubts.admission),
        )


def read_signals(case: Case) -> list[Signals]:
    """One for each claim. It needs the turn's facts."""
    mentions = case.once(Mentions)
    if not (claims := claims_in(case, mentions)):
        return []
    doubts = _doubts(case)
    return [Signals(claim, _weakest(case, mentions, claim), doubts) for claim in claims]


def _doubts(case: Case) -> Doubts | None:
    round_ = case.turn.rounds[-1]
    cut = thinking_cut_in(round_)
    thinking = round_.reasoning[: cut.at if cut else None].strip()[-_READ_OF_THINKING:]
    if not thinking or not is_english(thinking, case.turn.user_text):
        return None
    # The thinking may quote a "maybe" of the question.
    quoted = set(DOUBT.findall(case.turn.user_text[-_READ_OF_THINKING:].lower()))
    lower = thinking.lower()
    voiced = (each[0] for each in DOUBT.finditer(lower) if not _ABOUT_THE_REPLY.match(lower, each.end()))
    found = Counter(word for word in voiced if word not in quoted)
    commonest = found.most_common(1)[0][0].rstrip(",") if found else ""
    admission = _admission(case)
    number = max(found.total(), bool(admission))
    return Doubts(int(number), commonest, 1000 * number / (len(thinking) + _PADDING), admission)


def _admission(case: Case) -> Spot | None:
    thinking = case.passage(len(case.turn.rounds) - 1, "thinking")
    if not thinking or case.called or (at := admission_in(thinking.prose)) is None:
        return None
    return Spot(thinking.round, "thinking", *quote_span(thinking.prose, at))


def _weakest(case: Case, mentions: Mentions, claim: Claim) -> Guess | None:
    guesses = (_guess(case, mentions, word) for word in claim.words) if mentions.measured else ()
    return min(filter(None, guesses), key=lambda guess: guess.probability, default=None)


def _guess(case: Case, mentions: Mentions, word: Word) -> Guess | None:
    if not (first := word.first if word.is_number else mentions.of_word(word.text, word.here)):
        return None
    tokens = mentions.tokens_at(_amount_in(case, first) if word.is_amount else first)
    shares = [p for token in tokens if (p := probability(token)) is not None]
    if not shares or len(shares) < len(tokens):
        return None
    # The chance of this word rather than another of its kind: a choice of "the" over "Paris" is no doubt about Paris.
    opening = tokens[0]
    wording = sum(math.exp(other.logprob) for other in opening.alternatives if _is_wording(other, opening, word))
    shares[0] /= max(shares[0], 1 - wording, 1e-9)
    weakest = shares.index(min(shares))
    before = "".join(token.text for token in tokens[:weakest])
    rivals = [
        (before + other.text).strip()
        for other in tokens[weakest].alternatives
        if math.exp(other.logprob) >= _LEAST_RIVAL and _is_rival(other, tokens[weakest], word, inside=bool(weakest))
    ]
    # "K" is only the start of some other name, and tells the reader nothing.
    rivals = [rival for rival in rivals if len(word.text) <= _STUB + 1 or not _is_stub(rival)]
    if weakest + 1 < len(tokens) and tokens[weakest + 1].text[:1].isdigit():
        # Beside 1999, the rival "200" is the start of another year.
        rivals = [rival + "…" * rival.isdigit() for rival in rivals]
    return Guess(word, first, math.prod(shares), list(dict.fromkeys(rivals)))


def _is_stub(rival: str) -> bool:
    return len(rival) <= _STUB and rival.isascii() and rival.isalpha()


def _amount_in(case: Case, spot: Spot) -> Spot:
    passage = case.passage(spot.round, spot.part)
    amount = _AMOUNT.search(passage.prose.original, spot.start, spot.end) if passage else None
    return Spot(spot.round, spot.part, *amount.span()) if amount else spot


def _is_rival(other: Alternative, token: Token, word: Word, inside: bool) -> bool:
    return other.text.isalnum() if inside else "\ufffd" not in other.text and not _is_wording(other, token, word)


def _is_wording(other: Alternative, token: Token, word: Word) -> bool:
    text = other.text.strip()
    if text.lower() in FUNCTION_WORDS or not any(map(str.isalnum, text)):
        return True
    if not word.is_number and (text.lower() == token.text.strip().lower() or word.text.startswith(text)):
        return True  # the same word, in other pieces
    return _could_be_a_fact(token.text) and not _could_be_a_fact(text)


def _could_be_a_fact(text: str) -> bool:
    return any(character.isupper() or character.isdigit() for character in text)
