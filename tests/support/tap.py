"""A running thinktap as its users see it: two ports, a config file and a data folder."""

import asyncio
import json
import sqlite3
import ssl
from contextlib import AsyncExitStack, asynccontextmanager, closing

import httpx
from prometheus_client.parser import text_string_to_metric_families

from proxy.config.loader import ConfigFile
from tests.support.messages import ALL_PATHS, request_body
from tests.support.script import PATIENCE, dumps, eventually
from thinktap.runtime.app import running

# Nothing here uses TLS, and loading the system's certificates would take longer than most tests.
_NO_CERTIFICATES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


class Tap:
    """Runs the service in this process. `TapProcess` runs the command."""

    shutdown_s = 0.5  # so that a reply which a test leaves hanging does not hold up the suite
    _runtime = None  # out of reach in a process of its own

    def __init__(self, folder, upstream_url="", ports=()):
        self.config_path = folder / "config.toml"
        self.data_dir = folder / "data"
        self.upstream_url = upstream_url
        self.ports = list(ports)  # always given, so that no test finds a server of the developer's
        self.http = httpx.AsyncClient(
            timeout=PATIENCE, trust_env=False, verify=_NO_CERTIFICATES, limits=httpx.Limits(max_keepalive_connections=0)
        )
        self._running = AsyncExitStack()
        folder.mkdir(parents=True, exist_ok=True)
        self.config_path.touch()

    async def start(self):
        overrides = {"upstream.url": self.upstream_url or None, "upstream.ports": self.ports}
        overrides["proxy.shutdown_s"] = self.shutdown_s
        config = ConfigFile(self.config_path, overrides | {"proxy.port": 0, "viewer.port": 0})
        service = await self._running.enter_async_context(running(config, self.data_dir))
        self.proxy_url, self.viewer_url = service.proxy_url, service.viewer_url
        self._runtime = service.runtime

    async def stop(self):
        self._runtime = None
        await self._running.aclose()

    async def restart(self):
        await self.stop()
        await self.start()

    async def close(self):
        await self.http.aclose()
        await self.stop()

    def configure(self, toml):
        """Saves the config file as editors do, by renaming."""
        draft = self.config_path.with_suffix(".draft")
        draft.write_text(toml)
        draft.replace(self.config_path)

    def request(self, messages="Hello?", *, api="chat", stream=True, headers=None, prefix="", **fields):
        body = dumps(request_body(api, messages, stream=stream, **fields))
        headers = {"Content-Type": "application/json", **(headers or {})}
        return self.http.build_request("POST", self.proxy_url + prefix + ALL_PATHS[api], content=body, headers=headers)

    async def ask(self, *args, **options):
        """Sends a `request` and reads the whole response."""
        response = await self.http.send(self.request(*args, **options))
        await self.written()
        return response

    async def written(self):
        """Waits for review and the writer. A reply waits only briefly for them, and a busy machine outlasts that."""
        if (runtime := self._runtime) is not None:
            await eventually(lambda: runtime.is_idle)

    async def record(self, *args, **options):
        """Asks, and gives the turn that was recorded."""
        return await self.turn(await self.ask(*args, **options))

    @asynccontextmanager
    async def asking(self, *args, **options):
        """Sends a `request` and reads in the background. Leaving the block hangs up."""
        live = Live(self.http, self.request(*args, **options))
        try:
            yield live
        finally:
            live.task.cancel()
            await asyncio.gather(live.task, return_exceptions=True)

    async def get(self, path, **query):
        """Reads from the side port."""
        await self.written()
        return await self.http.get(self.viewer_url + path, params=query)

    async def turn(self, source, status=None):
        """The whole turn that a response, a summary or an id names, once it is stored and has `status`."""
        if isinstance(source, httpx.Response):
            source = source.headers["X-Thinktap-Turn"]
        turn_id = source if isinstance(source, str) else source["id"]

        async def stored():
            response = await self.get(f"/api/turns/{turn_id}")
            turn = response.status_code != 404 and strict_json(response.raise_for_status().content)
            return turn and status in (None, turn["status"]) and turn

        return await eventually(stored)

    async def turns(self, **filters):
        return strict_json((await self.get("/api/turns", **filters)).raise_for_status().content)["turns"]

    async def only_turn(self):
        (summary,) = await eventually(self.turns)
        return await self.turn(summary)

    async def metric(self, name, **labels):
        """The sum of the samples that have these labels."""
        families = text_string_to_metric_families((await self.get("/metrics")).raise_for_status().text)
        samples = [sample for family in families for sample in family.samples if sample.name == name]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def database(self):
        return closing(sqlite3.connect(self.data_dir / "thinktap.db", isolation_level=None, timeout=PATIENCE))

    def stored_bytes(self):
        """Everything in the data folder."""
        return b"".join(path.read_bytes() for path in self.data_dir.rglob("*") if path.is_file())


class Live:
    """A response that is still arriving."""

    def __init__(self, http, request):
        self.response = None
        self.body = b""
        self.task = asyncio.create_task(self._read(http, request))

    async def sees(self, text):
        await eventually(lambda: text in self.body or self.task.done())
        assert text in self.body

    async def _read(self, http, request):
        self.response = await http.send(request, stream=True)
        try:
            async for chunk in self.response.aiter_bytes():
                self.body += chunk
        finally:
            await self.response.aclose()


def strict_json(text):
    def refuse(constant):
        raise ValueError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)


def payloads(body):
    """The JSON values in a body, streamed or not."""
    if body.startswith(b"{"):
        return [json.loads(body)]
    lines = [line.removeprefix(b"data:").strip() for line in body.splitlines() if line.startswith(b"data:")]
    return ["[DONE]" if line == b"[DONE]" else json.loads(line) for line in lines]


def spelled(round_, part):
    return "".join(token["text"] for token in round_["tokens"] if token["part"] == part)


def measured(round_, part):
    """The log-probability of each measured token of a part, by its text."""
    tokens = [token for token in round_["tokens"] if token["part"] == part]
    return {token["text"]: token["logprob"] for token in tokens if token["logprob"] is not None}
