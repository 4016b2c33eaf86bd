"""The one test of fiction: requests to make something up, where an unlikely word is the point. English only."""

import re

from proxy.analysis.text.regex import Regex

_INVITES_INVENTION = Regex(
    r"\b(?:write|tell|compose|give|make|create|draft|continue|sing)\b[^.?!\n]{0,50}?"
    r"\b(?:story|stories|tale|poem|haiku|limerick|sonnet|song|lyrics|joke|riddle|rap|slogan|tagline|scene|fiction)s?\b"
    r"|\b(?:role.?play|pretend|imagine|brainstorm|make up|invent an?|come up with)\b"
    r"|\b(?:suggest|pick|choose|think of)\b[^.?!\n]{0,30}?\b(?:name|title|number)s?\b",
    re.IGNORECASE,
)
_IS_FICTION = Regex(r"\b(?:role.?play|fictional|storyteller|(?:game|dungeon) master)", re.IGNORECASE)
_READ = 2000


def invites_invention(question: str, system: str) -> bool:
    return bool(_INVITES_INVENTION.search(question, 0, _READ) or _IS_FICTION.search(system, 0, _READ))
