"""Compares a prompt with the one before: where they first differ, and how much of it the server had seen."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from rapidfuzz.distance import Postfix, Prefix

from proxy.analysis.text.stamps import Change, changes, masked
from proxy.records import CacheCause, Round, to_json
from proxy.wire.dialects.base import Message, Request, Tool
from proxy.wire.loose_json import as_object, as_objects
from proxy.wire.redact import scrub_line
from proxy.wire.stored_request import stored_request
from proxy.wire.think_tags import TagPairs, without_thinking

_PIECE = re.compile(r"[^.\n。]+[.\n。]*")
_AROUND, _LONGEST_SPAN, _NAMED_TOOLS = 70, 100, 3
_OWN_PATTERN = "Take the line out, or set stabilize = true under [cache] and add the part that changes to patterns."
_DROPPED = "The history no longer holds the model's thinking, so all that followed it was read again."


@dataclass(frozen=True)
class Difference:
    cause: CacheCause
    summary: str
    # How many characters of the new prompt come before it.
    at: int
    line: str = ""
    was: str = ""
    pattern: str = ""
    # In place of the one for its cause.
    fix: str = ""


@dataclass(frozen=True)
class Comparison:
    """The sizes are in characters of the new prompt."""

    # The first that is certain, and those that only the chat template may make.
    difference: Difference | None
    possible: list[Difference]
    size: int
    # What was in the previous prompt, or in the reply to it.
    seen: int
    # Of that, the reply.
    reply: int
    has_history: bool


def compare(
    before: Round, now: Round, sent: Sequence[Message], tags: TagPairs, changed_result: int | None, left_out: str
) -> Comparison | None:
    """None if a request is not stored whole. `left_out` is what stands in the record for a deleted message.

    Tool results may not be stored, so `sent` gives their sizes, and `changed_result` the first that differs.
    """
    old, new = stored_request(before), stored_request(now)
    if not old or not new or new.previous_reply or any(each.text == left_out for each in old.messages):
        return None
    texts = [_text(message) for message in new.messages]
    sizes = [len(_text(each)) for each in (sent if len(sent) == len(texts) else new.messages)]
    tools = sum(len(_tool_text(tool)) for tool in new.tools)
    # Templates put the tools before the first message that is not the system's.
    opening = next((n for n, each in enumerate(new.messages) if each.role != "system"), len(texts))
    starts = [0]
    for number, size in enumerate(sizes):
        starts.append(starts[-1] + size + tools * (number + 1 == opening))
    starts = starts if opening else [start + tools for start in starts]

    found = [
        _in_tools(old.tools, new.tools),
        _in_messages(old, new, starts, tags, before),
    ]
    results = [n for n, each in enumerate(new.messages) if each.role == "tool"]
    if changed_result is not None and changed_result < len(results):
        summary = "The client changed or cleared an earlier tool result."
        found.append(Difference("history_rewritten", summary, starts[results[changed_result]]))
    first = min(filter(None, found), key=lambda each: each.at, default=None)

    seen = _seen_shares(old, texts, Message("assistant", before.answer, before.tool_calls))
    for number in results[changed_result:][:1] if changed_result is not None else ():
        seen[number] = 0
    known = set(map(_tool_text, old.tools))
    total = sum(len(text) for text in map(_tool_text, new.tools) if text in known)
    total += round(sum(share * size for share, size in zip(seen, sizes, strict=True)))
    at_reply = len(old.messages)
    reply = round(seen[at_reply] * sizes[at_reply]) if at_reply < len(sizes) else 0
    has_history = new.raw or any(each.role == "assistant" for each in new.messages)
    possible = [*_in_thinking(before, now, old, new, starts)]
    return Comparison(first, possible, max(1, starts[-1]), total, reply, has_history)


def _text(message: Message) -> str:
    calls = (f"\n{call.name}\n{call.arguments}" for call in message.calls)
    # The id tells apart results that are not stored.
    return f"{message.call_id}{message.text}{''.join(calls)}"


def _tool_text(tool: Tool) -> str:
    return f"{tool.name} {tool.description} {to_json(tool.schema).decode()}"


def _seen_shares(old: Request, texts: list[str], reply: Message) -> list[float]:
    """For each new message, how much of it is made of the old sentences, each of which counts once."""
    earlier = [*map(_text, old.messages), _text(reply)]
    unchanged = Prefix.similarity(earlier, texts)
    left = Counter(piece.strip() for text in earlier[unchanged:] for piece in _PIECE.findall(text))
    shares = [1.0] * unchanged
    for number, text in enumerate(texts[unchanged:], unchanged):
        seen = 0
        for piece in _PIECE.findall(text):
            if left[piece.strip()] > 0:
                left[piece.strip()] -= 1
                seen += len(piece)
        if number < len(earlier):  # a text may have no sentences
            seen = max(seen, Prefix.similarity(earlier[number], text) + Postfix.similarity(earlier[number], text))
        shares.append(min(1, seen / max(1, len(text))))
    return shares


def _in_tools(old: list[Tool], new: list[Tool]) -> Difference | None:
    """Some templates put the tools first, so a change in them may cost the whole prompt."""
    if [*map(_tool_text, old)] == [*map(_tool_text, new)]:
        return None
    was, now = ({tool.name: tool for tool in tools} for tools in (old, new))
    if was == now:
        return Difference("tools_reordered", "The same tools came in another order.", 0)
    groups = {
        "added": [name for name in now if name not in was],
        "removed": [name for name in was if name not in now],
        "edited": [name for name, tool in now.items() if was.get(name, tool) != tool],
    }
    said = "; ".join(f"{verb} {_few(names)}" for verb, names in groups.items() if names)
    return Difference("tools_changed", f"The tools changed: {said}.", 0)


def _few(names: list[str]) -> str:
    more = f" and {len(names) - _NAMED_TOOLS} more" if len(names) > _NAMED_TOOLS else ""
    return ", ".join(name[:40] for name in names[:_NAMED_TOOLS]) + more


def _in_messages(old: Request, new: Request, starts: list[int], tags: TagPairs, before: Round) -> Difference | None:
    pairs = enumerate(zip(old.messages, new.messages, strict=False))
    number = next((n for n, (a, b) in pairs if (a.role, _text(a)) != (b.role, _text(b))), None)
    if number is None:
        return None
    was, now = old.messages[number], new.messages[number]
    at = starts[number] + Prefix.similarity(was.text, now.text)
    if new.raw and now.text.startswith(was.text):
        return None
    change = next(iter(changes(was.text, now.text)), None) if was.role == now.role else None
    if change and (now.role == "system" or (new.raw and change.labelled)):
        return _in_system(change, now.text, at, before)
    if number == 0 and "system" in (was.role, now.role):
        return Difference(
            "system_edited", f"The system prompt was {'added' if now.role == 'system' else 'removed'}.", 0
        )
    if change and now.role == "assistant" and without_thinking(was.text, tags).strip() == now.text.strip():
        return Difference("thinking_dropped", _DROPPED, starts[number])
    later = old.messages[number + 1 :]
    has_moved_up = now in later and later != new.messages[number + 1 : len(old.messages)]
    if has_moved_up or len(new.messages) < len(old.messages):
        summary = f"The client dropped or summarised earlier messages, from message {number + 1} on."
        return Difference("history_compacted", summary, at)
    # The history is never quoted: its turns may be deleted, and this one stay.
    where = "an earlier part of the prompt" if new.raw else f"message {number + 1} ({now.role}) of the history"
    what = {"clock": "A time in ", "id": "An id in ", None: "The text of "}[change.kind if change else None]
    return Difference("history_rewritten", f"{what}{where} changed.", at)


def _in_system(change: Change, text: str, at: int, before: Round) -> Difference:
    head = text[: change.start].rpartition("\n")[2]
    tail = text[change.start + len(change.new) :].partition("\n")[0]
    # The line goes on to lists and totals, which the rest of a prompt does not.
    head, tail = scrub_line(head[-4 * _AROUND :]), scrub_line(tail[: 4 * _AROUND])
    spans = [each if change.labelled else scrub_line(each[: 4 * _AROUND]) for each in (change.new, change.old)]
    head, tail = "…" * (len(head) > _AROUND) + head[-_AROUND:], tail[:_AROUND] + "…" * (len(tail) > _AROUND)
    line, was = (f"{head}{_short(span)}{tail}" for span in spans)
    pattern = masked(line) if change.labelled and masked(line) != line else f"{head}…{tail}"
    has_changed_before = bool(before.cache_loss and was and before.cache_loss.line == was)
    has_seconds = change.kind == "clock" and change.new.count(":") > 1
    if change.labelled or change.kind == "id" or has_seconds or has_changed_before:
        fix = "" if change.kind else _OWN_PATTERN
        what = {"clock": "A clock", "id": "An id", None: "A line"}[change.kind]
        return Difference(
            "system_line", f"{what} in the system prompt changes between requests.", at, line, was, pattern, fix
        )
    return Difference("system_edited", "The system prompt changed.", at, line, was)


def _short(span: str) -> str:
    shown = span.strip("\n").partition("\n")[0][:_LONGEST_SPAN]
    return shown + "…" * (len(shown) < len(span.strip("\n")))


def _in_thinking(before: Round, now: Round, old: Request, new: Request, starts: list[int]) -> Iterator[Difference]:
    if not before.context or not now.context:
        return
    earlier, entries = before.context.messages, now.context.messages

    def start_of(entry: int) -> int:
        head = stored_request(replace(now, context=now.context and replace(now.context, messages=entries[:entry])))
        return starts[min(len(head.messages if head else ()), len(starts) - 1)]

    thought = [number for number, entry in enumerate(earlier) if _holds_thinking(entry)]
    gone = next((n for n in thought if n < len(entries) and not _holds_thinking(entries[n])), None)
    if gone is not None:
        # A template may never have shown that thinking to the model.
        yield Difference("thinking_dropped", _DROPPED, start_of(gone))
    asked = max((n for n, entry in enumerate(earlier) if as_object(entry).get("role") == "user"), default=0)
    is_new_question = any(each.role == "user" for each in new.messages[len(old.messages) :])
    if is_new_question and (in_last_turn := [number for number in thought if number > asked]):
        summary = "The chat template drops the last turn's thinking at a new question, so that turn was read again."
        yield Difference("thinking_dropped", summary, start_of(in_last_turn[0]))
    if before.reasoning.strip() and len(old.messages) < len(new.messages):
        yield Difference("thinking_dropped", _DROPPED, starts[len(old.messages)])


def _holds_thinking(entry: Any) -> bool:
    fields = as_object(entry)
    blocks = [fields, *as_objects(fields.get("content"))]
    in_field = any(map(fields.get, ("reasoning_content", "reasoning", "thinking")))
    return in_field or any(block.get("type") in ("thinking", "reasoning") for block in blocks)
