"""One model server: which one it is, whether it is up, and what it has refused."""

import asyncio
import logging
import time
from collections.abc import Hashable
from contextlib import suppress

import httpx

from proxy.config.schema import UpstreamConfig
from proxy.errors import UserError
from proxy.events import EventBus, ServerChanged
from proxy.http.origin_check import is_own_address
from proxy.upstream.api_keys import put_key, server_key
from proxy.upstream.discovery import Server, find_servers, is_hosted, is_llama, probe
from proxy.upstream.http_client import NETWORK_ERRORS, Client, Headers, UnreachableError, describe, new_request
from proxy.upstream.key_mask import with_key_masked
from proxy.upstream.profile import LLAMA_SERVER, LLAMA_SWAP

log = logging.getLogger(__name__)
_QUICK_REFRESH_S = 0.2
_REFUSAL_S = 600.0
_HOSTED_REFRESH_S, _HOSTED_RETRY_S = 600.0, 60.0


class Upstream:
    def __init__(self, name: str, settings: UpstreamConfig, own_ports: set[int], bus: EventBus) -> None:
        self.name, self.settings = name, settings
        self.server: Server | None = None
        self.found: list[Server] = []
        self.url = ""
        # What it listed when it was last up.
        self.models: set[str] = set()
        self._own_ports = own_ports
        self._bus = bus
        self._client = Client()
        self._client.auth = self._with_own_key
        self._refreshed_with: UpstreamConfig | None = None
        self._refreshing: asyncio.Task[None] | None = None
        self._refused: dict[Hashable, float] = {}
        self.problem = ""
        self._last_unlisted = ""
        self._refreshed_at = 0.0

    @property
    def key(self) -> str:
        """A key that cannot be had is the server's `problem`."""
        try:
            return server_key(self.settings)
        except UserError:
            return ""

    @property
    def is_due(self) -> bool:
        """Whether a routine check may ask the server again. A hosted one counts requests against a limit."""
        if not is_hosted(self.url) or self.settings != self._refreshed_with:
            return True
        pause = _HOSTED_REFRESH_S if self.server and self.server.models else _HOSTED_RETRY_S
        return time.monotonic() - self._refreshed_at > pause

    async def close(self) -> None:
        if self._refreshing:
            self._refreshing.cancel()
            with suppress(asyncio.CancelledError):
                await self._refreshing
        await self._client.aclose()

    async def ready(self) -> Server:
        """The server as best known. It is looked for first if it was down, or if the settings have changed."""
        if self.server is None or (self.settings is not self._refreshed_with and self.settings != self._refreshed_with):
            await self.refresh()
        return self.server or Server(self.url, recognised=False)

    async def refresh(self) -> None:
        await asyncio.shield(self._refresh_soon())

    async def behind(self, model: str) -> Server | None:
        """The server that a reply came from. A model that it did not list may mean that it has been restarted."""
        if self.server and self.server.model_file and model not in (*self.server.models, self._last_unlisted):
            self._last_unlisted = model
            done, _ = await asyncio.wait([self._refresh_soon()], timeout=_QUICK_REFRESH_S)
            return self.server if done else None
        return self.server

    async def send(
        self, method: str, target: str, headers: Headers, body: bytes, *, with_key: bool = True
    ) -> httpx.Response:
        """Never retried: a connection can fail after the server has taken the request."""
        if self.problem or not self.url:
            ports = ", ".join(map(str, self.settings.ports))
            raise UnreachableError(self.problem or f"no model server was found on 127.0.0.1, ports {ports}")
        try:
            request = new_request(method, self.url + target, headers, body)
            response = await self._client.relay(self._with_own_key(request) if with_key else request)
        except (*NETWORK_ERRORS, httpx.InvalidURL) as error:
            self._refresh_soon()
            raise UnreachableError(f"the model server at {self.url} did not answer: {describe(error)}") from None
        if self.server and is_llama(response.headers) and self.server.profile not in (LLAMA_SERVER, LLAMA_SWAP):
            self._refresh_soon()
        return with_key_masked(response, key) if (key := self.key) else response

    def has_refused(self, question: Hashable) -> bool:
        return self._refused.get(question, 0) > time.monotonic()

    def note_refusal(self, question: Hashable) -> None:
        now = time.monotonic()
        self._refused = {key: until for key, until in self._refused.items() if until > now}
        self._refused[question] = now + _REFUSAL_S

    def _with_own_key(self, request: httpx.Request) -> httpx.Request:
        # The key is for the address beside it, which an edit may have changed a moment ago.
        if (key := self.key) and str(request.url).startswith(str(httpx.URL(self.settings.url or "http://127.0.0.1"))):
            put_key(request, key)
        return request

    def _refresh_soon(self) -> asyncio.Task[None]:
        if self._refreshing is None or self._refreshing.done():
            self._refreshing = asyncio.create_task(self._refresh())
        return self._refreshing

    async def _problem_with(self, settings: UpstreamConfig) -> str:
        try:
            server_key(settings)
        except UserError as error:
            return str(error)
        if settings.url and await is_own_address(settings.url, self._own_ports):
            return f"the upstream {settings.url} is thinktap itself; give the model server's address"
        return ""

    async def _refresh(self) -> None:
        settings = self.settings
        if settings != self._refreshed_with:
            self.problem = await self._problem_with(settings)
        url = settings.url or (self.url if settings == self._refreshed_with else "")
        known = self.server if url == self.url else None
        server = await probe(self._client, url, known) if url and not self.problem else None
        if not settings.url and not (server and server.recognised):
            self.found = await find_servers(self._client, [p for p in settings.ports if p not in self._own_ports])
            # A chat must not go to whatever else has taken the port.
            url = "" if server else url
            server = next(iter(self.found), None)
        is_first, self._refreshed_with = self._refreshed_with is None, settings
        self.url, self._refreshed_at = server.url if server else url, time.monotonic()
        if server and server.models:
            self.models = set(server.models)
        if server != self.server:
            self.server = server
            self._refused.clear()
            if not is_first:
                self._bus.publish(ServerChanged(self.url, server))
