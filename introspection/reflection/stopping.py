"""When a loop has nothing new to say."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from introspection.reflection.similarity import compared_text, similarity, words_of
from proxy.analysis.agreement.compare import Relation, compare
from proxy.analysis.extract.names import FUNCTION_WORDS
from proxy.analysis.extract.specifics import find_specifics
from proxy.analysis.text.sentences import Prose
from proxy.records import Json, Turn

Compared = Literal["answer", "all"]
THRESHOLD = 0.9
_DENIAL = re.compile(
    r"not?|never|cannot|neither|nor|none|nothing|nobody|nowhere|without|\w+n't"
    r"|nicht|nein|kein\w*|nie|pas|jamais|non|não|nunca|niet|geen|inte|ikke|değil|не|нет|ні|δεν"
)
_COUNT = re.compile(
    r"zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w{3,5}teen|half|once|twice|first|second|third"
    r"|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|dozen|hundred|thousand|\w{1,3}illion|yes|true|false"
)
_REVERSING = ("un", "in", "im", "il", "ir", "non", "dis")


@dataclass(frozen=True)
class Rule:
    question: str
    threshold: float = THRESHOLD
    compare: Compared = "answer"

    def entry(self, turns: Sequence[Turn]) -> Json:
        """What a loop's state says of the last of its turns."""
        last, pair = turns[-1], turns[-2:] if len(turns) > 1 else None
        return {
            "number": len(turns),
            "turn_id": last.id,
            "similarity": self._similarity(pair[0], last) if pair else None,
            "agreement": agreement(self.question, pair[0].answer, last.answer) if pair else None,
        }

    def ending(self, turns: Sequence[Turn]) -> Json | None:
        """`stopped` and `cycle`, if the last turn repeats an earlier one."""
        for number in range(len(turns) - 1, 0, -1):
            if self._repeats(turns[number - 1], turns[-1]):
                if number == len(turns) - 1:
                    return {"stopped": "converged", "cycle": None}
                # With only empty answers in between, it has not been anywhere else.
                if any(turn.answer.strip() for turn in turns[number:-1]):
                    return {"stopped": "cycle", "cycle": [number, len(turns)]}
        return None

    def _repeats(self, earlier: Turn, later: Turn) -> bool:
        score = self._similarity(earlier, later)
        is_similar = score is not None and score >= self.threshold
        return is_similar and agreement(self.question, earlier.answer, later.answer) == "same"

    def _similarity(self, a: Turn, b: Turn) -> float | None:
        return similarity(*(compared_text(reasoning_of(turn), turn.answer, self.compare) for turn in (a, b)))


def reasoning_of(turn: Turn) -> str:
    return "\n\n".join(round_.reasoning.strip() for round_ in turn.rounds if round_.reasoning.strip())


def agreement(question: str, a: str, b: str) -> Relation:
    """`compare` judges the main point. Answers that share it are still "unclear" while any detail changes."""
    relation = compare(question, a, b)
    return "unclear" if relation == "same" and a.split() != b.split() and _details_differ(a, b) else relation


def _details_differ(a: str, b: str) -> bool:
    first, second = words_of(a), words_of(b)
    # In a script without capitals any word may be a name, and so may any figure or sign.
    telling = {word.casefold() for word in first + second if not (word.islower() and word.replace("'", "").isalpha())}
    first, second = ([word.casefold() for word in words] for words in (first, second))
    vocabulary = {*first, *second}
    opposites = ({word, prefix + word} for word in vocabulary for prefix in _REVERSING)
    telling = telling.union(*(pair for pair in opposites if pair <= vocabulary)) - FUNCTION_WORDS
    if _details(first, telling) != _details(second, telling):
        return True
    ours, theirs = ([specific.key for specific in find_specifics(Prose(text))] for text in (a, b))
    return ours != theirs or _lookalikes(a) != _lookalikes(b)


def _details(words: list[str], telling: set[str]) -> list[list[str]]:
    """In their order. A denial takes the next word along, so that moving it is a change."""
    return [
        words[index : index + (2 if _DENIAL.fullmatch(word) else 1)]
        for index, word in enumerate(words)
        if word in telling or _DENIAL.fullmatch(word) or _COUNT.fullmatch(word)
    ]


def _lookalikes(text: str) -> list[str]:
    """Names that are spelt like small words, as in "plan A" or "in May"."""
    return [word for word in re.findall(r"(?<=\w )[A-Z]\w*", text) if word != "I" and word.lower() in FUNCTION_WORDS]
