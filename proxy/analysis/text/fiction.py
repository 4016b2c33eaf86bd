"""The one test of fiction: requests to make something up, where an unlikely word is the point.

It knows English, and the plainest requests in German, French, Spanish, Italian and Portuguese.
"""

import re
from collections.abc import Sequence

from proxy.analysis.text.regex import Regex

_INVITES_INVENTION = Regex(
    r"\b(?:write|tell|compose|give|make|create|draft|continue|sing)\b[^.?!\n]{0,50}?"
    r"\b(?:story|stories|tale|poem|haiku|limerick|sonnet|song|lyrics|joke|riddle|rap|slogan|tagline|scene|fiction)s?\b"
    r"|\b(?:write|compose|draft|continue)\b(?:(?!summar|review|essay|about)[^.?!\n]){0,50}?"
    r"\b(?:novel|screenplay|fanfic|monologue|fable|backstory)\b"
    r"|\b(?:describe|create|design|generate)\b[^.?!\n]{0,60}?\b(?:fictional|imaginary|fantasy(?! foot)|d&d|dnd|rpg)\b"
    r"|\b(?:role.?play|pretend|imagine|brainstorm|invent an?|come up with)\b|\bmake up (?:an?|some)\b|^\W*make up\b"
    r"|\b(?:suggest|pick|choose|think of)\b[^.?!\n]{0,30}?\b(?:name|title|number)s?\b"
    r"|\b(?:schreib|erzähl|erfind|[ée]cri[sv]|racont|invent[ae]|escrib|cu[eé]nta|scrivi|raccont|escrev|cont[ae]\b)"
    r"[^.?!\n]{0,40}?\b(?:eine (?:\w+ ){0,2}\w*geschichte|gedicht|märchen|witz|une (?:\w+ )?histoire|poème|conte|blague"
    r"|cuento|u[nm]a (?:hi)?st[oó]ria|poema|chiste|poesia|fiaba|barzelletta|conto|piada)\b",
    re.IGNORECASE,
)
_SETTING = (
    r"space ?(?:station|ship)|starship|wizard|sorcere\w+|dragon|elf|elven|dwarf|pirate|vampire|tavern|innkeeper"
    r"|medieval|cyberpunk|post-apocalyptic|(?:fantasy|magical) (?:world|realm|kingdom)"
)
_STARTS_A_GAME = Regex(
    r"\b(?:role.?play|rollenspiel|jeu de rôle|juego de rol|(?:stay|remain|staying) in character|break character"
    r"|(?:game|dungeon) master|text adventure|let['’]s pretend|pretend (?:that )?(?:you|we|to be))"
    rf"|\b(?:you(?: are|['’]re| play)|act as) [^.?!\n]{{0,60}}?\b(?:{_SETTING})\b",
    re.IGNORECASE,
)
_IS_FICTION = Regex(r"\b(?:fictional|storyteller)", re.IGNORECASE)
_READ = 2000
_OPENING = 400
_FIRST_QUESTIONS = 2


def invites_invention(question: str, system: str, earlier: Sequence[str] = ()) -> bool:
    """`earlier` is what the user said before: a role-play is set up once, and goes on without being named again."""
    return bool(
        _INVITES_INVENTION.search(question, 0, _READ)
        or _IS_FICTION.search(system, 0, _READ)
        or _STARTS_A_GAME.search(system, 0, _READ)
        or any(_STARTS_A_GAME.search(text, 0, _OPENING) for text in (question, *earlier[:_FIRST_QUESTIONS]))
    )
