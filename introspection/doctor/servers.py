"""Whether each server is there, and which model can be tested without loading one."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import httpx

from introspection.doctor.abilities import check_abilities, speculation_gap
from introspection.doctor.findings import Finding, Section
from introspection.doctor.trial import BusyError, NoAnswerError, RefusedError, Trial, fetch
from proxy.config.schema import Config
from proxy.http.origin_check import is_own_address
from proxy.records import Json
from proxy.upstream.api_keys import put_key, server_key
from proxy.upstream.discovery import Server, find_servers, probe
from proxy.upstream.fixes import fix_for
from proxy.upstream.http_client import Client
from proxy.wire.loose_json import as_object, as_objects, as_text

_LISTING_S = 5
_NAMED_MODELS = 5


@dataclass
class Target:
    table: str
    url: str
    api_key: str

    @property
    def start_it(self) -> str:
        return f"Start the model server, or set {self.table}.url to its address."

    def authorise(self, request: httpx.Request) -> httpx.Request:
        if self.api_key:
            put_key(request, self.api_key)
        return request


async def check_servers(config: Config, thorough: bool, model: str | None, say: Callable[[str], None]) -> list[Section]:
    own_ports = {config.proxy.port, config.viewer.port}
    named = [Target(f"upstreams.{name}", each.url, server_key(each)) for name, each in config.upstreams.items()]
    default = Target("upstream", config.upstream.url, server_key(config.upstream))
    ports = [port for port in config.upstream.ports if port not in own_ports]
    if not default.url:
        async with Client() as client:
            client.auth = default.authorise
            default.url = next((server.url for server in await find_servers(client, ports)), "")
    if not default.url and not named:
        detail = f"No model server was found on 127.0.0.1, ports {', '.join(map(str, ports)) or 'none'}."
        return [Section("Server", [Finding("server", "fault", detail, default.start_it)])]
    is_separate = default.url and (config.upstream.url or all(default.url != each.url for each in named))
    targets = [default, *named] if is_separate else named
    sections, listed = [], set[str]()
    for target in targets:
        async with Client() as client:
            client.auth = target.authorise
            server, findings = None, []
            try:
                server, listing = await _reach(client, target, own_ports)
                listed.update(server.models)
                findings.append(_described(server))
                # The thorough test says so itself, with a count.
                if server.speculates and not thorough:
                    findings.append(speculation_gap(server, "most tokens get no probability"))
                if thorough:
                    findings += await _test(Trial(client, server, model or "", config.thoughts), listing, say)
            except RefusedError as error:
                findings.append(_refusal(target, server, error))
            except NoAnswerError as error:
                fix = fix_for("chat", server.kind) if server else target.start_it
                if server and isinstance(error, BusyError):
                    findings.append(Finding("chat", "untested", str(error), "Try again when it is idle."))
                else:
                    findings.append(Finding("chat" if server else "server", "fault", str(error), fix))
        sections.append(Section(f"[{target.table}] {target.url}", findings))
    if model and listed and model not in listed:
        fix = f"Choose from: {', '.join(sorted(listed))}."
        sections.append(Section("--model", [Finding("model", "fault", f"No server lists {model}.", fix)]))
    return sections


async def _reach(client: httpx.AsyncClient, target: Target, own_ports: set[int]) -> tuple[Server, Json]:
    if await is_own_address(target.url, own_ports):
        raise NoAnswerError("This address is thinktap's own.")
    # `probe` does not say why it failed.
    listing = await fetch(client, f"{target.url}/v1/models", _LISTING_S)
    server = await probe(client, target.url)
    if not server or not server.recognised:
        raise NoAnswerError("Something answers, but it gave no list of models.")
    return server, listing


def _described(server: Server) -> Finding:
    if not server.models:
        return Finding("server", "gap", f"{server.kind} answers, but lists no model.", "Download a model for it.")
    more = len(server.models) - _NAMED_MODELS
    models = ", ".join(server.models[:_NAMED_MODELS]) + (f" and {more} more" if more > 0 else "")
    context = f" Its context holds {server.context_size:,} tokens." if server.context_size else ""
    return Finding("server", "ok", f"{server.kind}, with {models}.{context}")


def _refusal(target: Target, server: Server | None, error: RefusedError) -> Finding:
    check = "chat" if server else "server"
    if error.status not in (401, 403):
        return Finding(
            check, "fault", str(error), fix_for("chat", server.kind) if server else target.start_it, "refused"
        )
    # Without a key of our own, the clients' keys pass through, and may well be right.
    fix = f"Set {target.table}.api_key to the server's key."
    return Finding(check, "fault" if target.api_key else "untested", str(error), fix, "refused")


async def _test(trial: Trial, listing: Json, say: Callable[[str], None]) -> list[Finding]:
    server = trial.server
    loaded, embedders = await _loaded(trial.client, server, listing)
    if trial.model and trial.model not in server.models:
        return [Finding("model", "untested", f"This server does not list {trial.model}.")]
    model = trial.model or next(iter(loaded), "")
    if not model:
        detail = "No chat model is known to be loaded, and a test could load one."
        return [Finding("model", "untested", detail, fix_for("model", server.kind))]
    loading = "" if model in loaded else " The server may have to load it."
    say(f"Testing {model} at {server.url}.{loading}")
    embedder = next(iter(embedders), None if server.profile.loads_an_embedder else model)
    chosen = Finding("model", "ok", f"The tests ran on {model}.")
    return [chosen, *await check_abilities(replace(trial, model=model), embedder)]


async def _loaded(client: httpx.AsyncClient, server: Server, listing: Json) -> tuple[list[str], list[str]]:
    """The chat models and the embedding models that are known to be in memory."""
    if route := server.profile.loaded_models_route:
        with suppress(RefusedError, NoAnswerError):
            told = await fetch(client, server.url + route, _LISTING_S)
            # One route lists only the loaded `models`. The other lists all as `data`, each with its state.
            named = [(as_text(each.get("name")),) * 2 for each in as_objects(told.get("models"))]
            running = [each for each in as_objects(told.get("data")) if each.get("state") == "loaded"]
            return _by_use(named + [(as_text(each.get("id")), as_text(each.get("type"))) for each in running])
        return [], []
    entries = as_objects(listing.get("data"))
    if any("status" in each for each in entries):  # a router
        running = [each for each in entries if as_object(each.get("status")).get("value") == "loaded"]
        return _by_use([(as_text(each.get("id")),) * 2 for each in running])
    # A server with several models loads them on demand, and so does llama-swap with one.
    is_fixed = len(entries) == 1 and entries[0].get("owned_by") != "llama-swap"
    return list(server.models) if is_fixed else [], []


def _by_use(models: list[tuple[str, str]]) -> tuple[list[str], list[str]]:
    """Each model comes with its type or, where the server gives none, with its name again."""
    embedders = [name for name, hint in models if "embed" in hint.lower()]
    return [name for name, _ in models if name not in embedders], embedders
