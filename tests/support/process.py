"""The real `thinktap` command, for what only a process can show: its output, its exit and its death."""

import asyncio
import os
import re
import sys
from dataclasses import dataclass

from tests.support.script import PATIENCE, eventually
from tests.support.tap import Tap

THINKTAP = (sys.executable, "-m", "thinktap")


@dataclass
class Finished:
    code: int
    out: str
    err: str


async def run(*command, env=None):
    pipes = {"stdin": asyncio.subprocess.DEVNULL, "stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.PIPE}
    process = await asyncio.create_subprocess_exec(*map(str, command), env=os.environ | (env or {}), **pipes)
    try:
        out, err = await asyncio.wait_for(process.communicate(), 4 * PATIENCE)
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    return Finished(process.returncode, out.decode(), err.decode())


async def thinktap(tap, command, *arguments):
    """Runs a command to its end, on the config file and data folder of `tap`."""
    return await run(*_command_line(tap, command), *arguments, env=_environment(tap))


class TapProcess(Tap):
    process = None

    @property
    def output(self):
        return self.config_path.with_name("output.txt").read_text()

    async def start(self, **variables):
        # No test may speak to a service manager that happens to run the suite.
        env = os.environ | _environment(self) | {"NOTIFY_SOCKET": "", "THINKTAP_PROXY_SHUTDOWN_S": str(self.shutdown_s)}
        arguments = ["--port", "0", "--viewer-port", "0"]
        arguments += ["--upstream", self.upstream_url] if self.upstream_url else []
        with self.config_path.with_name("output.txt").open("wb") as output:
            pipes = {"stdin": asyncio.subprocess.DEVNULL, "stdout": output, "stderr": output}
            command = [*_command_line(self, "serve"), *arguments]
            self.process = await asyncio.create_subprocess_exec(*command, env=env | variables, **pipes)
        self.proxy_url, self.viewer_url = await eventually(self._printed_urls)

    async def stop(self):
        if self.process and self.process.returncode is None:
            self.process.terminate()
            try:
                await asyncio.wait_for(self.process.wait(), PATIENCE)
            except TimeoutError:
                await self.kill()
                raise

    async def kill(self):
        self.process.kill()
        await self.process.wait()

    async def prints(self, text):
        await eventually(lambda: text in self.output)

    def _printed_urls(self):
        assert self.process.returncode is None, self.output
        # The proxy's URL is printed first and the viewer's second.
        urls = list(dict.fromkeys(re.findall(r"http://127\.0\.0\.1:\d+(?=\D)", self.output)))
        theirs = [self.upstream_url, *(f"http://127.0.0.1:{port}" for port in self.ports)]
        ours = [url for url in urls if url not in theirs]
        return len(ours) >= 2 and ours[:2]


def _command_line(tap, command):
    return [*THINKTAP, command, "--config", str(tap.config_path), "--data-dir", str(tap.data_dir)]


def _environment(tap):
    return {"THINKTAP_UPSTREAM_PORTS": str(tap.ports), "COLUMNS": "200"}
