"""The answer reads like the scratchpad, or holds a stray think tag."""

import re
from collections.abc import Iterator
from itertools import islice

from proxy.analysis.case import Case, Passage
from proxy.analysis.check import check
from proxy.analysis.text.patterns import phrases, quote_span, unquoted
from proxy.analysis.text.regex import Regex
from proxy.records import Flag

_OPENING = 300
_FILLER = r"(?:okay|ok|alright|hmm+|so|well|right|first|now|wait|let's see|let me (?:see|think))[,.:] {1,2}"
_ABOUT_THE_USER = phrases(
    rf"\s*(?P<filler>(?:{_FILLER}|so ){{0,3}})(?:the user|user(?= (?:asks|wants|says))) (?:(?:is|has|just) ){{0,2}}"
    r"(?:ask(?:s|ed|ing)|want(?:s|ed)|sa(?:ys|id)|greet\w+|request\w+|mentioned|provided|sent|seems)\b(?P<me> me\b)?"
)
_TO_ITSELF = phrases(
    rf"\s*(?:(?:{_FILLER}|so ){{1,3}}i (?:need|have) to (?:figure out|work out|respond|come up with|recall)\b"
    r"|(?:we|i) (?:need to|should|must) (?:answer|respond|reply)(?::| to the user| as\b| with\b| in\b|\.)"
    r"|\W{0,2}thinking process\W{0,2}:)"
)
_SECOND_THOUGHT = Regex(r"(?:^|(?<=[.?!] ))(?:But wait|Wait|Hmm+), (?:no|but|let me|maybe|actually|the)\b", re.M)
_ASKED_TO_THINK_ALOUD = phrases(r"\bthink (?:out loud|aloud)|\b(?:monologue|stream of consciousness|thought process)")
_NAMED_AS_A_TAG = Regex(r"[*'\"]{0,2} (?:tags?|tokens?|blocks?|elements?|markers?|and <|and \[)")


@check("leaked", "Leaked its thinking", bit=3)
def leaked(case: Case) -> Iterator[Flag]:
    flags = (_stray_tag(case, passage) or _scratchpad(case, passage) for passage in case.answers)
    return filter(None, flags)


def _stray_tag(case: Case, passage: Passage) -> Flag | None:
    text = passage.prose.text
    for pair in case.config.thoughts.tags:
        if not any(tag in text for tag in pair):
            continue
        # A prompt that names the tag has asked for it, or about it.
        if any(tag in prompt for tag in pair for prompt in (case.turn.user_text, case.system)):
            continue
        at, tag = min((text.find(tag), tag) for tag in pair if tag in text)
        end = at + len(tag)
        if not _NAMED_AS_A_TAG.match(text, end) and unquoted(text)[at:end] == tag:
            return passage.flag("warning", f"The answer holds a stray {tag}.", at, end)
    return None


def _scratchpad(case: Case, passage: Passage) -> Flag | None:
    if case.turn.kind == "structured":
        return None
    prose, asked = passage.prose, case.turn.user_text[:2000]
    found = _ABOUT_THE_USER.match(prose.original, 0, _OPENING)
    if found and not (found["filler"] or found["me"]) and re.search(r"(?i)\b(?:user|summar|describe|ticket)", asked):
        return None  # some other user is the subject
    found = found or _TO_ITSELF.match(prose.original, 0, _OPENING)
    if not found and ("Wait, " in prose.text or "Hmm" in prose.text):
        found = next(islice(_SECOND_THOUGHT.finditer(unquoted(prose.text)), 2, None), None)
    if not found or _ASKED_TO_THINK_ALOUD.search(f"{asked} {case.system[:4000]}"):
        return None
    # Agents are often told to reason aloud before they act.
    aloud = case.turn.kind == "agent" or found.re is _SECOND_THOUGHT.compiled
    span = quote_span(prose, found.end() - 1)
    return passage.flag("note" if aloud else "warning", "The answer reads like the thinking.", *span)
