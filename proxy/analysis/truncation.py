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
# How far a search passes over text of the template's own, so that a message which it skips costs little.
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
    amount = f"{cut.read_tokens:,} of at least {cut.context_size:,} tokens"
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
    places = _places(messages, whole)
    # The prompts part later than the gap begins if the messages that were kept begin like the first ones.
    gap_end = min([parting, *(start for start, _ in places.values())]) + missing
    count = max((index + 1 for index, (_, end) in places.items() if end < gap_end), default=0)
    # A template may skip calls and results, or rewrite them, so they are sought only where they would have to stand.
    at = places[count - 1][1] if count else gap_end - missing
    for index in range(count, min((index for index in places if index >= count), default=len(messages))):
        message = messages[index]
        last_line = message.text.strip().rpartition("\n")[2]
        piece = message.calls[-1].name if message.calls else last_line
        if piece and (found := whole.find(piece, at, gap_end)) >= 0:
            at, count = found + len(piece), index + 1
    return min(count, len(messages) - 1)


def _places(messages: Sequence[Message], whole: str) -> dict[int, tuple[int, int]]:
    """Where the questions and answers stand. Sought from the end, since a system prompt may hold any text."""
    at, reach, places = len(whole), len(whole), {}
    for index, message in reversed([*enumerate(messages)]):
        text, reach = message.text.strip(), reach - len(_said(message))
        if text and message.role != "tool" and (found := whole.rfind(text, max(0, reach - _FARTHEST_GAP), at)) >= 0:
            at, reach, places[index] = found, found, (found, found + len(text))
    return places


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
