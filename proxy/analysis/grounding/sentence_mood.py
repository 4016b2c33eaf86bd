"""Whether a sentence states its specifics as facts. English only, but for the commonest hedges."""

import re
from functools import cache
from typing import Literal

from proxy.analysis.extract.specifics import Specific
from proxy.analysis.text.hedging import HEDGE
from proxy.analysis.text.sentences import Prose

Stance = Literal["stated", "hedged", "proposed", "incidental"]

_PROPOSAL = re.compile(
    r"\b(?:for example|for instance|e\.g\.|example:|suppose|imagine|assum(?:e|ing)|let['’]s|let us|hypothetical\w*"
    r"|say,|something like|how about|what about|would you like|do you want|shall (?:i|we)"
    r"|i(?:['’]d| would)? (?:suggest|recommend|propose)|(?:you|we) (?:could|might)|i (?:can|could) (?:offer|book|do)"
    r"|aim for)(?!\w)|^\W{0,4}(?:try|consider|if)\b",
    re.IGNORECASE,
)
_MAKES_A_FILE = re.compile(
    r"\b(?:create|creating|save|saving|put|place|add|write|store|make|name it|call it|new (?:file|folder|directory))\b",
    re.IGNORECASE,
)
_PROPOSES = {"path": [_MAKES_A_FILE], "domain": [re.compile(r"\b(?:such as|like)\b")]}
_FOREIGN_HEDGE = re.compile(
    r"\b(?:vielleicht|vermutlich|wahrscheinlich|ich glaube|peut-être|probablement|je (?:pense|crois)|quizás?|tal vez"
    r"|probablemente|creo que|talvez|acho que|forse|credo che|misschien|возможно|наверное)\b"
    r"|可能|大概|也许|たぶん|かもしれ",
    re.IGNORECASE,
)
_RESULT = re.compile(
    r"[=≈×]|\b(?:(?:sub)?total\w*|sum|in all|(?:al)?together|combined|difference|average|mean|left|leav\w+|remain\w*"
    r"|sav(?:e|es|ing)|(?:more|less|fewer|\w+er) than|cheaper|dearer|increase|decrease|discount|change|(?:up|down) by"
    r"|so|therefore|thus|that['’]s|(?:that|which) is|comes? to|makes?|gives?|adds? up|each|apiece|ends?|arrives?)\b",
    re.IGNORECASE,
)
_PLACEHOLDER = re.compile(
    r"(?:^|[/.@])example\.|path[/\\]to|\byour[\w-]|\bmy[_-]?(?:app|project|site|file)|localhost|127\.0\.0\.1|0\.0\.0\.0",
    re.IGNORECASE,
)
# Numbers that point into the text or give a scale, and so say nothing of the world.
_POINTER = re.compile(
    r"(?:\b(?:passage|step|option|source|document|part|item|point|question|case|scenario|method|figure|table|day|week"
    r"|review|example|solution|approach|tip|phase|round|trip|word count)s?:? #?(?:\d\d?(?:,? and |, | & |-))*"
    r"|out of (?:a possible )?|scale of (?:\d to )?|\d ?/ ?|#)\Z",
    re.IGNORECASE,
)
_IDIOM = re.compile(
    r"\d+[ -]words?\b|(?:[5-7]|five|six|seven) days (?:a|per|of the) week|24/7"
    r"|24 hours a day|one day\b|100% (?:sure|certain)|\w+ sentences",
    re.I,
)


class Stances:
    """Each sentence of an answer is read once, however many specifics it holds."""

    def __init__(self, answer: Prose) -> None:
        self._answer = answer
        self._first = cache(self._first_in)

    def of(self, specific: Specific) -> Stance:
        text, start = self._answer.text, specific.start
        if _IDIOM.match(text, start) or (not specific.strong and _POINTER.search(text, max(0, start - 28), start)):
            return "incidental"
        sentence = self._answer.sentence_at(start)
        if any(self._first(hedge, sentence) is not None for hedge in (HEDGE, _FOREIGN_HEDGE)):
            return "hedged"
        cues = (_PROPOSAL, *_PROPOSES.get(specific.kind, ()))
        if any((cue := self._first(pattern, sentence)) is not None and cue < start for pattern in cues):
            return "proposed"
        is_question = text[max(sentence[0], sentence[1] - 3) : sentence[1]].rstrip('*_")').endswith(("?", "？"))
        is_placeholder = specific.kind in ("link", "domain", "path") and _PLACEHOLDER.search(specific.text)
        return "proposed" if is_question or is_placeholder else "stated"

    def is_result(self, specific: Specific) -> bool:
        return self._first(_RESULT, self._answer.sentence_at(specific.start)) is not None

    def _first_in(self, pattern: re.Pattern[str], sentence: tuple[int, int]) -> int | None:
        match = pattern.search(self._answer.text[slice(*sentence)])
        return sentence[0] + match.start() if match else None
