"""Whether the model was given something to answer from, or was left to its memory."""

import re
from collections.abc import Sequence

from proxy.analysis.extract.specifics import scan
from proxy.analysis.grounding.sources import Source
from proxy.analysis.text.regex import Regex

# Material from further back than this many user messages is taken to be about something else.
_RECENT_QUESTIONS = 3
_DOCUMENT = 700
_LONGEST_PUZZLE = 1500
_SHORTEST_PASTE = 100
_LONGEST_QUESTION = 300
_SAMPLE = 2000
_FEWEST_FACTS = 3
_POINTS_AT_TEXT = Regex(
    r"\bsummar(?:y|i[sz]e)|\btl;?dr|<(?:context|document|source)|\b(?:context|passage|document|article|notes?) ?\d?:"
    r"|\b(?:following|this|these|attached|provided|given|the|my) (?:\w+ )?"
    r"(?:text|article|document|passage|report|context|data|email|notes|log|transcript|excerpt|listing|spec)s?\b",
    re.IGNORECASE,
)
_ASKS_A_PRICE = Regex(r"\b(?:costs?|prices?|how much (?:is|are|for))\b", re.IGNORECASE)
_ASKS_TO_WORK_OUT = Regex(
    r"\b(?:how (?:many|much|long|far|old|fast|can|do|would|should)|calculate|solve|puzzle|riddle|probability"
    r"|compute|convert|split|work out"
    r"|what (?:is|was|will be|would be) the (?:total|sum|average|minimum|maximum)|(?:should|would|do) you)\b",
    re.IGNORECASE,
)


def has_material(sources: Sequence[Source]) -> bool:
    questions = [index for index, source in enumerate(sources) if source.kind == "user"]
    oldest = questions[-_RECENT_QUESTIONS] if len(questions) > _RECENT_QUESTIONS else 0
    recent = sources[oldest:]
    return (
        any(kind == "tool" and text and not text.isspace() for kind, text in recent)
        or any(kind == "user" and _is_pasted(text) for kind, text in recent)
        or _is_briefing("\n".join(text[:_SAMPLE] for kind, text in sources if kind == "system")[: 2 * _SAMPLE])
    )


def asks_a_price(sources: Sequence[Source]) -> bool:
    questions = [text for kind, text in sources if kind == "user"][-_RECENT_QUESTIONS:]
    return any(_ASKS_A_PRICE.search(text, 0, _LONGEST_QUESTION) for text in questions)


def is_puzzle(question: str) -> bool:
    """A short problem that the reply is meant to work on."""
    if len(question) <= _LONGEST_QUESTION and ("?" in question or "？" in question):
        return True
    return len(question) <= _LONGEST_PUZZLE and bool(_ASKS_TO_WORK_OUT.search(question))


def _is_pasted(text: str) -> bool:
    if len(text) > _LONGEST_PUZZLE:
        return True
    if len(text) >= _SHORTEST_PASTE and _POINTS_AT_TEXT.search(text):
        return True
    return not is_puzzle(text) and (len(text) >= _DOCUMENT or _is_full_of_facts(text))


def _is_briefing(system: str) -> bool:
    return _is_full_of_facts(system) or (len(system) >= _DOCUMENT and bool(_POINTS_AT_TEXT.search(system)))


def _is_full_of_facts(text: str) -> bool:
    """Bare numbers are left out, because instructions are full of them. So is the clock that many prompts give."""
    kinds = [found.kind for found in scan(text) if found.kind != "number"]
    facts = len(kinds) - ("date" in kinds) - ("date" in kinds and "time" in kinds)
    return facts >= max(_FEWEST_FACTS, len(text) / 400)
