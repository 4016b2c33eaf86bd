"""Works out what a server left out of a prompt that did not fit its context.

Such a server counts only the tokens that it read. A low count proves nothing, since a template may skip thinking and
tools, and some servers do not count a cached prefix. So the evidence is the server's own prompt, or a text that no
tokenizer could fit into the context.
"""

import re
from collections.abc import Sequence

from rapidfuzz.distance import Prefix

from proxy.records import Truncation
from proxy.wire.dialects.base import Message, Request
from proxy.wire.think_tags import TagPairs, without_thinking

_CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
# Each match takes at least a token: tokens end at spaces, and hold fewer than four CJK characters on average.
_AT_LEAST_A_TOKEN = re.compile(rf"[{_CJK}]{{1,4}}|[^\s{_CJK}]+")
_ABOUT_A_TOKEN = re.compile(r"[A-Za-z]{1,10}|\d{1,2}|[\u0370-\u1fff]{1,3}|[!-/:-@\[-`{-~]{1,2}|\s{2,16}|[^ ]")
_CONTROL_TOKEN = re.compile(r"<\|[^|\s]{1,40}\|>")
# For the few tokens that do span a space.
_MARGIN = 1.1
# A template's tokens around a message: as a rule, and at most.
_USUAL_MARKUP, _MOST_MARKUP = 4, 64
# Characters between two messages in a prompt. Thinking and calls may stand there.
_FARTHEST_GAP = 20_000


def may_have_lost_messages(request: Request, read: int, size: int, has_extras: bool) -> bool:
    """A message is left out only if it would not have fitted beside what was read. No token is less than a byte.

    Messages with extras, such as images or thinking, may take more tokens than their text.
    """
    earlier = [len(_said(message).encode()) + _MOST_MARKUP for message in request.messages[:-1] if _goes(message)]
    return bool(earlier) and (has_extras or read + max(earlier) > size)


def truncation(
    request: Request, read: int, size: int, tags: TagPairs, prompts: tuple[str, str] | None = None
) -> Truncation | None:
    """`prompts` are the server's own, for the whole chat and for as much as fits."""
    if read > size:  # then that was not the size in effect
        return None
    if prompts:
        return _from_prompts(request.messages, read, size, *prompts)
    texts = [without_thinking(each.text, tags) if each.role == "assistant" else each.text for each in request.messages]
    certain = "\n".join(text for text, each in zip(texts, request.messages, strict=True) if each.role != "tool")
    if read < size and not _cannot_fit(certain, size):
        return None
    sent = _estimate("\n".join(texts)) + _USUAL_MARKUP * len(texts)
    is_alone = sum(map(_goes, request.messages)) == 1
    return Truncation(size, read, _rounded(sent, size), 0 if is_alone else None, cut_inside=is_alone)


def in_words(cut: Truncation, server: str | None) -> str:
    amount = f"only {cut.read_tokens:,} tokens of a longer prompt"
    if cut.sent_tokens:
        lost = cut.sent_tokens - cut.read_tokens
        amount = (
            f"{cut.read_tokens:,} of about {cut.sent_tokens:,} tokens ({min(lost / cut.sent_tokens, 0.99):.0%} lost)"
        )
    losses = []
    if count := cut.dropped_messages:
        losses.append(f"left out the {'oldest message' if count == 1 else f'{count:,} oldest messages'}")
    if cut.cut_inside:
        losses.append("cut a part out of the rest" if count else "cut a part out of the text")
    what = f" It {' and '.join(losses)}." if losses else ""
    return f"{server or 'The server'} read {amount}, because its context holds {cut.context_size:,}.{what}"


def left_out(messages: Sequence[Message], cut: Truncation | None) -> list[int]:
    """The positions of the messages that the model is known not to have seen."""
    positions = [position for position, message in enumerate(messages) if _goes(message)]
    return positions[: (cut and cut.dropped_messages) or 0]


def _from_prompts(messages: Sequence[Message], read: int, size: int, whole: str, fitted: str) -> Truncation | None:
    cut_inside, missing = read == size or _cannot_fit(fitted, size), len(whole) - len(fitted)
    if missing <= 0:
        return Truncation(size, read, _rounded(_estimate(whole), size), 0, cut_inside=True) if cut_inside else None
    parting = Prefix.similarity(whole, fitted)
    dropped = _count_within([*filter(_goes, messages)], whole, parting, missing)
    sent = _estimate(whole) if cut_inside else read + _estimate(whole[parting : parting + missing])
    return Truncation(size, read, _rounded(sent, size), dropped or None, cut_inside)


def _count_within(messages: Sequence[Message], whole: str, parting: int, missing: int) -> int:
    """How many of the first messages lie in the `missing` characters, which begin by where the prompts part."""
    # From the end, since the system prompt and the tools may hold any text.
    at, ends = len(whole), {}
    for number, message in reversed([*enumerate(messages, 1)]):
        # The search is kept near, so that a text which the template skips is not sought in the whole prompt.
        reach, text = max(0, at - len(_said(message)) - _FARTHEST_GAP), message.text.strip()
        # A template may drop the thinking before an answer, and writes calls in its own way.
        for piece in filter(None, (text, text.rpartition("\n")[2], *(call.name for call in message.calls))):
            if (found := whole.rfind(piece, reach, at)) >= 0:
                at, ends[number] = found, found + len(piece)
                break
    # The prompts part later than the gap begins if the messages that were kept begin like the first ones.
    gap_end = min(at, parting) + missing
    return max((number for number, end in ends.items() if end < gap_end and number < len(messages)), default=0)


def _goes(message: Message) -> bool:
    """System messages are kept when others are left out."""
    return message.role != "system"


def _said(message: Message) -> str:
    return message.text + "".join(call.name + call.arguments for call in message.calls)


def _cannot_fit(text: str, size: int) -> bool:
    return len(text) > size and _AT_LEAST_A_TOKEN.subn("", text)[1] > size * _MARGIN


def _estimate(text: str) -> int:
    return _ABOUT_A_TOKEN.subn("", _CONTROL_TOKEN.sub("§", text))[1]


def _rounded(estimate: int, size: int) -> int | None:
    """To two figures. What was sent did not fit, so a lower estimate is wrong."""
    rounded = round(estimate, 2 - len(str(estimate)))
    return rounded if rounded > size else None
