"""Where the answer first appeared in the thinking, and how much thinking came after.

It can be told only when the reply comes down to one name, number or short phrase that the question does not hold.
"""

import re
from dataclasses import dataclass

from proxy.analysis.extract.names import FUNCTION_WORDS, find_names
from proxy.analysis.grounding.first_mention import WORD
from proxy.analysis.text.patterns import phrases
from proxy.analysis.text.regex import Regex
from proxy.analysis.text.sentences import Prose
from proxy.analysis.thinking.thinking_budget import thinking_cut_in
from proxy.records import Turn

_SHORTEST_THINKING, _LONGEST_REPLY, _LONGEST_QUESTION, _MOST_WORDS = 200, 400, 4000, 3
_STEM = 6
_NO_ANSWERS = FUNCTION_WORDS | {"s"}
_NEXT_WORD = Regex(r"(?:['’]s)? ([a-z]+)")
_BOXED = Regex(r"\\boxed\{(?:\\text\{)?([^{}\\]{1,60})\}")
_NUMBER = Regex(r"(?<![^\W\u3040-\u9fff])(?<![.,/:])\d+(?:[.,/:]\d+)*(?![^\W\u3040-\u9fff])")
_RESULT = Regex(r"= ?\D{0,3}?(\d+(?:[.,/:]\d+)*)(?![.,/:]?\d| ?[-+*/×÷=])")
_TITLE = Regex(r"[\"“*]{1,2}([^\W_][^\"“”*\n]{0,60}?)[.,]?[\"”*]")
_BREAK = Regex(r"[,.;!?] ")
_WANTS_A_NUMBER = phrases(
    r"\bhow (?:many|much|old|long|far|tall|high|fast)\b|\b(?:what|which) year\b|^when\b|\d ?[-+*/×÷] ?\d"
)
_ASKS = phrases(r"[?？]|\b(?:who|what|which|where)\b|^name\b")
# The answer is then a yes, an explanation or one of the question's own options, and any new name is an aside.
_NO_NEW_ANSWER = phrases(
    r"^(?:is|are|was|were|do|does|did|can|could|should|will|would|has|have|why|how (?:do|does|can|to|are|is))\b"
    r"|\bor\b[^.?]{0,40}\?"
)
_DECLINES = phrases(r"\b(?:not|no|none|cannot|unknown|unable|unsure|sorry)\b|n't\b")


@dataclass(frozen=True, slots=True)
class FirstAnswer:
    """`start` and `end` are in that round's thinking, and `share_after` is of its characters."""

    text: str
    round: int
    start: int
    end: int
    share_after: float


def first_answer(turn: Turn) -> FirstAnswer | None:
    """After a tool call the answer may have come from the result, so only turns of one round count."""
    if turn.kind != "chat" or len(turn.rounds) != 1 or len(turn.user_text) > _LONGEST_QUESTION:
        return None
    [round_] = turn.rounds
    if len(round_.reasoning) < _SHORTEST_THINKING or round_.tool_calls or round_.finish_reason == "length":
        return None
    if not (answer := _answer_in(round_.answer.strip(), turn.user_text.strip())):
        return None
    cut = thinking_cut_in(round_)
    thinking = round_.reasoning[: cut.at if cut else None].rstrip()
    if not (found := _as_written(answer).search(thinking)):
        return None
    return FirstAnswer(found[0], 0, *found.span(), round(1 - found.end() / len(thinking), 4))


def _answer_in(reply: str, question: str) -> str | None:
    if boxed := {found[1].strip() for found in _BOXED.finditer(reply)}:
        answer = boxed.pop() if len(boxed) == 1 else None
    elif len(reply) > _LONGEST_REPLY or _NO_NEW_ANSWER.search(question) or _declines(reply, question):
        return None
    elif _WANTS_A_NUMBER.search(question):
        answer = _number_in(reply, question)
    else:
        answer = _words_in(reply, question) if _ASKS.search(question) else None
    return answer if answer and not _as_written(answer).search(question) else None


def _declines(reply: str, question: str) -> bool:
    return len(_DECLINES.findall(reply)) > len(_DECLINES.findall(question))


def _number_in(reply: str, question: str) -> str | None:
    if results := [found[1] for found in _RESULT.finditer(reply)]:
        return results[-1]
    new = set(_NUMBER.findall(reply)) - set(_NUMBER.findall(question))
    return new.pop() if len(new) == 1 else None


def _words_in(reply: str, question: str) -> str | None:
    """The title or name that the reply's new words begin with, or else those words, if they are few."""
    # By their starts, so that another form or spelling of a word in the question is not new.
    known = {word[:_STEM] for word in WORD.findall(question.lower())}
    said = (word for word in WORD.finditer(reply) if word[0].lower() not in _NO_ANSWERS)
    new = [word.span() for word in said if word[0].lower()[:_STEM] not in known]
    spans = [*(found.span(1) for found in _TITLE.finditer(reply)), *find_names(Prose(reply))]
    for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
        if inside := [word for word in new if start <= word[0] < end]:
            is_aside = new.index(inside[0]) > _MOST_WORDS or _BREAK.search(reply, new[0][0], start)
            return None if is_aside or _describes(reply, start, end) else reply[inside[0][0] : inside[-1][1]]
    words = reply[new[0][0] : new[-1][1]] if new else ""
    return words if len(words.split()) <= _MOST_WORDS else None


def _describes(reply: str, start: int, end: int) -> bool:
    """As in "the Earth's air" and "the French prize", where the name only qualifies the next word."""
    follows = _NEXT_WORD.match(reply, end)
    return bool(follows and follows[1] not in _NO_ANSWERS and reply[:start].lower().endswith(("the ", " a ", " an ")))


def _as_written(answer: str) -> Regex[str]:
    """Whole, in any case, and with or without the commas of a large number."""
    pattern = re.escape(re.sub(r"(?<=\d),(?=\d{3})", "", answer))
    if answer[0].isdigit():
        pattern = r"(?<!\d[.,/:])" + re.sub(r"(?<=\d)(?=(?:\d{3})+(?!\d))", ",?", pattern) + r"(?![.,/:]\d)"
    return Regex(rf"(?<![^\W\u3040-\u9fff]){pattern}(?![^\W\u3040-\u9fff])", re.IGNORECASE)
