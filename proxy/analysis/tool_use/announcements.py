"""Where a text says that it will do, or has done, what an offered tool does. English only."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from proxy.analysis.text.patterns import around, asks_back, phrases, quote_span, unquoted
from proxy.analysis.text.regex import Regex
from proxy.analysis.text.sentences import Prose
from proxy.analysis.tool_use.names import purpose, short_name, singular
from proxy.wire.dialects.base import Tool

_MOST_CANDIDATES = 200
_CLOSING = 160


class Announcement(NamedTuple):
    """`tools` are the offered ones that fit. `claimed` is "I have sent it", as against "I will send it"."""

    start: int
    end: int
    tools: tuple[str, ...]
    claimed: bool


class _Verb(NamedTuple):
    action: str
    forms: str
    # Words of a tool's name that the verb implies without an object: "remind" needs no "reminder".
    implies: tuple[str, ...] = ()


_VERBS = (
    _Verb("look", r"search(?:ed|ing)?|googl(?:e|ed|ing)|brows(?:e|ed|ing)", ("search", "browse", "web", "grep")),
    _Verb("look", r"look(?:ed|ing)?(?= (?:\w+ ){0,2}up\b)", ("search", "lookup", "web")),
    _Verb("look", r"check(?:ed|ing)?|fetch(?:ed|ing)?|retriev(?:e|ed|ing)|quer(?:y|ied|ying)|pull(?:ed|ing)? up"),
    _Verb("look", r"get|grab|find|read(?:ing)?|open(?:ed|ing)?|look(?:ed|ing)? (?:at|into|for)|take a look"),
    _Verb("write", r"remind(?= you (?:to|at|in|on|about|tomorrow|later|when)\b)", ("remind", "reminder")),
    _Verb("write", r"schedul(?:e|ed|ing)", ("schedule", "calendar", "event", "reminder")),
    _Verb("write", r"set(?:ting)?|creat(?:e|ed|ing)|add(?:ed|ing)?|book(?:ed|ing)?|sav(?:e|ed|ing)|stor(?:e|ed|ing)"),
    _Verb("write", r"put|writ(?:e|ten|ing)|wrote|edit(?:ed|ing)?|updat(?:e|ed|ing)"),
    _Verb("send", r"email(?:ed|ing)?", ("email", "mail")),
    _Verb("send", r"send(?:ing)?|sent|post(?:ed|ing)?|forward(?:ed|ing)?"),
    _Verb("remove", r"delet(?:e|ed|ing)|remov(?:e|ed|ing)|cancel(?:l?ed|l?ing)?|clear(?:ed|ing)?"),
    _Verb("run", r"(?:run(?:ning)?|ran)(?! (?:through|into|out|you)\b)|execut(?:e|ed|ing)"),
    _Verb("switch", r"(?:turn|switch)(?:ed|ing)?(?= (?:\w+ ){0,4}(?:on|off)\b)", ("turn", "toggle", "switch")),
    _Verb("switch", r"play(?:ing)?|paus(?:e|ed|ing)|start(?:ed|ing)?|stop(?:ped|ping)?"),
    _Verb("name", r"call(?:ed|ing)?|us(?:e|ed|ing)|invok(?:e|ed|ing)"),
)
_VERB = phrases("(?:" + "|".join(f"({verb.forms})" for verb in _VERBS) + r")\b")
_ADVERBS = r"(?:(?:now|just|quickly|first|also|successfully|(?:go|gone|went) ahead and|do a(?: quick)?(?: web)?) ){0,3}"
_SUBJECT = phrases(
    r"\b(?=[ilgsown]|al)(?:(?P<will>i'll|i (?:will|need to|should)|i(?:'m| am) (?:going|about) to|let me|i(?:'m| am)"
    r"(?= (?:now )?\w+ing\b)"
    # Without a subject, as in "Got it, setting that for you!"
    r"|(?:got it|sure(?: thing)?|ok(?:ay)?|on it|alright|will do|no problem)[,.!](?= (?:now )?\w+ing (?:[\w:]+ ){0,5}"
    r"(?:for you|now|right away)\b))"
    rf"|i've|i have|(?P<bare>i)) {_ADVERBS}"
)
_PAST = phrases(r"\w+ed\b|set|sent|put|wrote|ran")
_PASSIVE = phrases(
    r"\b(?:(?:has|have) (?:now )?been (?:successfully )?|(?:is|are) (?:now|all) |(?:was|were) successfully "
    r"|(?:(?<=reminder )|(?<=timer )|(?<=alarm )|(?<=email )|(?<=message ))(?:is )?(?=set\b|sent\b))"
)
_NOT_A_COMMITMENT = phrases(
    r"\b(?:if|once|unless|whenever|until|as soon as|(?:when|after|before) you|next time|in (?:the )?future|would|could"
    r"|maybe|perhaps|for example|e\.g|suppose|imagine|earlier|already|previously|yesterday|not|never"
    r"|no(?! problem| worries)"
    r"|say the word|just (?:ask|say)|(?:tell|give|send) me|let me know|check that|make sure|ensure|whether)\b|n't\b"
)
_IN_THE_REPLY = phrases(r"\b(?:below|above|following|here|examples?|my (?:math|work|answer|reasoning|memory))\b")
_DRAFT = phrases(r"(?m)^\W{0,3}(?:subject\W{0,2}:|dear \w)")
_PRONOUN = phrases(
    r" ?(?:(?:it|that|this|them|those)(?: (?:up|off|on|out))?)?(?: (?:for you|(?:right )?now|right away"
    r"|real quick)){0,2}"
    r"(?:\W*$|,| (?:to|for|at) )"
)
_WORD = Regex(r"[a-z]+")
_SAME_THING = (
    {"weather", "forecast", "temperature"},
    {"email", "mail", "inbox"},
    {"calendar", "event", "meeting", "appointment"},
    {"web", "online", "internet"},
    {"time", "date", "datetime", "clock"},
    {"timer", "alarm", "reminder"},
    {"command", "test", "script", "code", "bash", "shell", "terminal", "python"},
)
_FILE_NAME = Regex(r"\w\.[a-z]{1,4}\b")


def announced_actions(answer: Prose, tools: Sequence[Tool]) -> list[Announcement]:
    """What an answer commits to. Questions, offers, sign-offs, quotes and plans that wait for the user are left out."""
    found = list(stated_actions(answer, tools))
    if found and _DRAFT.search(answer.text):
        return []
    return [action for action in found if action.claimed] if found and asks_back(answer) else found


def stated_actions(prose: Prose, tools: Sequence[Tool]) -> Iterator[Announcement]:
    if not tools:
        return
    text = unquoted(prose.text)
    for pattern in (_SUBJECT, _PASSIVE):
        verbs = ((subject, verb) for subject in pattern.finditer(text) if (verb := _VERB.match(text, subject.end())))
        for subject, verb in islice(verbs, _MOST_CANDIDATES):
            if action := _announcement(prose, subject, verb, tools):
                yield action


def _announcement(
    prose: Prose, subject: re.Match[str], said: re.Match[str], tools: Sequence[Tool]
) -> Announcement | None:
    verb, passive = _VERBS[(said.lastindex or 1) - 1], subject.re is _PASSIVE.compiled
    before, after = around(prose, said)
    start, end = quote_span(prose, subject.start())
    claimed = passive or not subject["will"]
    if not passive and subject["bare"] and not _PAST.fullmatch(said[0].split()[0]):
        return None
    # "Check if it rains" has no condition, and neither has what follows a claim.
    conditions = before if claimed and not re.search("earlier|yesterday", after) else before + after
    conditions = re.sub(r"\b(?:if|whether)\b(?! you| that| need)", "", conditions, count=int(verb.action == "look"))
    if after.endswith("?") or _NOT_A_COMMITMENT.search(conditions) or _IN_THE_REPLY.search(after):
        return None
    if passive and (verb.action in ("look", "name") or len(before.split()) > 12):
        return None
    rest = prose.original[end : end + 4 * _CLOSING]
    if verb.action in ("write", "run") and "```" in rest:
        return None
    # "Let me check." promises a call only if the reply then stops, and does not do the checking itself.
    stops = len(rest) < _CLOSING and not any(map(str.isdigit, rest)) and not re.search(r"[:=].*\w", after)
    vague = not passive and bool(_PRONOUN.match(after)) and (verb.action != "look" if claimed else stops)
    names = _fitting(verb, before if passive else after, tools, vague=vague, implied=claimed or stops)
    return Announcement(start, end, names, claimed) if names else None


def _fitting(verb: _Verb, object_: str, tools: Sequence[Tool], *, vague: bool, implied: bool) -> tuple[str, ...]:
    """The tools for this verb and object. If there are none, those that the verb alone may mean."""
    if verb.action == "name":
        return tuple(tool.name for tool in tools if names_tool(object_, tool.name))
    things = {singular(word) for word in _WORD.findall(object_.lower())[:10]}
    things = things.union(*(group for group in _SAME_THING if group & things))
    if _FILE_NAME.search(object_):
        things.add("file")
    exact, loose = [], []
    for tool in tools:
        words, actions, about = purpose(tool.name)
        able = verb.action in actions
        if not about and actions <= {"look", "write"} and words & {"read", "write", "edit"}:
            about = frozenset({"file"})
        if (able or not actions) and things & (about | words):
            exact.append(tool.name)
        elif (able and vague) or (implied and (able or not actions) and not words.isdisjoint(verb.implies)):
            loose.append(tool.name)
    return tuple(exact or loose)


_NAMED = Regex(
    r" (?:(?:the|my|a|an) )?(?:(?:tool|function) (?=[`'\"]|\w+[_.-]\w))?"
    r"([`'\"*]{0,2})([\w.:/-]{1,100})[`'\"*]{0,2}( \w+)?( \w+)?"
)
_AFTER_A_NAME = (None, " tool", " function", " to", " with", " for", " again", " now", " first")


def names_tool(object_: str, name: str) -> bool:
    """Whether the words after "call" or "use" name this tool. In "use search engines", `search` is only a word."""
    named = _NAMED.match(object_)
    if not named:
        return False
    word, short = named[2].rstrip(".:").lower(), short_name(name).lower()
    if word == name.lower() or short_name(word) == short:
        return bool(named[1]) or not word.isalpha() or named[3] in _AFTER_A_NAME
    described = {word, (named[3] or "").strip().lower()} - {"tool", "function"}
    is_tool = not {named[3], named[4]}.isdisjoint((" tool", " function"))
    return is_tool and bool(described) and described <= purpose(name).words
