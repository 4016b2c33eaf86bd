"""How many tokens of a prompt its tools take."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from cachetools import LRUCache

from proxy.errors import UserError
from proxy.hashing import hash_of
from proxy.records import Json, to_json
from proxy.upstream.connection import Upstream
from proxy.upstream.llama_api import LlamaRoutes
from proxy.wire.dialects.base import Tool
from proxy.wire.dialects.editors import EDITORS

_declared = EDITORS["chat"].declared
_PATIENCE_S = 5.0
_MOST_CACHED = 10_000
_BYTES_PER_TOKEN = 4
# Beside another tool, one adds only itself, and not the template's words on how to call tools.
_COMPANION = Tool("x", "x", {"type": "object", "properties": {}})


@dataclass
class Counts:
    each: dict[str, int]
    total: int
    estimated: bool
    method: str


class ToolTokens:
    def __init__(self) -> None:
        self._cache: LRUCache[int, int] = LRUCache(_MOST_CACHED)
        self._few_at_once = asyncio.Semaphore(4)

    async def count(self, upstream: Upstream, tools: list[Tool], sent: list[Tool]) -> Counts:
        """Each of `tools`, and the total for those that are `sent`."""
        server, why = upstream.server, "only a llama-server with one model can count them"
        if server is None:
            why = "no model server answers"
        elif server.profile.has_token_routes and server.model_file:
            why = "llama-server did not count them"
            with suppress(TimeoutError):
                async with asyncio.timeout(_PATIENCE_S):
                    lists = [[], sent, [_COMPANION], *([_COMPANION, tool] for tool in tools)]
                    sizes = await asyncio.gather(*(self._prompt_size(upstream, each) for each in lists))
                if None not in sizes:
                    bare, full, alone, *pairs = (size or 0 for size in sizes)
                    each = {tool.name: size - alone for tool, size in zip(tools, pairs, strict=True)}
                    method = f"Counted by llama-server's template and tokenizer, for {next(iter(server.models), '')}."
                    if alone == bare:
                        method += " That template leaves tools out, so the model never sees them."
                    return Counts(each, full - bare, False, method)
        each = {tool.name: -(-len(to_json(_declared(tool))) // _BYTES_PER_TOKEN) for tool in tools}
        method = f"Estimated at {_BYTES_PER_TOKEN} bytes of JSON a token: {why}."
        return Counts(each, sum(each[tool.name] for tool in sent), True, method)

    async def _prompt_size(self, upstream: Upstream, tools: list[Tool]) -> int | None:
        chat: Json = {"messages": [{"role": "user", "content": "Hello"}]}
        chat |= {"tools": [*map(_declared, tools)]} if tools else {}
        key = hash_of(upstream.url, upstream.server and upstream.server.template_hash, chat)
        if key not in self._cache:
            try:
                async with self._few_at_once:
                    llama = LlamaRoutes(upstream.send, next(iter(upstream.models), ""))
                    tokens = await llama.ids(await llama.templated(chat))
            except UserError:
                return None
            self._cache[key] = len(tokens)
        return self._cache[key]
