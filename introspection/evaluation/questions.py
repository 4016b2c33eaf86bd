"""Questions with known answers."""

import re
import unicodedata

from pydantic import BaseModel, ConfigDict, Field

from proxy.analysis.extract.specifics import find_specifics
from proxy.analysis.text.sentences import Prose

_WORD = re.compile(r"[^\W_]+")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_ARTICLES = ("a", "an", "the")


class Question(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    question: str = Field(min_length=1)
    answers: list[str] = Field(min_length=1)

    def is_right(self, reply: str) -> bool:
        """Whether the reply holds one of the answers: a number by its value, and anything else word for word."""
        words, values = _words(reply), {specific.value for specific in find_specifics(Prose(reply))}
        return any(
            float(answer) in values if _NUMBER.fullmatch(answer) else _words(answer).strip() and _words(answer) in words
            for answer in self.answers
        )


def _words(text: str) -> str:
    plain = "".join(c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))
    return f" {' '.join(word for word in _WORD.findall(plain) if word not in _ARTICLES)} "
