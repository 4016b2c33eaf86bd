"""A tool that thinktap runs."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from proxy.records import Json, Turn
from proxy.wire.dialects.base import Tool


class ToolFailedError(Exception):
    """Its message is for the model."""


@dataclass(frozen=True)
class OwnTool:
    """`run` gets the arguments and the calling turn. It is cancelled when it takes too long."""

    tool: Tool
    run: Callable[[Json, Turn], Awaitable[str]]
    # The MCP server that it comes from. Empty for a built-in one.
    server: str = ""
    needs_approval: bool = False
