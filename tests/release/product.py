"""The thinktap of any checkout, reached only as its users reach it: by commands, ports and files."""

import asyncio
import json
import os
import shutil
import sqlite3
import sys
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path

import httpx

from tests.support.ports import spare_port
from tests.support.process import Finished
from tests.support.script import PATIENCE, eventually
from tests.support.upstream import Upstream

HERE = Path(__file__).parent
RELEASES = sorted(path.parent for path in HERE.glob("*/surface.json"))
EVERYTHING = "kind=all&origin=all"
_DECADES_S = 9e8


class Product:
    """`folder` is the user's home, which holds `config/thinktap` and `data/thinktap`."""

    def __init__(self, checkout, folder, upstream, http):
        self.checkout, self.folder, self.upstream, self.http = checkout, folder, upstream, http
        self.config_path = folder / "config/thinktap/config.toml"
        self.database = folder / "data/thinktap/thinktap.db"
        ports = spare_port(), spare_port()
        self.proxy_url, self.viewer_url = (f"http://127.0.0.1:{port}" for port in ports)
        self.addresses = {
            "THINKTAP_UPSTREAM_URL": upstream.url,
            "THINKTAP_UPSTREAM_PORTS": "[]",
            "THINKTAP_PROXY_PORT": str(ports[0]),
            "THINKTAP_VIEWER_PORT": str(ports[1]),
        }
        self.runner = None

    async def spawn(self, *arguments, **pipes):
        env = {name: value for name, value in os.environ.items() if not name.startswith(("THINKTAP_", "OTEL_"))}
        env |= self.addresses | {"PYTHONPATH": str(self.checkout), "TZ": "UTC", "NOTIFY_SOCKET": ""}
        env |= {f"XDG_{name.upper()}_HOME": str(self.folder / name) for name in ("config", "data")}
        return await asyncio.create_subprocess_exec(sys.executable, *arguments, env=env, cwd=self.folder, **pipes)

    @asynccontextmanager
    async def serving(self):
        log = self.folder / "serve.log"
        with log.open("wb") as output:
            process = await self.spawn("-m", "thinktap", "serve", stdout=output, stderr=output)

        async def is_up():
            assert process.returncode is None, log.read_text()
            with suppress(httpx.TransportError):
                return await self.http.get(self.viewer_url + "/healthz") and await self.http.get(self.proxy_url)

        try:
            await eventually(is_up)
            yield
        finally:
            with suppress(ProcessLookupError):
                process.terminate()
            await process.wait()

    async def _tell_runner(self, **wanted):
        self.runner.stdin.write(json.dumps(wanted).encode() + b"\n")
        return json.loads(await asyncio.wait_for(self.runner.stdout.readline(), PATIENCE))

    async def usage(self):
        return await self._tell_runner()

    async def attempt(self, *arguments, env=None):
        return Finished(**await self._tell_runner(arguments=list(map(str, arguments)), env=env))

    async def run(self, *arguments):
        finished = await self.attempt(*arguments)
        assert finished.code == 0, f"thinktap {arguments}: {finished.err}"
        return finished.out

    async def call(self, method, target, body=None, **options):
        """A request to the side port."""
        body = {} if body is None and method != "GET" else body
        return await self.http.request(method, self.viewer_url + target, json=body, **options)

    async def read(self, target):
        return (await self.call("GET", target)).raise_for_status().json()

    async def ask(self, body, *replies, path="/v1/chat/completions", headers=None):
        """Gives the turn, once it is stored with the last of `replies`."""
        self.upstream.queue(*replies)
        response = await self.http.post(self.proxy_url + path, json=body, headers=headers)
        return await self.turn(response.headers["X-Thinktap-Turn"])

    async def turn(self, turn_id):
        async def stored():
            if not (await self.read("/healthz"))["recording"]["waiting"]:
                response = await self.call("GET", f"/api/turns/{turn_id}")
                return response.is_success and response.json()
            return None

        return await eventually(stored)

    def write_lines(self, name, *rows):
        (self.folder / name).write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
        return name

    def keep_tool_loops_waiting(self):
        """Lengthens their last round, which would else have ended too long ago. Only for a released database."""
        with closing(sqlite3.connect(self.database)) as db, db:
            db.execute("UPDATE turns SET duration_s = ? WHERE status = 'awaiting_tools'", [_DECADES_S])


@asynccontextmanager
async def installed(checkout, folder, release=None):
    """With `release`, the user has a copy of the files that it wrote."""
    (folder / "config/thinktap").mkdir(parents=True)
    if release:
        shutil.copytree(release / "home", folder, dirs_exist_ok=True)
    async with Upstream() as upstream, httpx.AsyncClient(timeout=PATIENCE, trust_env=False) as http:
        product, pipe = Product(checkout, folder, upstream, http), asyncio.subprocess.PIPE
        product.runner = await product.spawn(HERE / "command_runner.py", checkout, stdin=pipe, stdout=pipe, limit=2**26)
        try:
            yield product
        finally:
            with suppress(ProcessLookupError):
                product.runner.kill()
            await product.runner.communicate()
