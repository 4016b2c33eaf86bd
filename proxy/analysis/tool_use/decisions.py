"""Where thinking decides to call an offered tool, and does not think better of it. English only."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from proxy.analysis.text.patterns import around, phrases, unquoted
from proxy.analysis.text.regex import Regex
from proxy.analysis.text.sentences import Prose
from proxy.analysis.tool_use.announcements import names_tool, stated_actions
from proxy.analysis.tool_use.names import short_name
from proxy.wire.dialects.base import Tool

# A decision that long thinking never comes back to has been dropped.
_REACH = 3000
_LAST_WORDS = 300
_MOST_VERBS = 30
_VERB = Regex(r"\b(?:[Cc]all|[Uu]se|[Ii]nvoke|[Rr]un|try|query|make|generate|format|structure|proceed with)(?= )")
_CALLS = frozenset(("call", "use", "invoke", "run", "try", "query"))
_RESOLVES = phrases(
    r"(?:\b(?:i|we)(?:'ll| will| should| must|(?:'ll| will| just)? (?:need|have) to|(?:'m| am|'re| are) going to)"
    r"|\blet(?: me|'s)|\b(?:approach|step|plan|task) is to|^(?:so,? )?(?:need to|must)|^(?:so,?)?)"
    r"(?: ?(?:now|just|first|then|also|definitely|go ahead and)){0,2} ?$"
)
_ONLY_WEIGHS = phrases(r"\b(?:if|whether|maybe|perhaps|unless|once|not|no|normally|usually|says?|said)\b|n't\b")
_LATER = phrases(
    r"\?$|\b(?:if (?:they|the user|needed|necessary)|only|once|(?:after|when) (?:they|the user)|next time)\b"
)
_THE_TOOL = phrases(r" (?:(?:the|that|this|a) )?(?:tool|function)\b(?!'s| (?:result|response|output))| it\W*$")
_THE_CALL = phrases(r" (?:the|a|that) (?:tool|function)[ _]call\b")
_A_TOOL = r"(?:\w+ ){0,3}?(?:call\w*|use|using|tools?|functions?|search|look|it\b|that\b)"
_THINKS_AGAIN = phrases(
    rf"\bno need(?:[.,;]| (?:to|for) {_A_TOOL})|(?:\bnot|n't) (?:\w+ )?need (?:to )?{_A_TOOL}"
    r"|(?:\bnot|n't|\bcannot) (?:\w+ )?(?:needed|necessary|call|use|available|relevant|applicable|help)\b"
    r"|\b(?:unnecessary|instead|never mind|on second thought|skip|no (?:tools?|function calls?)"
    r"(?! (?:are|is) missing))\b"
    r"|\bwithout (?:calling|using|(?:the|a|any) (?:\w+ )?(?:tool|function)|tools?|it)\b"
    r"|\b(?:answer|respond|reply) (?:\w+ )?(?:directly|from)|\balready (?:have|know|called|gave|returned)"
    r"|\b(?:actually|wait),? (?:no\b|i know)|(?<!no need to )\bask (?:the user|them|for)\b"
)


class Decision(NamedTuple):
    """`named` is false for "call the function", which is taken to mean the tool last spoken of."""

    tool: str
    offset: int
    named: bool


def decisions(thinking: Prose, tools: Sequence[Tool]) -> Iterator[Decision]:
    """The latest first."""
    for decision in _stated(thinking, tools):
        if not thinks_again(thinking, decision.offset):
            yield decision


def thinks_again(thinking: Prose, offset: int = 0) -> bool:
    return bool(_THINKS_AGAIN.search(thinking.text, max(offset, len(thinking.text) - _REACH)))


def _stated(thinking: Prose, tools: Sequence[Tool]) -> Iterator[Decision]:
    first = max(0, len(thinking.text) - _REACH)
    verbs = list(_VERB.finditer(thinking.text, first))[-_MOST_VERBS:]
    own_words = unquoted(thinking.text) if verbs else ""
    for verb in reversed(verbs):
        before, after = around(thinking, verb)
        clause = before.rpartition(", so ")[2][-60:]
        if own_words[verb.start()] == " " or not _RESOLVES.search(clause) or _ONLY_WEIGHS.search(clause):
            continue
        if _LATER.search(after):
            continue
        calls = verb[0].lower() in _CALLS
        if calls and (name := next((tool.name for tool in tools if names_tool(after, tool.name)), None)):
            yield Decision(name, verb.start(), named=True)
        elif (_THE_TOOL if calls else _THE_CALL).match(after):
            spoken = thinking.original[first : verb.end()] + after
            if name := _last_spoken_of(spoken.lower(), tools, curt=not before and len(after) < 16):
                yield Decision(name, verb.start(), named=False)
    closing = max(0, len(thinking.text) - _LAST_WORDS)
    for action in stated_actions(Prose(thinking.original[closing:]), tools):
        if not action.claimed and (action.start or not closing):
            yield Decision(action.tools[0], closing + action.start, named=False)


def _last_spoken_of(text: str, tools: Sequence[Tool], *, curt: bool) -> str | None:
    """Since "the function" may be in some code, a plain word must be marked as a tool, unless the order is curt."""
    places = []
    for tool in tools:
        name = short_name(tool.name).lower()
        forms = (f"{name} tool", f"{name} function", f"tool {name}", f"function {name}", f"`{name}`", f'"{name}"')
        places.append((max(map(text.rfind, forms if name.isalpha() and not curt else (name,))), tool.name))
    place, name = max(places, default=(-1, ""))
    return name if place >= 0 else None
