"""Extracts of agent-open-mind: the thinking steps of one conversation, without its prompts or results."""

from collections.abc import Iterator

from proxy.records import Json, Round, ToolCall, Turn
from proxy.transfer.source import Format, Found, stable_id, time_at
from proxy.wire.loose_json import as_object, as_objects, as_text

_NAME = "agent-open-mind"


class OpenMind(Format):
    title = "agent-open-mind extracts"

    def fits(self) -> bool:
        extract = self.source.document
        return "conversation_id" in extract and isinstance(extract.get("thoughts"), list)

    def turns(self) -> Iterator[Found]:
        with self.source.reporting(""):
            yield _read(self.source.document)


def _read(extract: Json) -> Found:
    steps, conversation = as_objects(extract["thoughts"]), as_text(extract["conversation_id"])
    times = [time_at(step, "created_at") for step in steps if step.get("created_at")]
    rounds = [_round(step) for step in steps] or [Round()]
    turn = Turn(
        times[0] if times else time_at(extract, "extracted_at"),
        "",
        rounds,
        id=stable_id(_NAME, conversation or steps[:1]),
        agent=as_text(extract.get("platform")) or _NAME,
        conversation=conversation,
        kind="agent",
        receipt=None if any(round_.reasoning.strip() for round_ in rounds) else "tainted",
        meta={"imported_from": _NAME},
        duration_s=(max(times) - times[0]).total_seconds() if times else None,
    )
    return Found(turn, spawned_as=[conversation])


def _round(step: Json) -> Round:
    listed = step["tool_calls"] if isinstance(step.get("tool_calls"), list) else []
    calls = [ToolCall(as_text(as_object(call).get("name", call))) for call in listed]
    return Round(as_text(step.get("thinking")), as_text(step.get("content")), calls, "tool_calls" if calls else "stop")
