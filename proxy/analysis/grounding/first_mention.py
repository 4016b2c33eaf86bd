"""Where the model first produced something, and how sure it was there.

An answer copies its thinking at nearly 100%, so a fact has to be scored at its first mention.
"""

from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cache, cached_property

from proxy.analysis.case import Case
from proxy.analysis.confidence import probability
from proxy.analysis.extract.specifics import Specific, scan
from proxy.analysis.text.regex import Regex
from proxy.analysis.text.sentences import Prose
from proxy.records import Spot, Token
from proxy.wire.think_tags import Span

WORD = Regex(r"[^\W_]+")
# Chinese and Japanese put no spaces between words.
UNSPACED = Regex(r"[\u3040-\u30ff\u3400-\u9fff]")
_Index = dict[Hashable, Span]
# A first mention is looked for this far back, so that a round of a long turn costs no more than an early one.
_ROUNDS_BACK = 4
_NEWEST = 6
_PIECE = 65_536
# Up to this many words are looked for one by one, which is quicker than splitting a long prompt into all of its own.
_FEW_WORDS = 24
_AS_SPACES = bytes(byte if byte > 127 or chr(byte).isalnum() else 32 for byte in range(256)).lower()


class Mentions:
    def __init__(self, case: Case) -> None:
        self._case = case
        self._tokens: dict[tuple[int, str], tuple[list[int], list[Token]]] = {}
        self._specifics, self._words = cache(_specifics_in), cache(_words_in)
        self._near = cache(lambda number: case.passages(number - _ROUNDS_BACK, number))

    @cached_property
    def measured(self) -> bool:
        rounds = self._case.turn.rounds[max(0, self._case.since - _ROUNDS_BACK) :]
        return any(token.logprob is not None for round_ in rounds for token in round_.tokens)

    def of_specific(self, specific: Specific, here: Spot) -> Spot:
        # The thinking may have the bare number, and the answer its unit too.
        return self._earliest(self._specifics, (specific.key, specific.value), here)

    def of_word(self, word: str, here: Spot) -> Spot:
        if UNSPACED.match(word):
            return self._earliest(lambda prose: _anywhere(word, prose), (word,), here)
        return self._earliest(self._words, (word.lower(),), here)

    def _earliest(self, index: Callable[[Prose], _Index], keys: Sequence[Hashable], here: Spot) -> Spot:
        for number, part, prose in self._near(here.round):
            if spans := [span for span in map(index(prose).get, keys) if span]:
                found = Spot(number, part, *min(spans))
                return here if (number, part) == (here.round, here.part) and here.start <= found.start else found
        return here

    def in_prompt(self, words: Iterable[str], messages: int | None = None) -> set[str]:
        """Those of the lower-case `words` that the model was given, in its own earlier replies too."""
        wanted = {word.encode(): word for word in words}
        found = set()
        for piece in self._prompt_pieces(messages):
            plain = (piece if piece.isascii() else " ".join(WORD.findall(piece.lower()))).encode().translate(_AS_SPACES)
            if len(wanted) <= _FEW_WORDS:
                padded = b" %b " % plain
                hits = {word for word in wanted if b" %b " % word in padded}
            else:
                hits = wanted.keys() & plain.split()
            found |= {wanted.pop(word) for word in hits}
            if not wanted:
                break
        return found

    def tokens_at(self, spot: Spot) -> list[Token]:
        if (spot.round, spot.part) not in self._tokens:
            own = [token for token in self._case.turn.rounds[spot.round].tokens if token.part == spot.part]
            self._tokens[spot.round, spot.part] = [token.offset for token in own], own
        offsets, tokens = self._tokens[spot.round, spot.part]
        return tokens[max(0, bisect_right(offsets, spot.start) - 1) : bisect_right(offsets, spot.end - 1)]

    def weakest(self, spot: Spot) -> Token | None:
        scored = [token for token in self.tokens_at(spot) if probability(token) is not None]
        return min(scored, key=lambda token: token.logprob or 0, default=None)

    def probability(self, spot: Spot) -> float | None:
        token = self.weakest(spot)
        return probability(token) if token else None

    def _prompt_pieces(self, messages: int | None) -> Iterator[str]:
        """The newest first, where a name most often comes from."""
        case = self._case
        given = [message.text for message in case.messages[:messages] if message.role != "assistant"]
        yield from _pieces(given[-_NEWEST:])
        tools = [f"{tool.name} {tool.description}" for tool in case.tools]
        yield from _pieces([*given[:-_NEWEST], *case.earlier_replies, *tools])


def _pieces(texts: list[str]) -> Iterator[str]:
    text = "\n".join(texts)
    return (text[start : start + _PIECE + 64] for start in range(0, len(text), _PIECE))


def _specifics_in(prose: Prose) -> _Index:
    return {found.key: (found.start, found.end) for found in reversed(scan(prose.original))}


def _anywhere(word: str, prose: Prose) -> _Index:
    start = prose.original.find(word)
    return {word: (start, start + len(word))} if start >= 0 else {}


def _words_in(prose: Prose) -> _Index:
    first: _Index = {}
    for word in WORD.finditer(prose.original):
        first.setdefault(word[0].lower(), word.span())
    return first
