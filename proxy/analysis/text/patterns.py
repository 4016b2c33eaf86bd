"""What the checks that read English share."""

import re

from proxy.analysis.text.regex import Regex
from proxy.analysis.text.sentences import Prose

_NEARBY = 200
_QUOTED = Regex(r'"[^"\n]{0,400}"|“[^“”\n]{0,400}”|^ {0,3}>.*', re.MULTILINE)


def phrases(pattern: str) -> Regex[str]:
    """Ignores case, and takes either apostrophe. So `'` must not stand in a character class."""
    return Regex(pattern.replace("'", "['’]"), re.IGNORECASE)


_QUESTION_BACK = phrases(
    r"\?|\b(?:tell|give|send) me\b|\bplease (?:provide|share|specify|confirm|clarify)\b"
    r"|\blet me know (?:wh|how|the|your)|\bi(?:'ll| will)? need (?:your|to know|the|an?)\b"
)
_SIGN_OFF = phrases(r"\b(?:(?:any|some)thing (?:else|more)|what else|any other|(?:sounds?|all) good|okay\?|ok\?)")


def unquoted(text: str) -> str:
    """Blanks out other people's words, keeping the offsets."""
    if '"' in text or "“" in text or ">" in text:
        return _QUOTED.sub(lambda quote: " " * len(quote[0]), text)
    return text


def around(prose: Prose, match: re.Match[str]) -> tuple[str, str]:
    """The near part of the match's sentence, before it and after it."""
    start, end = prose.sentence_at(match.start())
    before = prose.original[max(start, match.start() - _NEARBY) : match.start()]
    return before, prose.original[match.end() : min(end, match.end() + _NEARBY)]


def quote_span(prose: Prose, offset: int) -> tuple[int, int]:
    """The sentence at `offset`, begun late enough for a shortened quote to reach that far."""
    start, end = prose.sentence_at(offset)
    return (start if 0 <= offset - start < _NEARBY else offset), max(end, offset + 1)


def asks_back(answer: Prose) -> bool:
    """Whether the answer waits for the user. "Anything else?" does not."""
    closing = (answer.text[start:end] for start, end in answer.sentences[-4:])
    return any(_QUESTION_BACK.search(sentence) and not _SIGN_OFF.search(sentence) for sentence in closing)
