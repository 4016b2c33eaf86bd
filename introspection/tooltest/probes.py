"""The tools to offer and the requests to try: built in, from files, or from an agent's record."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from sqlite_utils import Database

from proxy.errors import UserError
from proxy.records import Json, Turn
from proxy.store.read.filters import TurnFilter
from proxy.store.read.turns import list_turns, load_turn
from proxy.wire.dialects.base import Tool, read_tools
from proxy.wire.loose_json import as_object, as_text
from proxy.wire.stored_request import stored_request

_MOST_PROBES = 8
_TURNS_READ = 200


class Probe(NamedTuple):
    prompt: str
    expect: str


def _tool(name: str, description: str, **properties: Json) -> Tool:
    return Tool(name, description, {"type": "object", "properties": properties, "required": list(properties)})


BUILT_IN_TOOLS = [
    _tool("get_weather", "Gives the weather in a city.", city={"type": "string"}),
    _tool("set_timer", "Starts a countdown.", minutes={"type": "integer"}),
    _tool("switch_light", "Switches a room's light.", room={"type": "string"}, state={"enum": ["on", "off"]}),
]
BUILT_IN_PROBES = [
    Probe("What is the weather in Lisbon right now?", "get_weather"),
    Probe("Set a timer for 12 minutes.", "set_timer"),
    Probe("Turn off the kitchen light.", "switch_light"),
    Probe("Do I need an umbrella in Bergen today?", "get_weather"),
]


def as_chat_tool(tool: Tool) -> Json:
    schema = tool.schema or {"type": "object", "properties": {}}
    return {"type": "function", "function": {"name": tool.name, "description": tool.description, "parameters": schema}}


def by_name(tools: Sequence[Tool]) -> list[Probe]:
    """The easiest probes there are, for tools that came with none."""
    names = [tool.name for tool in tools[:_MOST_PROBES]]
    return [Probe(f"Call the {name} tool now. Make up any values that it needs.", name) for name in names]


def tools_in(path: Path) -> list[Tool]:
    tools = []
    for number, entry in enumerate(_entries(path, ("result", "tools", "functions")), 1):
        fields = as_object(entry.get("function")) or entry
        if not as_text(fields.get("name")):
            if entry.get("type") in (None, "function"):
                raise UserError(f"{path}: tool {number} has no name; give a list of tools, or a request that has one")
            continue  # such as `web_search`, which the server runs itself
        tools += read_tools([fields | {"parameters": fields.get("parameters") or fields.get("inputSchema")}])
    if not tools:
        raise UserError(f"{path} has no function tools")
    return tools


def probes_in(path: Path) -> list[Probe]:
    probes = []
    for number, entry in enumerate(_entries(path, ("probes",)), 1):
        probe = Probe(*(as_text(entry.get(name)).strip() for name in Probe._fields))
        if not all(probe):
            raise UserError(f'{path}: probe {number} needs a "prompt", and a tool\'s name as "expect"')
        probes.append(probe)
    if not probes:
        raise UserError(f"{path} has no probes")
    return probes


def _entries(path: Path, wrappers: Sequence[str]) -> Iterator[Json]:
    for value in _values(path):
        for name in wrappers:
            value = as_object(value).get(name, value)
        yield from map(as_object, value if isinstance(value, list) else [value])


def _values(path: Path) -> list[Any]:
    """One JSON value, or one after another as in JSON lines."""
    values, decoder, at = [], json.JSONDecoder(), 0
    try:
        text = path.read_text(encoding="utf-8-sig")
        while rest := text[at:].lstrip():
            value, at = decoder.raw_decode(text, len(text) - len(rest))
            values.append(value)
        json.dumps(values, ensure_ascii=False).encode()  # an escape may spell half a character
    except UnicodeError:
        raise UserError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not JSON: {error}") from None
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    return values


def recorded_tools(db: Database, agent: str) -> tuple[list[Tool], str]:
    """The tools that an agent last offered, and the model that it asked for."""
    for turn in _latest(db, TurnFilter(agent=agent), context=True):
        request = stored_request(turn.rounds[0])
        if request and (tools := [tool for tool in request.tools if tool.schema or tool.description]):
            return tools, request.model
    raise UserError(f"no recent stored request of an agent {agent!r} offers tools; check the name, or give --tools")


def recorded_probes(db: Database, agent: str, tools: Sequence[Tool]) -> list[Probe]:
    """The latest messages that led straight to a call. Each tool gets one before any gets a second."""
    prompts: dict[str, list[str]] = {tool.name: [] for tool in tools}
    for turn in _latest(db, TurnFilter(agent=agent, tools=True), context=False):
        calls = turn.rounds[0].tool_calls
        if len(calls) == 1 and not calls[0].error and turn.user_text.strip():
            with suppress(KeyError):
                prompts[calls[0].name].append(turn.user_text)
    ranked = [(n, Probe(text, name)) for name in prompts for n, text in enumerate(dict.fromkeys(prompts[name]))]
    return [probe for _, probe in sorted(ranked, key=lambda pair: pair[0])[:_MOST_PROBES]]


def _latest(db: Database, wanted: TurnFilter, context: bool) -> Iterator[Turn]:
    for summary in list_turns(db, wanted, _TURNS_READ).turns:
        if (turn := load_turn(db, summary["id"], tokens=False, context=context)) and turn.rounds:
            yield turn
