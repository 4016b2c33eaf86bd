"""Recorded requests and replies as messages, in the conversational form that TRL reads."""

from collections.abc import Sequence

import orjson

from proxy.assist.prompts import without_notes
from proxy.records import Json, Round, ToolCall
from proxy.wire.dialects.base import RESULT_NOT_STORED, Message, Tool
from proxy.wire.stored_request import stored_request


class UnfitError(Exception):
    """Says why a turn would teach the wrong thing."""


def prompt_of(round_: Round, question: str, cuts: list[str]) -> tuple[list[Json], Json]:
    """The messages, and a field with the tools if there were any. `cuts` is told of what was left out."""
    request = stored_request(round_)
    if request is None:
        if not question.strip():
            raise UnfitError("without a question")
        cuts.append("no system prompt, history or tools were stored for them")
        return [{"role": "user", "content": question}], {}
    if request.prefill is not None:
        raise UnfitError("a raw prompt or a prefilled reply")
    messages = request.messages
    if gaps := [index for index, message in enumerate(messages) if message.text.endswith(RESULT_NOT_STORED)]:
        start = next((index for index in range(gaps[-1] + 1, len(messages)) if messages[index].role == "user"), None)
        if start is None:
            raise UnfitError("a reply to tool results that were not stored")
        messages = [*(message for message in messages[:start] if message.role == "system"), *messages[start:]]
        cuts.append("their history starts after the last tool result that was not stored")
    return _history(messages), {"tools": [_schema(tool) for tool in request.tools]} if request.tools else {}


def _history(messages: Sequence[Message]) -> list[Json]:
    history: list[Json] = []
    unanswered: list[ToolCall] = []
    for message in messages:
        if message.role == "assistant":
            history.append(_assistant(message.text, message.calls))
            unanswered = list(message.calls)
        elif message.role == "tool" and unanswered:
            index = next((index for index, call in enumerate(unanswered) if call.id == message.call_id), 0)
            history.append(result_of(unanswered.pop(index), message.text))
        else:
            history.append({"role": message.role, "content": without_notes(message.text)})
    return history


def reply_of(round_: Round) -> Json:
    thought = {"reasoning_content": round_.reasoning.strip()} if round_.reasoning.strip() else {}
    return _assistant(round_.answer.strip(), [call for call in round_.tool_calls if not call.in_text]) | thought


def _assistant(text: str, calls: Sequence[ToolCall]) -> Json:
    return {"role": "assistant", "content": text} | ({"tool_calls": [_call(call) for call in calls]} if calls else {})


def _call(call: ToolCall) -> Json:
    try:
        arguments = orjson.loads(call.arguments)
    except orjson.JSONDecodeError:
        arguments = None
    if not isinstance(arguments, dict):
        raise UnfitError("with a tool call whose arguments are missing or not a JSON object")
    function = {"name": call.name, "arguments": arguments}
    return {"type": "function", "function": function} | ({"id": call.id} if call.id else {})


def result_of(call: ToolCall, text: str) -> Json:
    return {"role": "tool", "name": call.name, "content": text} | ({"tool_call_id": call.id} if call.id else {})


def _schema(tool: Tool) -> Json:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.schema}
    return {"type": "function", "function": function}
