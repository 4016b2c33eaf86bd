"""A call to show the model, to one of the tools that it is offered."""

from collections.abc import Sequence
from typing import Any

from proxy.analysis.tool_use.names import purpose
from proxy.assist.prompts import EXAMPLE_RESULT
from proxy.records import Json, ToolCall, to_json
from proxy.wire.dialects.base import Tool
from proxy.wire.loose_json import as_object

_SAMPLES: dict[str, Any] = {"integer": 1, "number": 1, "boolean": True, "array": [], "object": {}}


def example_call(tools: Sequence[Tool]) -> ToolCall:
    """A model may copy it, so a tool that only reads is preferred, and then one that needs the least."""
    tool = min(tools, key=lambda tool: (not tool.schema, purpose(tool.name).actions != {"look"}, len(_required(tool))))
    properties = as_object(tool.schema.get("properties"))
    arguments = {name: _sample(as_object(properties.get(name))) for name in _required(tool)}
    # Nine letters and digits, as Mistral's templates demand.
    return ToolCall(tool.name, to_json(arguments).decode(), "example01", EXAMPLE_RESULT)


def _required(tool: Tool) -> list[str]:
    names = tool.schema.get("required")
    return list(map(str, names)) if isinstance(names, list) else []


def _sample(schema: Json) -> Any:
    if isinstance(choices := schema.get("enum"), list) and choices:
        return choices[0]
    return schema.get("default") or _SAMPLES.get(str(schema.get("type")), "example")
