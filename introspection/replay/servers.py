"""Which server and model a request is sent to, and whether they are what the user takes them for."""

import asyncio
from collections.abc import Iterable
from pathlib import PureWindowsPath
from typing import NamedTuple
from urllib.parse import urlsplit

from introspection.replay.params import Change
from introspection.replay.selecting import Recorded
from proxy.config.schema import UpstreamConfig
from proxy.errors import UserError
from proxy.http.origin_check import is_loopback
from proxy.runtime import Runtime
from proxy.upstream.connection import Upstream
from proxy.upstream.discovery import Server

_MODELS_NAMED = 8


class AwayError(UserError):
    """Nothing answers at the server's address."""


class UnlistedError(UserError):
    """The server has no model of that name."""


class OtherModelError(UserError):
    """The model is to stay as it was, and the server has another one now."""


class Target(NamedTuple):
    """`model` is None where the request keeps its own."""

    upstream: Upstream
    server: Server
    model: str | None


class Servers:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._others: dict[str, Upstream] = {}

    async def aclose(self) -> None:
        for upstream in self._others.values():
            await upstream.close()

    async def look_again(self) -> None:
        """A replay often begins just after a server was started with another model."""
        await asyncio.gather(*(each.refresh() for each in self._runtime.upstreams.all if each.server and each.is_due))

    def at(self, place: str) -> Upstream:
        """By name or address. A server that the settings name keeps its key, and any other gets none."""
        runtime = self._runtime
        for upstream in runtime.upstreams.all:
            if place in (upstream.name, upstream.settings.url):
                return upstream
        if "://" not in place:
            raise UserError(f"the settings name no server {place!r}; give an address such as http://{place}:8080")
        if place not in self._others:
            self._others[place] = Upstream(place, UpstreamConfig(url=place), runtime.upstreams.own_ports, runtime.bus)
        return self._others[place]

    async def for_model(self, model: str, place: str | None, *, must_list: bool = True) -> Target:
        """llama-server answers to any name, so a wrong one would silently compare a model with itself."""
        upstream = self.at(place) if place else await self._runtime.upstreams.for_model(model)
        server = await _running(upstream)
        if must_list and server.models and not _lists(server.models, model):
            raise UnlistedError(f"{upstream.url} has no model {model!r}. It lists {_listed(server)}.")
        return Target(upstream, server, model)

    async def for_turn(self, turn: Recorded, change: Change) -> Target:
        if change.upstream and not change.model:
            return await self._in_place_of(turn.model, self.at(change.upstream))
        place = change.upstream or await self._still_there(turn.upstream, change.model)
        if change.model:
            return await self.for_model(change.model, place)
        upstream = self.at(place) if place else await self._runtime.upstreams.for_model(turn.model)
        server = await _running(upstream)
        if server.model_file and turn.model_file:
            is_same = file_name(server.model_file) == file_name(turn.model_file)
        else:
            is_same = not server.model_file or _lists(server.models, turn.model)
        if not is_same:
            was, now = file_name(turn.model_file or turn.model), file_name(server.model_file or "")
            raise OtherModelError(
                f"the turns were recorded with {was}, and {upstream.url} now has {now}. "
                f"To compare the two, give --with-upstream {upstream.url}"
            )
        return Target(upstream, server, None)

    async def _in_place_of(self, model: str, upstream: Upstream) -> Target:
        server = await _running(upstream)
        if not server.models or _lists(server.models, model):
            return Target(upstream, server, None)
        if len(server.models) > 1:
            raise UserError(f"{upstream.url} lists {_listed(server)}. Choose one with --with-model")
        return Target(upstream, server, server.models[0])

    async def _still_there(self, url: str, model: str | None) -> str | None:
        """A recorded address may have been imported, so only one that the settings allow is used."""
        named = [each.settings.url for each in self._runtime.upstreams.all]
        is_local = not any(named) and url.startswith("http://") and is_loopback(urlsplit(url).hostname or "")
        if not url or not (url in named or is_local):
            return None
        upstream = self.at(url)
        await upstream.ready()
        # What it last listed, since it may be away for a moment.
        return url if model is None or _lists(upstream.models, model) else None


def file_name(path: str) -> str:
    # This kind of path reads both kinds of slash, and the server may run on another system.
    return PureWindowsPath(path).name


async def _running(upstream: Upstream) -> Server:
    server = await upstream.ready()
    if upstream.problem:
        raise UserError(upstream.problem)
    if upstream.server is None:
        raise AwayError(
            "no model server " + (f"answers at {upstream.url}" if upstream.url else "was found; give --upstream")
        )
    return server


def _lists(models: Iterable[str], model: str) -> bool:
    return not {model, f"{model}:latest"}.isdisjoint(models)


def _listed(server: Server) -> str:
    return ", ".join(server.models[:_MODELS_NAMED])
