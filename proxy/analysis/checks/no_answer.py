"""The turn ended with neither text nor a call, or with one of the client's fallback lines."""

import re
from collections.abc import Iterator

from proxy.analysis.case import Case, round_flag
from proxy.analysis.check import check
from proxy.records import Flag

_WORDS_THAT_IDENTIFY = 4


@check("no_answer", "No answer", bit=6, needs={"whole_reply", "end"})
def no_answer(case: Case) -> Iterator[Flag]:
    turn = case.turn
    if turn.status != "complete" or not turn.rounds or turn.rounds[-1].tool_calls:
        return
    number, last = len(turn.rounds) - 1, turn.rounds[-1]
    if last.answer.strip():
        if any(_is_line(last.answer, line) for line in case.config.review.fallback_lines):
            yield case.latest("answer")[0].flag("warning", "The answer is a fallback line.", 0, len(last.answer))
    elif last.reasoning.strip():
        thinking, end = case.latest("thinking")[0], len(last.reasoning.rstrip())
        detail = (
            "The thinking used every token." if last.finish_reason == "length" else "It thought, but never answered."
        )
        yield thinking.flag("warning", detail, max(0, end - 200), end)
    else:
        # A text to be continued may be whole already, and an agent may have said everything before its last call.
        is_raw = last.api in ("completions", "native", "ollama_generate")
        continues = is_raw or (case.messages and case.messages[-1].role == "assistant")
        may_be_done = (turn.kind == "structured" and continues) or (turn.kind == "agent" and case.latest("answer"))
        yield round_flag("note" if may_be_done else "warning", "The reply was empty.", number, "")


def _is_line(answer: str, line: str) -> bool:
    said, words = (re.findall(r"\w+", text.casefold()) for text in (answer[: len(line) + 200], line))
    if not words:
        return answer.strip() == line.strip()
    return said == words or (len(words) >= _WORDS_THAT_IDENTIFY and said[: len(words)] == words)
