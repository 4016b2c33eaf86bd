"""Turns as chat examples for supervised fine-tuning, in the conversational form that TRL reads."""

from collections import Counter
from collections.abc import Sequence

import orjson

from proxy.analysis.text.endings import STOPPED_BY_SERVER
from proxy.assist.prompts import without_notes
from proxy.received import received
from proxy.records import Json, ToolCall, Turn
from proxy.store.read.filters import TurnFilter
from proxy.wire.dialects.base import RESULT_NOT_STORED, Message, Tool
from proxy.wire.stored_request import stored_request


class _UnfitError(Exception):
    """Says why a turn would teach the wrong thing."""


class TrainingSet:
    """Counts what it leaves out or shortens, by reason. What `wanted` asks for by name is not left out."""

    def __init__(self, wanted: TurnFilter) -> None:
        self._wanted = wanted
        self.left_out, self.shortened = Counter[str](), Counter[str]()

    def example(self, turn: Turn) -> Json | None:
        cuts: list[str] = []
        try:
            self._check(turn)
            messages, tools = _prompt(turn, cuts)
            messages += _replies(turn, cuts)
            self._check_delivery(turn)
        except _UnfitError as error:
            self.left_out[str(error)] += 1
            return None
        self.shortened.update(cuts)
        return {"messages": messages} | ({"tools": [_schema(tool) for tool in tools]} if tools else {})

    def _check(self, turn: Turn) -> None:
        if turn.rating == "bad" and self._wanted.rating != "bad":
            raise _UnfitError("marked bad (--rating bad asks for them)")
        if turn.receipt not in (None, "approved", self._wanted.receipt):
            raise _UnfitError(f"{turn.receipt} (--receipt {turn.receipt} asks for them)")
        if turn.status != "complete" or not turn.rounds:
            raise _UnfitError(f"unfinished ({turn.status})")
        if any(round_.error or round_.finish_reason in STOPPED_BY_SERVER for round_ in turn.rounds):
            raise _UnfitError("cut off")
        if turn.shortened:
            raise _UnfitError("not recorded whole")
        if not turn.rounds[-1].answer.strip() and not turn.rounds[-1].tool_calls:
            raise _UnfitError("without an answer")
        if any(assist.outcome == "corrected" for assist in turn.assists):
            raise _UnfitError("corrected by a second look")

    def _check_delivery(self, turn: Turn) -> None:
        """A turn whose replacement a person approved is `approved`, though its own rounds are what they turned down."""
        if turn.receipt not in (None, "approved"):  # it was asked for by name
            return
        got = received(turn)
        if got.shortfall or got.withheld_calls or got.text.split() != turn.answer.split():
            raise _UnfitError("not what the client got")


def _prompt(turn: Turn, cuts: list[str]) -> tuple[list[Json], Sequence[Tool]]:
    request = stored_request(turn.rounds[0])
    if request is None:
        if not turn.user_text.strip():
            raise _UnfitError("without a question")
        cuts.append("no system prompt, history or tools were stored for them")
        return [{"role": "user", "content": turn.user_text}], ()
    if request.prefill is not None:
        raise _UnfitError("a raw prompt or a prefilled reply")
    messages = request.messages
    if gaps := [index for index, message in enumerate(messages) if message.text.endswith(RESULT_NOT_STORED)]:
        start = next((index for index in range(gaps[-1] + 1, len(messages)) if messages[index].role == "user"), None)
        if start is None:
            raise _UnfitError("a reply to tool results that were not stored")
        messages = [*(message for message in messages[:start] if message.role == "system"), *messages[start:]]
        cuts.append("their history starts after the last tool result that was not stored")
    return _history(messages), request.tools


def _history(messages: Sequence[Message]) -> list[Json]:
    history: list[Json] = []
    unanswered: list[ToolCall] = []
    for message in messages:
        if message.role == "assistant":
            history.append(_assistant(message.text, message.calls))
            unanswered = list(message.calls)
        elif message.role == "tool" and unanswered:
            index = next((index for index, call in enumerate(unanswered) if call.id == message.call_id), 0)
            history.append(_result(unanswered.pop(index), message.text))
        else:
            history.append({"role": message.role, "content": without_notes(message.text)})
    return history


def _replies(turn: Turn, cuts: list[str]) -> list[Json]:
    messages = []
    for round_ in turn.rounds:
        thought = {"reasoning_content": round_.reasoning.strip()} if round_.reasoning.strip() else {}
        calls = [call for call in round_.tool_calls if not call.in_text]
        messages.append(_assistant(round_.answer.strip(), calls) | thought)
        if round_ is turn.rounds[-1]:
            break
        if not calls:
            raise _UnfitError("prompted again between its rounds")
        if any(call.result in (None, RESULT_NOT_STORED) for call in round_.tool_calls):
            cuts.append("they end at a tool call whose result was not stored (see thoughts.keep_tool_results)")
            break
        messages += [_result(call, call.result or "") for call in round_.tool_calls]
    return messages


def _assistant(text: str, calls: Sequence[ToolCall]) -> Json:
    return {"role": "assistant", "content": text} | ({"tool_calls": [_call(call) for call in calls]} if calls else {})


def _call(call: ToolCall) -> Json:
    try:
        arguments = orjson.loads(call.arguments)
    except orjson.JSONDecodeError:
        arguments = None
    if not isinstance(arguments, dict):
        raise _UnfitError("with a tool call whose arguments are missing or not a JSON object")
    function = {"name": call.name, "arguments": arguments}
    return {"type": "function", "function": function} | ({"id": call.id} if call.id else {})


def _result(call: ToolCall, text: str) -> Json:
    return {"role": "tool", "name": call.name, "content": text} | ({"tool_call_id": call.id} if call.id else {})


def _schema(tool: Tool) -> Json:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.schema}
    return {"type": "function", "function": function}
