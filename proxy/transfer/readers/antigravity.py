"""Antigravity's transcripts: a step on each line, in the order of the file whatever their numbers."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson

from proxy.records import Json, Round, ToolCall, Turn, to_json
from proxy.transfer.source import Format, Found, Source, stable_id, time_at
from proxy.transfer.transcript import Thread
from proxy.wire.loose_json import as_object, as_objects, as_text

_NAME = "antigravity"
_REQUEST = re.compile(r"<USER_REQUEST>(.*)</USER_REQUEST>", re.DOTALL)
_MODEL_CHOSEN = re.compile(r"`Model Selection` from .{1,80}? to (.{1,80}?)\.(?:\s|$)")
_SUBAGENT = re.compile(r'"conversationId":\s*"([^"]+)"')
_TIMES = re.compile(r"\A(?:(?:Created|Completed) At: .*\n)+")


class Antigravity(Format):
    title = "Antigravity transcripts"

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._thread, self._model = Thread(), ""
        # Only the folder says which conversation this is: brain/ID/.system_generated/logs/transcript.jsonl.
        folders = source.path.absolute().parents
        self._conversation = next((folder.parent.name for folder in folders if folder.name == ".system_generated"), "")
        self._thread.spawned_as = [self._conversation] if self._conversation else []

    def fits(self) -> bool:
        return any({"step_index", "source", "type"} <= row.keys() for row in self.source.first_rows)

    def companions(self) -> list[Path]:
        path = self.source.path
        return [path.with_name("transcript_full.jsonl")] if path.name == "transcript.jsonl" else []

    def turns(self) -> Iterator[Found]:
        yield from self.source.each_row(self._read)
        yield from self._thread.so_far()

    def _read(self, row: Json) -> Iterator[Found]:
        thread, kind, content = self._thread, row.get("type"), as_text(row.get("content"))
        if kind == "USER_INPUT":
            request = _REQUEST.search(content)
            turn = self._new_turn(row, (request[1] if request else content).strip())
            yield from thread.close()
            thread.turn = turn
            thread.see("user", content)
            if chosen := _MODEL_CHOSEN.search(content, request.end() if request else 0):
                self._model = chosen[1]
        elif kind == "PLANNER_RESPONSE":
            thread.turn = thread.turn or self._new_turn(row, "")
            thread.reached(time_at(row, "created_at"))
            thread.turn.model = self._model = as_text(row.get("model")) or self._model
            thread.turn.rounds.append(_round(row))
            thread.turn.status = "cancelled" if row.get("status") in ("CANCELED", "CANCELLED") else "complete"
        elif call := self._waiting_call(row):
            failed = row.get("status") == "ERROR" or kind == "ERROR_MESSAGE"
            thread.answer(call, _TIMES.sub("", content).strip(), failed)
        else:
            thread.see("system", content)
            return
        if kind == "INVOKE_SUBAGENT":
            thread.spawned += _SUBAGENT.findall(content)
        if thread.turn and row.get("truncated_fields"):
            thread.turn.shortened = True

    def _new_turn(self, row: Json, prompt: str) -> Turn:
        started_at = time_at(row, "created_at")
        self._conversation = self._conversation or stable_id(_NAME, started_at, prompt)
        turn_id = stable_id(_NAME, self._conversation, started_at, row.get("step_index"))
        meta = {"imported_from": _NAME}
        return Turn(started_at, prompt, [], turn_id, _NAME, self._conversation, kind="agent", meta=meta)

    def _waiting_call(self, row: Json) -> ToolCall | None:
        """Results name no call. They come in the order of the calls."""
        turn = self._thread.turn
        if not turn or not turn.rounds or not (row.get("source") == "MODEL" or row.get("type") == "ERROR_MESSAGE"):
            return None
        return next((call for call in turn.rounds[-1].tool_calls if call.result is None), None)


def _round(row: Json) -> Round:
    calls = [
        ToolCall(as_text(call.get("name")), to_json(_arguments(call, bool(row.get("truncated_fields")))).decode())
        for call in as_objects(row.get("tool_calls"))
    ]
    reasoning, answer = as_text(row.get("thinking")).strip(), as_text(row.get("content"))
    return Round(reasoning, answer, calls, "tool_calls" if calls else "stop")


def _arguments(call: Json, shortened: bool) -> Any:
    """The short transcript writes every value as JSON once more. Where some are plain, "1" is the text "1"."""
    written, decoded = as_object(call.get("args")), {}
    texts = {name: value for name, value in written.items() if isinstance(value, str)}
    for name, value in texts.items():
        with suppress(orjson.JSONDecodeError):
            decoded[name] = orjson.loads(value)
    return written | decoded if shortened or len(decoded) == len(texts) else written
