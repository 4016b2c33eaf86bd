"""Where the model first produced something, and how sure it was there.

An answer copies its thinking at nearly 100%, so a fact has to be scored at its first mention.
"""

from bisect import bisect_right
from collections.abc import Hashable, Iterable
from functools import cached_property

from proxy.analysis.case import Case, Passage
from proxy.analysis.confidence import probability
from proxy.analysis.extract.specifics import Specific, scan
from proxy.analysis.text.regex import Regex
from proxy.records import Spot, Token

WORD = Regex(r"[^\W_]+")
_PIECE = 65_536
# Up to this many words are looked for one by one, which is quicker than splitting a long prompt into all of its own.
_FEW_WORDS = 24
_AS_SPACES = bytes(byte if byte > 127 or chr(byte).isalnum() else 32 for byte in range(256)).lower()


class Mentions:
    def __init__(self, case: Case) -> None:
        self._case = case
        self._tokens: dict[tuple[int, str], tuple[list[int], list[Token]]] = {}

    @cached_property
    def measured(self) -> bool:
        return any(token.logprob is not None for round_ in self._case.turn.rounds for token in round_.tokens)

    def of_specific(self, specific: Specific, here: Spot) -> Spot:
        # The thinking may have the bare number, and the answer its unit too.
        spots = (self._specifics.get(key) for key in (specific.key, specific.value))
        return min([here, *filter(None, spots)], key=_order)

    def of_word(self, word: str, here: Spot) -> Spot:
        return min(self._words.get(word.lower(), here), here, key=_order)

    def in_prompt(self, words: Iterable[str]) -> set[str]:
        """Those of the lower-case `words` that the model was given, in its own earlier replies too."""
        wanted = {word.encode(): word for word in words}
        found = set()
        for piece in self._prompt_pieces():
            if not wanted:
                break
            plain = (piece if piece.isascii() else " ".join(WORD.findall(piece.lower()))).encode().translate(_AS_SPACES)
            if len(wanted) <= _FEW_WORDS:
                padded = b" %b " % plain
                hits = {word for word in wanted if b" %b " % word in padded}
            else:
                hits = wanted.keys() & plain.split()
            found |= {wanted.pop(word) for word in hits}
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

    def _prompt_pieces(self) -> Iterable[str]:
        given = [message.text for message in self._case.messages if message.role != "assistant"]
        given += self._case.earlier_replies
        text = "\n".join([*given, *(f"{tool.name} {tool.description}" for tool in self._case.tools)])
        return (text[start : start + _PIECE + 64] for start in range(0, len(text), _PIECE))

    @cached_property
    def _passages(self) -> list[Passage]:
        passages = self._case.thinking + self._case.answers
        return sorted(passages, key=lambda passage: (passage.round, passage.part == "answer"))

    @cached_property
    def _specifics(self) -> dict[Hashable, Spot]:
        first: dict[Hashable, Spot] = {}
        for number, part, prose in self._passages:
            for specific in scan(prose.original):
                first.setdefault(specific.key, Spot(number, part, specific.start, specific.end))
        return first

    @cached_property
    def _words(self) -> dict[str, Spot]:
        first: dict[str, Spot] = {}
        for number, part, prose in self._passages:
            for word in WORD.finditer(prose.original):
                if (lower := word[0].lower()) not in first:
                    first[lower] = Spot(number, part, *word.span())
        return first


def _order(spot: Spot) -> tuple[int, bool, int]:
    return spot.round, spot.part == "answer", spot.start
