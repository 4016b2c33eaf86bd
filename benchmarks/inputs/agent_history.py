"""What a coding agent sends late in a session: a system prompt, tools, and hundreds of calls with their results."""

import json
import random

import orjson

from proxy.records import Json, ToolCall

_NAMES = ("path", "count", "buffer", "result", "config", "index", "reader", "token", "queue", "limit", "größe")
_STEPS_PER_TASK = 12
_SYSTEM = "You are a coding agent. " + "Read a file before you change it, and run the tests afterwards. " * 150

TOOLS = [
    {
        "type": "function",
        "function": {
            "name": name,
            "description": f"Runs {name} in the project's folder and returns what it printed. " * 8,
            "parameters": {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]},
        },
    }
    for name in ("bash", "read_file", "write_file", "edit_file", "grep", "glob", "list_folder", "fetch")
]


class AgentHistory:
    """At least `size` bytes of messages. No two seeds share any but the system prompt."""

    def __init__(self, seed: int, size: int) -> None:
        self._rng, self._steps = random.Random(seed), 0
        self._messages: list[Json] = [{"role": "system", "content": _SYSTEM}]
        while size > 0:
            known = len(self._messages)
            self.step()
            size -= len(orjson.dumps(self._messages[known:]))

    def step(self) -> list[Json]:
        """Adds a call and its result, and returns the messages up to that call."""
        path, call_id = f"src/{self._name()}.py", f"call_{self._rng.getrandbits(64):x}"
        if self._steps % _STEPS_PER_TASK == 0:
            if self._steps:
                self._messages.append({"role": "assistant", "content": f"Done: {self._name()} is checked now."})
            self._messages.append({"role": "user", "content": f"Why does {self._name()} fail in {path}?"})
        self._steps += 1
        function = {"name": "read_file", "arguments": json.dumps({"path": path})}
        call = {"id": call_id, "type": "function", "function": function}
        source = "\n".join(self._line(number) for number in range(1, self._rng.randint(10, 120)))
        self._messages.append({"role": "assistant", "content": f"I will read {path}.", "tool_calls": [call]})
        self._messages.append({"role": "tool", "tool_call_id": call_id, "content": source})
        return self._messages[:-1]

    def _line(self, number: int) -> str:
        return f'{number}\t    {self._name()} = {self._name()}("{self._name()}", {self._rng.random():.3f})'

    def _name(self) -> str:
        return f"{self._rng.choice(_NAMES)}_{self._rng.randrange(10_000)}"


def coding_step(number: int) -> tuple[ToolCall, str]:
    """Five steps to a bug: a read, an edit that misses, one that works, a run that fails and one that passes."""
    path, command = f"src/part{number // 5}.py", {"command": f"pytest tests/test_part{number // 5}.py"}
    edit = {"filePath": path, "oldString": f"return {number}\n" * 20, "newString": f"return -{number}\n" * 20}
    name, arguments, result = [
        ("read", {"filePath": path}, "pass # nothing of note\n" * 60),
        ("edit", edit, "Error: oldString not found in content"),
        ("edit", edit, "Edit applied successfully."),
        ("bash", command, f"E   assert {number} == 0\n==== 1 failed, 11 passed in 0.41s ===="),
        ("bash", command, "==== 12 passed in 0.40s ===="),
    ][number % 5]
    return ToolCall(name, json.dumps(arguments), f"call_{number}"), result
