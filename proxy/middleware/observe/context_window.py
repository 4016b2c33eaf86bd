"""Records the context size of a server that sets one for each model, and what it left out of a prompt to fit it."""

import asyncio

from proxy.analysis.checks.prompt_truncated import prompt_truncated
from proxy.analysis.truncation import may_have_lost_messages, truncation
from proxy.exchange import Exchange
from proxy.middleware.base import Middleware
from proxy.records import Json
from proxy.upstream.context_window import loaded_context_size, rendered_prompts
from proxy.wire.dialects.base import Message, Request
from proxy.wire.loose_json import as_count, as_object, as_objects, load_object

_RENDERING = "rendering"
_EXTRAS = ("images", "thinking")


class ContextWindow(Middleware):
    on_subrequests = True
    acts_alone = False

    async def finish(self, exchange: Exchange) -> None:
        route, turn, round_ = exchange.route, exchange.turn, exchange.turn.rounds[-1]
        # On a second pass, the last round may be one that other middleware has added.
        is_own_round = round_.usage is exchange.reply.usage
        if not route.server.profile.context_size_routes or not exchange.reply.model or not is_own_round:
            return
        loaded = await loaded_context_size(
            route.upstream.send, route.server.profile, exchange.request.model, turn.model
        )
        asked = as_count(as_object(exchange.body.get("options")).get("num_ctx"))
        asked = asked if round_.api in ("ollama_chat", "ollama_generate") else None
        # Ollama gives less than was asked for if the model cannot take it, but never more.
        size = turn.context_size = min(filter(None, (loaded, asked)), default=None)
        read, review = round_.usage.prompt_tokens, exchange.config.review
        if not size or not read or prompt_truncated.code in review.disabled:
            return
        request = route.dialect.read_request(exchange.body) if exchange.edited else exchange.request
        # Asking about a model that has left the memory would load it again.
        prompts = await self._prompts(exchange, request, read, size) if loaded == size else None
        tags = exchange.config.thoughts.tags
        round_.truncation = await asyncio.to_thread(truncation, request, read, size, tags, prompts)

    async def _prompts(self, exchange: Exchange, request: Request, read: int, size: int) -> tuple[str, str] | None:
        upstream, body = exchange.route.upstream, exchange.body
        question = (_RENDERING, request.model[:200])
        leaves_memory = body.get("keep_alive") in (0, "0", "0s", "0m")
        if not exchange.route.server.profile.renders_prompts or leaves_memory or upstream.has_refused(question):
            return None
        is_native = exchange.route.dialect.api == "ollama_chat"
        has_extras = is_native and any(each.get(key) for each in as_objects(body.get("messages")) for key in _EXTRAS)
        if body.get("truncate") is False or not may_have_lost_messages(request, read, size, has_extras):
            return None
        prompts = await rendered_prompts(upstream.send, body if is_native else _as_ollama_chat(request))
        if prompts and not all(prompts):
            upstream.note_refusal(question)
            return None
        return prompts


def _as_ollama_chat(request: Request) -> Json:
    """Only on its own route can Ollama be told not to shorten a chat."""
    functions = (
        {"name": each.name, "description": each.description, "parameters": each.schema} for each in request.tools
    )
    return {
        "model": request.model,
        "messages": [*map(_as_ollama_message, request.messages)],
        "tools": [{"type": "function", "function": function} for function in functions],
    }


def _as_ollama_message(message: Message) -> Json:
    calls = [
        {"function": {"name": call.name, "arguments": load_object(call.arguments.encode()) or {}}}
        for call in message.calls
    ]
    return {"role": message.role, "content": message.text, "tool_calls": calls}
