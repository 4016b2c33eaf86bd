"""Whether a sentence states its specifics as facts. English only, but for the commonest hedges."""

import re
from typing import Literal

from proxy.analysis.extract.specifics import Specific
from proxy.analysis.text.hedging import HEDGE
from proxy.analysis.text.regex import Regex
from proxy.analysis.text.sentences import Prose

Stance = Literal["stated", "hedged", "proposed", "incidental"]

_PROPOSAL = Regex(
    r"\b(?:for example|for instance|e\.g\.|example:|suppose|imagine|assum(?:e|ing)|let['’]s|let us|hypothetical\w*"
    r"|say,|something like|how about|what about|would you like|do you want|shall (?:i|we)"
    r"|i(?:['’]d| would)? (?:suggest|recommend|propose)|(?:you|we) (?:could|might)|i (?:can|could) (?:offer|book|do)"
    r"|aim for)(?!\w)|^\W{0,4}(?:try|consider|if)\b",
    re.IGNORECASE,
)
_MAKES_A_FILE = Regex(
    r"\b(?:create|creating|save|saving|put|place|add|write|store|make|name it|call it|new (?:file|folder|directory))\b",
    re.IGNORECASE,
)
_PROPOSES = {"path": [_MAKES_A_FILE], "domain": [Regex(r"\b(?:such as|like)\b")]}
_FOREIGN_HEDGE = Regex(
    r"\b(?:vielleicht|vermutlich|wahrscheinlich|ich glaube|peut-être|probablement|je (?:pense|crois)|quizás?|tal vez"
    r"|probablemente|creo que|talvez|acho que|forse|credo che|misschien|возможно|наверное)\b"
    r"|可能|大概|也许|たぶん|かもしれ",
    re.IGNORECASE,
)
_RESULT = Regex(
    r"[=≈×]|\b(?:(?:sub)?total\w*|sum|in all|(?:al)?together|combined|difference|average|mean|left|leav\w+|remain\w*"
    r"|sav(?:e|es|ing)|(?:more|less|fewer|\w+er) than|cheaper|dearer|increase|decrease|discount|change|(?:up|down) by"
    r"|so|therefore|thus|that['’]s|(?:that|which) is|comes? to|makes?|gives?|adds? up|each|apiece|ends?|arrives?)\b",
    re.IGNORECASE,
)
_QUOTES_A_PRICE = Regex(r"\b(?:costs?|priced?|sells?|retails?|charges?|fee|fare)\b", re.IGNORECASE)
_UNIT, _TO = r"(?: ?°[CF]?| ?[%€]|[a-z]{1,2})?", r"(?: ?[-–—] ?| (?:to|bis|à|a) )"
_BETWEEN, _AND = r"\b(?:[Bb]etween|[Zz]wischen|[Ee]ntre|[Tt]ra) \W{0,3}", rf"{_UNIT} (?:and|und|et|y|e) "
_RANGE = Regex(rf"{_BETWEEN}\d[\d.,]{{0,12}}{_AND}[$€£]?\d|\d{_UNIT}{_TO}[$€£]?\d")
_PLACEHOLDER = Regex(
    r"(?:^|[/.@])example\.|path[/\\]to|\byour[\w-]|\bmy[_-]?(?:app|project|site|file)|localhost|127\.0\.0\.1|0\.0\.0\.0",
    re.IGNORECASE,
)
# Numbers that point into the text or give a scale, and so say nothing of the world.
_POINTER = Regex(
    r"(?:\b(?:passage|step|option|source|document|part|item|point|question|case|scenario|method|figure|table|day|week"
    r"|review|example|solution|approach|tip|phase|round|trip|word count)s?:? #?(?:\d\d?(?:,? and |, | & |-))*"
    r"|out of (?:a possible )?|scale of (?:\d to )?|\d ?/ ?|#)\Z",
    re.IGNORECASE,
)
_IDIOM = Regex(
    r"\d+[ -]words?\b|(?:[5-7]|five|six|seven) days (?:a|per|of the) week|24/7"
    r"|24 hours a day|one day\b|100% (?:sure|certain)|\w+ sentences",
    re.I,
)


class Stances:
    def __init__(self, answer: Prose) -> None:
        self._answer = answer

    def of(self, specific: Specific) -> Stance:
        text, start = self._answer.text, specific.start
        if _IDIOM.match(text, start, start + 40) or (
            not specific.strong and _POINTER.search(text, max(0, start - 28), start)
        ):
            return "incidental"
        sentence = self._answer.sentence_at(start)
        if any(self._answer.in_sentence(hedge, start) is not None for hedge in (HEDGE, _FOREIGN_HEDGE)):
            return "hedged"
        cues = (_PROPOSAL, *_PROPOSES.get(specific.kind, ()))
        if any((cue := self._answer.in_sentence(pattern, start)) is not None and cue < start for pattern in cues):
            return "proposed"
        is_question = text[max(sentence[0], sentence[1] - 3) : sentence[1]].rstrip('*_")').endswith(("?", "？"))
        is_placeholder = specific.kind in ("link", "domain", "path") and _PLACEHOLDER.search(specific.text)
        return "proposed" if is_question or is_placeholder else "stated"

    def is_estimate(self, specific: Specific) -> bool:
        """Whether it is one end of a range of amounts, as in "boil it for 10 to 12 minutes"."""
        is_amount = specific.kind in ("number", "measurement", "price", "percentage")
        return is_amount and is_in_range(self._answer.text, specific.start, specific.end)

    def quotes_a_price(self, specific: Specific) -> bool:
        return self._answer.in_sentence(_QUOTES_A_PRICE, specific.start) is not None

    def is_result(self, specific: Specific) -> bool:
        return self._answer.in_sentence(_RESULT, specific.start) is not None


def is_in_range(text: str, start: int, end: int) -> bool:
    near = _RANGE.finditer(text, max(0, start - 30), end + 12)
    return any(found.start() < end and start < found.end() for found in near)
