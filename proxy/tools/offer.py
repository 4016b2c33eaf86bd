"""How a request's tools differ from those that the client sent."""

from dataclasses import dataclass

from proxy.config.schema import Config, ToolsConfig
from proxy.records import Json, ToolCall
from proxy.tools.own_tool import OwnTool

_UNTOUCHED = ToolsConfig()


def changes_tools(config: Config) -> bool:
    return bool(config.mcp.servers) or config.tools != _UNTOUCHED


@dataclass(frozen=True)
class Offer:
    own: dict[str, OwnTool]
    # The client's tools that the model is shown.
    theirs: frozenset[str]
    # Whether we added or withdrew a tool. Any call that is not to one of `theirs` is then ours to run or refuse.
    answers_calls: bool
    # Whether the reply may make calls, and can be changed if it does.
    may_call: bool
    rescues: bool
    # The request to send if the server rejects tools.
    fallback: Json | None

    def is_ours(self, call: ToolCall) -> bool:
        return self.answers_calls and call.name not in self.theirs
