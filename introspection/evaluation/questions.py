"""Questions with known answers."""

import re
import unicodedata

from pydantic import BaseModel, ConfigDict, Field

from proxy.analysis.extract.names import FUNCTION_WORDS
from proxy.analysis.extract.specifics import find_specifics
from proxy.analysis.text.sentences import Prose

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
# The signs of C++, F# and O+ belong to the word. In scripts without spaces, each character is one.
_WORD = re.compile(rf"[{_UNSPACED}]|\d+(?:\.\d+)+|[^\W_{_UNSPACED}]+(?:(?<=[^\W\d])[+#]+(?!\w))?")
_NUMBER = re.compile(r"[$€£]?(-?\d*\.?\d+) ?%?")
_THOUSANDS = re.compile(r"(?<![\d.,])\d{1,3}(?:[, ]\d{3})+(?!\d)")
_INITIALS = re.compile(r"\b(?:[A-Za-z]\.){2,}")
# A capital A is an article too, where it opens a sentence and an ordinary word follows.
_ARTICLE = re.compile(
    r"\b(?:a|[Aa]n|[Tt]he|THE)(?= +\W?\w)"
    r"|(?:^|(?<=[.!?] ))\W*A(?= +(?!(?:is|was|and|or|major|minor|flat|sharp|positive|negative)\b)\w)",
    re.M,
)


class Question(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    question: str = Field(min_length=1)
    answers: list[str] = Field(min_length=1)

    def is_right(self, reply: str) -> bool:
        """Whether the reply holds one of the answers: a number by its value, and anything else word for word."""
        return any(self._holds(reply, answer) for answer in self.answers)

    def _holds(self, reply: str, answer: str) -> bool:
        if number := _NUMBER.fullmatch(_plain(answer).strip()):
            value, stated, given = float(number[1]), _values(reply), _values(self.question)
            # A reply repeats the question's numbers on the way to its own.
            is_repeated = value in given and stated[-1:] != [value] and not set(stated) <= set(given)
            return value in stated and not is_repeated
        bare = _words(_ARTICLE.sub(" ", _plain(answer)))
        if FUNCTION_WORDS.issuperset(bare.split()) and " " in answer.strip():
            return _words(_plain(answer)) in _words(_plain(reply))  # "The Who" is not any "who"
        if not bare.strip():
            return bool(answer.strip()) and answer.strip() in reply
        return bare in _words(_ARTICLE.sub(" ", _plain(reply))) or (
            " " in bare.strip() and bare in _words(_plain(reply))
        )


def _plain(text: str) -> str:
    text = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    text = _THOUSANDS.sub(lambda number: re.sub(r"\D", "", number[0]), text)
    text = _INITIALS.sub(lambda letters: letters[0].replace(".", "") + " ", text)
    return text.replace("&", " and ").replace("−", "-").replace("♯", "#")


def _words(text: str) -> str:
    return f" {' '.join(_WORD.findall(text.casefold()))} "


def _values(text: str) -> list[float]:
    """A date counts by its year, and a figure such as "2 million" or "5 km" by its value."""
    values = []
    for specific in find_specifics(Prose(text)):
        if specific.value is not None and specific.kind not in ("date", "time"):
            values.append(specific.value)
        elif specific.kind == "date":
            values += map(float, re.findall(r"\d+", specific.text))
    return values
