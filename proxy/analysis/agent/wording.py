"""The words that an agent says in its own voice, freed of Markdown."""

import re
from collections.abc import Iterator

from proxy.analysis.text.patterns import phrases, unquoted
from proxy.analysis.text.regex import Regex
from proxy.analysis.text.sentences import CODE, Prose

_LONGEST_TEXT, _LONGEST_CLAUSE = 20_000, 400
_MARKS = Regex(r"[*~|#]+|(?<!\w)_+|_+(?!\w)|\]\([^)\s]{0,300}\)|\[x\]|\[(?! \])", re.IGNORECASE)
_QUOTED_OR_STRUCK = Regex(r"(?<!\w)['‘]\w[^'’\n]{0,80} [^'’\n]{1,80}['’](?!\w)|~~[^~\n]{1,200}~~")
_CLAUSE_END = phrases(r"[;.!](?: |$)|,? \b(?:but|however|although|though|while|whereas)\b")
_PLAN_HEADING = phrases(
    r"\W*(?:\S+ ){0,6}(?:plan|to.?do|next steps?|goals?|criteria|requirements|expected \w+|remaining|to verify"
    r"|will|should|before|steps|make sure|ensure|check that|verify that)(?: \w+){0,4}\W*|.*\b(?:i'll|let's|let me)\b.*:"
)
_LIST_ITEM = Regex(r"\s*(?:[-*+•]|\d+[.)])(?:\s|$)")


def plain_sentences(text: str) -> Iterator[tuple[int, int, str]]:
    """Each sentence's span and its words, without Markdown, code blocks, quotations, or the items of a plan."""
    skipped = max(0, len(text) - _LONGEST_TEXT)
    prose = Prose(text)
    plain = CODE.sub(_as_one_word, text)
    plain = _QUOTED_OR_STRUCK.sub(lambda quote: " " * len(quote[0]), unquoted(plain))
    in_plan = in_item = False
    for start, end in prose.sentences:
        if end <= skipped:
            continue
        words = " ".join(_MARKS.sub(" ", plain[max(start, skipped) : end]).split()).replace(" :", ":")
        if not start or "\n" in text[max(0, start - 9) : start].rstrip(" \t")[-1:]:
            in_item = bool(_LIST_ITEM.match(text, start))
            if not in_item:
                is_heading = text[start] == "#" or text[start:end].endswith((":", "**"))
                in_plan = is_heading and bool(_PLAN_HEADING.fullmatch(words[:_LONGEST_CLAUSE]))
        if words and not (in_plan and in_item):
            yield start, end, words


def _as_one_word(code: re.Match[str]) -> str:
    """Inline code may name a file or a command, but asserts nothing."""
    if code[0].startswith(("```", "~~~")):
        return " " * len(code[0])
    return code[0].replace(" ", "_").replace('"', "_").replace("`", "*")


def clauses(words: str) -> Iterator[str]:
    start = 0
    for end in _CLAUSE_END.finditer(words):
        yield words[start : end.start()].strip()[:_LONGEST_CLAUSE]
        start = end.end()
    yield words[start:].strip()[:_LONGEST_CLAUSE]
