"""Finds model servers, and tells what each one is from its replies."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import httpx

from proxy.errors import UserError
from proxy.hashing import hash_of
from proxy.records import Json
from proxy.upstream.http_client import NETWORK_ERRORS, Client
from proxy.upstream.llama_api import LlamaRoutes, RouteError
from proxy.upstream.profile import ANY_SERVER, LLAMA_SERVER, LLAMA_SWAP, LM_STUDIO, OLLAMA, VLLM, Profile, ServerKind
from proxy.wire.loose_json import as_count, as_object, as_objects, as_text, load_object

_PROBE_S, _HOSTED_PROBE_S, _SLOTS_S = 2.0, 5.0, 0.5
_PROMPT_ENDING = 100
_THINKING_MARKS = ("think", "reasoning", "<|channel|>")


@dataclass(frozen=True)
class Server:
    url: str
    profile: Profile = ANY_SERVER
    models: tuple[str, ...] = ()
    model_file: str | None = None
    context_size: int | None = None
    # Whether the chat template has a place for thinking; None where the server does not show it.
    thinks: bool | None = None
    # False for something that answers HTTP but lists no models.
    recognised: bool = True
    # How the template ends a prompt, which shows whether it opens the thinking. None until the server was asked.
    prompt_ending: str | None = None
    template_hash: int | None = None
    # Whether it uses speculative decoding. None until the server has said.
    speculates: bool | None = None

    @property
    def kind(self) -> ServerKind:
        """For people to read."""
        return self.profile.name


def is_llama(headers: httpx.Headers) -> bool:
    return bool(headers.get("server", "").startswith("llama.cpp"))


def is_hosted(url: str) -> bool:
    return url.startswith("https://")


async def probe(client: httpx.AsyncClient, url: str, known: Server | None = None) -> Server | None:
    """None if nothing answers. What is `known` is asked first, which keeps other servers' routes out of its log."""
    checks: dict[Profile, Callable[[httpx.AsyncClient, Server], Awaitable[Server | None]]]
    checks = {LLAMA_SERVER: partial(_as_llama, known=known), LM_STUDIO: _as_lm_studio, OLLAMA: _as_ollama}
    reached = False
    try:
        async with asyncio.timeout(_HOSTED_PROBE_S if is_hosted(url) else _PROBE_S):
            response, listing = await _get(client, f"{url}/v1/models")
            reached = True
            models = tuple(as_text(model.get("id")) for model in as_objects(listing.get("data")))
            server = Server(url, models=models, recognised="data" in listing)
            if any(model.get("owned_by") == "llama-swap" for model in as_objects(listing.get("data"))):
                return replace(server, profile=LLAMA_SWAP)
            if any(model.get("owned_by") == "vllm" for model in as_objects(listing.get("data"))):
                return replace(server, profile=VLLM)
            if is_llama(response.headers):
                return await _as_llama(client, server, known) or replace(server, profile=LLAMA_SERVER, recognised=True)
            if is_hosted(url) and not server.recognised and (gemini := await _as_gemini(client, server)):
                return gemini
            if known and known.profile not in checks and known.models == models:
                return known
            for profile in sorted(checks, key=lambda each: known is None or each != known.profile):
                if found := await checks[profile](client, server):
                    return replace(found, recognised=True)
            return server
    except TimeoutError:
        return known or Server(url, recognised=False)  # busy is not down
    except NETWORK_ERRORS:
        return (known or server) if reached else None


async def find_servers(client: httpx.AsyncClient, ports: Sequence[int]) -> list[Server]:
    found = await asyncio.gather(*(probe(client, f"http://127.0.0.1:{port}") for port in ports))
    return [server for server in found if server and server.recognised]


def find_servers_now(ports: Sequence[int]) -> list[Server]:
    async def find() -> list[Server]:
        async with Client() as client:
            return await find_servers(client, ports)

    return asyncio.run(find())


async def _get(client: httpx.AsyncClient, url: str) -> tuple[httpx.Response, Json]:
    response = await client.send(httpx.Request("GET", url))
    return response, load_object(response.content) or {}


async def _as_llama(client: httpx.AsyncClient, server: Server, known: Server | None) -> Server | None:
    # LM Studio answers unknown routes with 200, so only the body counts.
    _, props = await _get(client, f"{server.url}/props")
    if "default_generation_settings" not in props and "build_info" not in props:
        return None
    template = as_text(props.get("chat_template"))
    model_file = as_text(props.get("model_path"))
    thinks = any(mark in template.lower() for mark in _THINKING_MARKS) if template else None
    template_hash = hash_of(model_file, template)
    prompt_ending = known.prompt_ending if known and known.template_hash == template_hash else None
    # Asking would load a router's model, or wake a sleeping one.
    if thinks and prompt_ending is None and props.get("role") != "router" and not props.get("is_sleeping"):
        prompt_ending = await _prompt_ending(LlamaRoutes.at(client, server.url))
    speculates = known.speculates if known and known.template_hash == template_hash else None
    # Only the slots show it. Asking for them wakes a sleeping server, and asking often hides a client's hang-up.
    if (
        speculates is None
        and props.get("endpoint_slots")
        and not props.get("is_sleeping")
        and props.get("role") != "router"
    ):
        speculates = await _speculates(client, server.url)
    return replace(
        server,
        profile=LLAMA_SERVER,
        recognised=True,
        model_file=model_file if model_file not in ("", "none") else None,
        context_size=as_count(as_object(props.get("default_generation_settings")).get("n_ctx")) or None,
        thinks=thinks,
        prompt_ending=prompt_ending,
        template_hash=template_hash,
        speculates=speculates,
    )


async def _speculates(client: httpx.AsyncClient, url: str) -> bool | None:
    """A busy server answers only between two batches, and is asked again later."""
    try:
        async with asyncio.timeout(_SLOTS_S):
            slots = (await client.send(httpx.Request("GET", f"{url}/slots"))).json()
    except TimeoutError:
        return None
    except ValueError:
        return False
    return any(slot.get("speculative") is True for slot in as_objects(slots))


async def _prompt_ending(llama: LlamaRoutes) -> str | None:
    """A server that refuses is not asked again, and one that did not answer is."""
    try:
        return (await llama.templated({"messages": [{"role": "user", "content": "Hello"}]}))[-_PROMPT_ENDING:]
    except UserError as error:
        return "" if isinstance(error, RouteError) else None


async def _as_lm_studio(client: httpx.AsyncClient, server: Server) -> Server | None:
    for route, key in (("/api/v1/models", "models"), ("/api/v0/models", "data")):
        _, listing = await _get(client, server.url + route)
        if isinstance(listing.get(key), list):
            return replace(server, profile=LM_STUDIO)
    return None


async def _as_gemini(client: httpx.AsyncClient, server: Server) -> Server | None:
    _, listing = await _get(client, f"{server.url}/v1beta/models?pageSize=1000")
    models = tuple(as_text(model.get("name")).removeprefix("models/") for model in as_objects(listing.get("models")))
    return Server(server.url, models=models) if models else None


async def _as_ollama(client: httpx.AsyncClient, server: Server) -> Server | None:
    _, listing = await _get(client, f"{server.url}/api/tags")
    return replace(server, profile=OLLAMA) if isinstance(listing.get("models"), list) else None
