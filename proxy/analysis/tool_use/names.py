"""What a tool's name says that it does."""

import re
from functools import lru_cache
from typing import NamedTuple

from proxy.analysis.text.regex import Regex

# Each kind of action, with the words for it in tools' names.
_VERBS = {
    "look": "get fetch read list check lookup look find query retrieve view show open load search browse grep glob",
    "write": "set create add schedule book make new save store remember remind write edit update patch replace append",
    "send": "send post notify reply forward publish",
    "remove": "delete remove cancel clear forget",
    "run": "run exec execute bash shell terminal python interpreter",
    "switch": "turn toggle switch play pause stop start",
}
_ACTIONS = {verb: action for action, verbs in _VERBS.items() for verb in verbs.split()}
_EMPTY = frozenset(("to", "the", "a", "of", "for", "by", "in", "on", "off", "tool", "mcp", "api", "current", "my"))
_NAME_WORD = Regex(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


class Purpose(NamedTuple):
    words: frozenset[str]
    actions: frozenset[str]
    things: frozenset[str]


def singular(word: str) -> str:
    return word.removesuffix("s") if len(word) > 3 else word


def short_name(name: str) -> str:
    """Without the namespace of `functions.search` or `mcp__web__search`."""
    return re.split(r"__|[.:/]", name)[-1]


@lru_cache(maxsize=1024)
def purpose(name: str) -> Purpose:
    words = frozenset(word.lower() for word in _NAME_WORD.findall(name[:200])) - _EMPTY
    actions = frozenset(_ACTIONS[word] for word in words if word in _ACTIONS)
    return Purpose(words, actions, frozenset(singular(word) for word in words if word not in _ACTIONS))


def could_stand_in(called: str, wanted: str) -> bool:
    """Whether calling one tool may have done the work of another, as a shell can do an editor's."""
    used, needed = purpose(called), purpose(wanted)
    if called == wanted or "run" in used.actions or needed.actions <= {"look"}:
        return True
    if not used.actions:
        return bool(used.things & needed.things) or not used.things.isdisjoint(("task", "agent", "command", "code"))
    same_thing = not used.things or not needed.things or bool(used.things & needed.things)
    return used.actions != {"look"} and (same_thing or "patch" in used.words)
