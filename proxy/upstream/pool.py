"""All the model servers, and which one a request is for."""

import asyncio
import time
from contextlib import suppress

from proxy.config.loader import ConfigFile
from proxy.config.schema import Config, UpstreamConfig
from proxy.errors import UserError
from proxy.events import EventBus
from proxy.records import Json
from proxy.upstream.connection import Upstream
from proxy.upstream.http_client import NETWORK_ERRORS, Headers, UnreachableError
from proxy.wire.loose_json import as_objects, as_text, load_object

_WATCH_S = 5.0
_LISTING_S = 3.0
_REFRESH_AGAIN_S = 1.0


def wanted_servers(config: Config) -> dict[str, UpstreamConfig]:
    """The first is the default. Where the user has named servers, none is searched for."""
    named = {name: UpstreamConfig(**each.model_dump()) for name, each in config.upstreams.items()}
    if named and not config.upstream.url:
        return named
    return {"default": config.upstream} | {
        name: each for name, each in named.items() if each.url != config.upstream.url
    }


class Upstreams:
    def __init__(self, config_file: ConfigFile, bus: EventBus) -> None:
        self.own_ports: set[int] = set()
        self._config_file, self._bus = config_file, bus
        self._config: Config | None = None
        self._current: list[Upstream] = []
        # Those that the settings no longer name stay open, for the replies that they are still sending.
        self._by_name: dict[str, Upstream] = {}
        self._refreshed_at = 0.0

    @property
    def all(self) -> list[Upstream]:
        if (config := self._config_file.current()) is not self._config:
            self._config, self._current = config, []
            for name, settings in wanted_servers(config).items():
                if name not in self._by_name:
                    self._by_name[name] = Upstream(name, settings, self.own_ports, self._bus)
                self._by_name[name].settings = settings
                self._current.append(self._by_name[name])
        return self._current

    async def start(self) -> None:
        await self._refresh()
        for upstream in self.all:
            if upstream.problem:
                raise UserError(upstream.problem)

    async def watch(self) -> None:
        while True:
            await asyncio.sleep(_WATCH_S)
            await self._refresh()

    async def close(self) -> None:
        await asyncio.gather(*(upstream.close() for upstream in self._by_name.values()))

    async def for_model(self, model: str) -> Upstream:
        """The first server that lists the model, or last did, and else the default one."""
        if model and len(self.all) > 1:
            if not self._listing(model) and time.monotonic() - self._refreshed_at > _REFRESH_AGAIN_S:
                await self._refresh()  # it may have been loaded just now
            if listing := self._listing(model):
                return next((upstream for upstream in listing if upstream.server), listing[0])
        return self.all[0]

    async def for_request(self, body: bytes, model_in_url: str) -> Upstream:
        if len(servers := self.all) == 1:
            return servers[0]
        return await self.for_model(as_text((load_object(body) or {}).get("model")) or model_in_url)

    async def models(self, headers: Headers) -> list[Json] | None:
        """Every server's models as it describes them, each id once. None if no server gave a list."""

        async def listed(upstream: Upstream) -> list[Json] | None:
            with suppress(UnreachableError, TimeoutError, *NETWORK_ERRORS):
                async with asyncio.timeout(_LISTING_S):
                    await upstream.ready()
                    response = await upstream.send("GET", "/v1/models", headers, b"")
                    try:
                        body = load_object(await response.aread()) or {}
                    finally:
                        await response.aclose()
                    if "data" in body:
                        upstream.models = {as_text(model.get("id")) for model in as_objects(body["data"])}
                        return as_objects(body["data"])
            return None

        lists = [each for each in await asyncio.gather(*map(listed, self.all)) if each is not None]
        by_id: dict[str, Json] = {}
        for model in (model for each in lists for model in each):
            by_id.setdefault(as_text(model.get("id")), model)
        return list(by_id.values()) if lists else None

    def _listing(self, model: str) -> list[Upstream]:
        # Ollama takes a name without its ":latest".
        return [upstream for upstream in self.all if not upstream.models.isdisjoint((model, f"{model}:latest"))]

    async def _refresh(self) -> None:
        await asyncio.gather(*(upstream.refresh() for upstream in self.all if upstream.is_due))
        self._refreshed_at = time.monotonic()
