"""What the checks that read English share."""

import re

from proxy.analysis.text.sentences import Prose

_NEARBY = 200
_QUOTED = re.compile(r'"[^"\n]{0,400}"|“[^“”\n]{0,400}”|^ {0,3}>.*', re.MULTILINE)
_WORD = re.compile(r"[^\W\d_]+")
_ONLY_ENGLISH = re.compile(
    r"the|and|it|its|that|this|with|you|your|are|were|been|have|from|his|she|they|what|who|which|when|where|how"
    r"|there|about|would|can|did|does|not"
)
_ALSO_ELSEWHERE = re.compile(
    r"a|an|in|on|at|is|was|of|to|for|by|has|had|he|her|i|me|my|will|all|born|one|two|\w+(?:ed|ing)"
)


def phrases(pattern: str) -> re.Pattern[str]:
    """Ignores case, and takes either apostrophe. So `'` must not stand in a character class."""
    return re.compile(pattern.replace("'", "['’]"), re.IGNORECASE)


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


def is_english(answer: str, question: str) -> bool:
    """An answer too short to tell, such as a name or a year, is taken to be in the question's language."""
    words = _plain_words(answer)
    if _has_english_words(words):
        return True
    shared = sum(bool(_ALSO_ELSEWHERE.fullmatch(word)) for word in words)
    fits = all(word.isascii() for word in words) and 3 * shared >= 2 * (len(words) - 1)
    return fits and _has_english_words(_plain_words(question), _ALSO_ELSEWHERE if shared else None)


def _plain_words(text: str) -> list[str]:
    """Without capitalised words after the first, since names and titles belong to no language."""
    words = _WORD.findall(text[:1000])
    return [word.lower() for index, word in enumerate(words) if not index or not word[0].isupper()]


def _has_english_words(words: list[str], also: re.Pattern[str] | None = None) -> bool:
    own = sum(bool(_ONLY_ENGLISH.fullmatch(word)) for word in words)
    shared = sum(bool(also.fullmatch(word)) for word in words) if also else 0
    return bool(words) and (10 * own >= len(words) or 4 * shared >= len(words))
