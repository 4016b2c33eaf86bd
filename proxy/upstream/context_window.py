"""Asks a server that sizes the context for each model how large it is, and which prompt it makes of a chat."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import aclosing, suppress

from proxy.records import Json, to_json
from proxy.upstream.http_client import NETWORK_ERRORS, UnreachableError
from proxy.upstream.llama_api import Send
from proxy.upstream.profile import Profile
from proxy.wire.loose_json import as_count, as_object, as_objects, as_text, load_object

# The end of a client's reply waits for these. An idle server needs milliseconds.
_LISTING_S, _RENDERING_S = 1.0, 2.0


async def loaded_context_size(send: Send, profile: Profile, *names: str) -> int | None:
    """Of the first of these models that is in memory."""
    with suppress(UnreachableError, *NETWORK_ERRORS):
        async with asyncio.timeout(_LISTING_S):
            for route in profile.context_size_routes:
                listing = await _ask(send, "GET", route)
                sizes = {_plain(name): size for name, size in _sizes(listing) if name and size}
                if size := next(filter(None, (sizes.get(_plain(name)) for name in names)), None):
                    return size
                if route == "/api/ps" and sizes:
                    return _size_of_twin(listing, await _ask(send, "GET", "/api/tags"), names)
    return None


async def rendered_prompts(send: Send, chat: Json) -> tuple[str, str] | None:
    """Ollama's prompt for the whole chat, and for as much as fits. Both are empty if it does not show its prompts.

    None if it gave no answer in time.
    """
    # A release that does not know the switch would generate, so it is given only one token.
    options = as_object(chat.get("options")) | {"num_predict": 1}
    body = chat | {"_debug_render_only": True, "stream": False, "options": options}

    async def render(truncate: bool) -> str:
        answer = await _ask(send, "POST", "/api/chat", to_json(body | {"truncate": truncate}))
        return as_text(as_object(answer.get("_debug_info")).get("rendered_template"))

    with suppress(UnreachableError, *NETWORK_ERRORS):
        async with asyncio.timeout(_RENDERING_S):
            fitted = await render(truncate=True)
            whole = fitted and await render(truncate=False)
            return (whole, fitted) if whole else ("", "")
    return None


async def _ask(send: Send, method: str, route: str, body: bytes = b"") -> Json:
    async with aclosing(await send(method, route, [(b"Content-Type", b"application/json")], body)) as response:
        return load_object(await response.aread()) or {}


def _sizes(listing: Json) -> Iterator[tuple[str, int | None]]:
    """Ollama's list, and both of LM Studio's. `max_context_length` is what a model could take, and not what it got."""
    for model in as_objects(listing.get("models")):
        yield as_text(model.get("name")), as_count(model.get("context_length"))
        for instance in as_objects(model.get("loaded_instances")):
            yield as_text(instance.get("id")), as_count(as_object(instance.get("config")).get("context_length"))
    for model in as_objects(listing.get("data")):
        yield as_text(model.get("id")), as_count(model.get("loaded_context_length"))


def _size_of_twin(loaded: Json, stored: Json, names: Sequence[str]) -> int | None:
    """Models that share their weights run in one process, which Ollama lists under the name that started it."""

    def weights(model: Json) -> list[str]:
        details = as_object(model.get("details"))
        return [as_text(details.get(key)) for key in ("format", "family", "parameter_size", "quantization_level")]

    wanted = {*map(_plain, names)}
    own = [weights(model) for model in as_objects(stored.get("models")) if _plain(as_text(model.get("name"))) in wanted]
    twins = [model for model in as_objects(loaded.get("models")) if all(weights(model)) and weights(model) in own]
    return as_count(twins[0].get("context_length")) if len(twins) == 1 else None


def _plain(name: str) -> str:
    return name.lower().removesuffix(":latest")
