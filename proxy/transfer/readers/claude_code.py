"""Claude Code's transcripts. Each block of a message has a line, and sub-agents have lines or files of their own."""

import re
from collections.abc import Iterator
from pathlib import Path

from proxy.records import Json, Round, ToolCall, Turn, Usage, to_json
from proxy.transfer.source import Format, Found, Source, stable_id, time_at
from proxy.transfer.transcript import Thread
from proxy.wire.loose_json import as_count, as_object, as_objects, as_text, text_of

_NAME = "claude-code"
_FINISH_REASONS = {"tool_use": "tool_calls", "max_tokens": "length", "refusal": "content_filter"}
_INTERRUPTED = "[Request interrupted by user"
_NOT_TYPED = re.compile(r"\s*<(?:local-command-\w+|bash-(?:input|stdout|stderr)|system-reminder|ide_\w+)>")
_BESIDE_THE_PROMPT = re.compile(r"<(system-reminder|ide_\w+)>.*?</\1>", re.DOTALL)
_COMMAND = re.compile(r"<command-(name|args)>(.*?)</command-\1>", re.DOTALL)
_DISPATCHERS = ("Task", "Agent")
# A background task's report, and a message from another session. Both are written in the user's name.
_NOTIFICATION, _PEER = "task-notification", "peer"


class ClaudeCode(Format):
    title = "Claude Code transcripts"

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._main = Thread()
        self._sidechains: dict[str, Thread] = {}
        self._sidechain_of: dict[str, str] = {}

    def fits(self) -> bool:
        marks = {"sessionId", "leafUuid", "parentUuid", "isSnapshotUpdate"}
        return any("type" in row and marks & row.keys() for row in self.source.first_rows)

    def companions(self) -> list[Path]:
        return [self.source.path.parent / self.source.path.stem / "subagents"]

    def turns(self) -> Iterator[Found]:
        yield from self.source.each_row(self._read)
        for thread in (self._main, *self._sidechains.values()):
            yield from thread.so_far()

    def _read(self, row: Json) -> Iterator[Found]:
        thread, conversation = self._thread_of(row)
        if row.get("type") == "attachment":
            _read_attachment(thread, row, conversation)
        elif row.get("subtype") == "compact_boundary":
            thread.was_compacted = True
        elif row.get("type") == "assistant":
            if thread.turn is None:  # the file begins in the middle of a turn
                _begin(thread, row, conversation, "")
            _read_reply(thread, row)
        elif row.get("type") == "user":
            content = as_object(row.get("message")).get("content")
            results = [block for block in as_objects(content) if block.get("type") == "tool_result"]
            text = _text(content)
            sender = _sender(row, text)
            _read_results(thread, row, results)
            if text.startswith(_INTERRUPTED):
                if thread.turn:
                    thread.turn.status = "cancelled"
            elif not results and not (sender and _is_working(thread)) and (prompt := _prompt(row, text)) is not None:
                time_at(row, "timestamp")  # a bad line must not end the turn before it
                yield from self._close(thread)
                _begin(thread, row, conversation, "" if sender else prompt, sender)
            thread.see("tool" if sender else "user", text)

    def _thread_of(self, row: Json) -> tuple[Thread, str]:
        if not row.get("isSidechain"):
            return self._main, as_text(row.get("sessionId"))
        # Older releases name no agent, and interleave the lines of several.
        line, before = as_text(row.get("uuid")), as_text(row.get("parentUuid"))
        if not (name := as_text(row.get("agentId"))):
            name = self._sidechain_of[line] = self._sidechain_of.get(before, line)
        return self._sidechains.setdefault(name, Thread()), f"{as_text(row.get('sessionId'))}-{name}"

    def _close(self, thread: Thread) -> Iterator[Found]:
        yield from thread.close()
        if thread is self._main:
            for name, sidechain in list(self._sidechains.items()):
                found = list(sidechain.so_far())
                yield from found
                if found and found[0].turn.status != "awaiting_tools":
                    del self._sidechains[name]
            self._sidechain_of = {line: name for line, name in self._sidechain_of.items() if name in self._sidechains}


def _text(content: object) -> str:
    texts = (as_text(block.get("text")) for block in as_objects(content) if block.get("type") == "text")
    return content if isinstance(content, str) else "\n\n".join(texts)


def _sender(entry: Json, text: str) -> str | None:
    """Who sent a message, if not the user. Older releases name no origin."""
    if kind := as_text(as_object(entry.get("origin")).get("kind")):
        return kind if kind in (_NOTIFICATION, _PEER) else None
    tagged = _BESIDE_THE_PROMPT.sub("", text).lstrip().startswith(f"<{_NOTIFICATION}>")
    return _NOTIFICATION if tagged or entry.get("commandMode") == _NOTIFICATION else None


def _is_working(thread: Thread) -> bool:
    turn = thread.turn
    return turn is not None and turn.status != "cancelled" and (not turn.rounds or bool(turn.rounds[-1].tool_calls))


def _read_attachment(thread: Thread, row: Json, conversation: str) -> None:
    attachment = as_object(row.get("attachment"))
    if attachment.get("type") != "queued_command":
        thread.see("system", to_json(row.get("attachment")).decode())
        return
    text = _text(attachment.get("prompt"))
    typed = not _sender(attachment, text) and attachment.get("commandMode") in (None, "prompt")
    prompt = _prompt(attachment, text) if typed else None
    if prompt and thread.turn:
        # The model goes on with its work, and its answer is to both messages.
        thread.turn.user_text = "\n\n".join(filter(None, [thread.turn.user_text, prompt]))
    elif prompt:
        _begin(thread, row, conversation, prompt)
    thread.see("user" if prompt else "tool", text)


def _prompt(row: Json, text: str) -> str | None:
    """What the user typed, or None for a line that the program wrote in the user's name."""
    if row.get("isMeta") or row.get("isCompactSummary"):
        return None
    if text.lstrip().startswith("<command-"):
        parts = dict(_COMMAND.findall(text))
        return f"{parts.get('name', '')} {parts.get('args', '')}".strip()
    typed = _BESIDE_THE_PROMPT.sub("", text).strip()
    return None if _NOT_TYPED.match(typed or text) else typed


def _begin(thread: Thread, row: Json, conversation: str, prompt: str, sender: str | None = None) -> None:
    started_at, session = time_at(row, "timestamp"), as_text(row.get("sessionId"))
    # A resumed session repeats earlier lines in a new file, under the same uuid.
    turn_id = stable_id(_NAME, row.get("uuid") or conversation, started_at)
    thread.turn = Turn(started_at, prompt, [], turn_id, _NAME, conversation or turn_id, kind="agent")
    thread.turn.meta = {"imported_from": _NAME} | ({"prompted_by": sender} if sender else {})
    thread.see("system", f"{started_at.date()} {as_text(row.get('cwd'))} {as_text(row.get('gitBranch'))}")
    if row.get("isSidechain") and not thread.spawned_as:
        thread.spawned_as = [f"{session} {name}" for name in (as_text(row.get("agentId")), prompt) if name]


def _read_reply(thread: Thread, row: Json) -> None:
    turn, message = thread.turn, as_object(row.get("message"))
    assert turn is not None
    content = message.get("content")
    if row.get("isApiErrorMessage"):
        turn.rounds.append(Round(error=text_of(content) or "The API failed.", api="messages"))
    if row.get("isApiErrorMessage") or message.get("model") == "<synthetic>":
        return
    thread.reached(time_at(row, "timestamp"))
    message_id = as_text(message.get("id")) or None
    if not (message_id and turn.rounds and turn.rounds[-1].upstream_id == message_id):
        if thread.was_compacted:
            turn.meta.setdefault("compacted_before_rounds", []).append(len(turn.rounds))
            thread.was_compacted = False
        turn.rounds.append(Round(api="messages", upstream_id=message_id))
    round_, turn.model, turn.status = turn.rounds[-1], as_text(message.get("model")), "complete"
    for block in [{"type": "text", "text": content}] if isinstance(content, str) else as_objects(content):
        kind = block.get("type")
        if kind == "text":
            round_.answer = _joined(round_.answer, as_text(block.get("text")))
        elif kind == "thinking" and (thought := as_text(block.get("thinking"))):
            round_.reasoning = _joined(round_.reasoning, thought)
        elif kind in ("thinking", "redacted_thinking"):
            turn.meta["thinking_hidden"] = True
        elif kind == "tool_use" and not any(call.id and call.id == block.get("id") for call in round_.tool_calls):
            name, arguments = as_text(block.get("name")), as_object(block.get("input"))
            round_.tool_calls.append(ToolCall(name, to_json(arguments).decode(), as_text(block.get("id"))))
            if name in _DISPATCHERS:
                thread.spawned.append(f"{as_text(row.get('sessionId'))} {as_text(arguments.get('prompt')).strip()}")
        elif as_text(kind).endswith("_tool_result"):  # of a tool that the provider ran
            thread.see("tool", to_json(block.get("content")).decode())
    if reason := as_text(message.get("stop_reason")):
        round_.finish_reason = _FINISH_REASONS.get(reason, "stop")
    if usage := as_object(message.get("usage")):
        new, written, cached = (
            as_count(usage.get(f"{name}input_tokens")) or 0 for name in ("", "cache_creation_", "cache_read_")
        )
        round_.usage = Usage(new + written + cached, as_count(usage.get("output_tokens")), cached)


def _read_results(thread: Thread, row: Json, results: list[Json]) -> None:
    for block in results:
        rounds = reversed(thread.turn.rounds if thread.turn else [])
        calls = (call for round_ in rounds for call in round_.tool_calls if call.id == block.get("tool_use_id"))
        if call := next(calls, None):
            thread.answer(call, text_of(block.get("content")), block.get("is_error") is True)
        else:
            thread.see("tool", text_of(block.get("content")))
    if agent := as_text(as_object(row.get("toolUseResult")).get("agentId")):
        thread.spawned.append(f"{as_text(row.get('sessionId'))} {agent}")


def _joined(text: str, more: str) -> str:
    return f"{text}\n\n{more}" if text and more and text != more else text or more
