"""Starts, weighs and stops the programs that a benchmark measures. All of them listen on loopback."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil  # type: ignore[import-untyped, unused-ignore]

from benchmarks.report import BrokenRunError
from proxy.store.database import FILE_NAME

ROOT = Path(__file__).parent.parent
_START_S = 60
_STOP_S = 10


@dataclass(frozen=True)
class Process:
    """A running server. Its figures include its children."""

    pid: int
    url: str

    def cpu_seconds(self) -> float:
        return float(sum(sum(member.cpu_times()[:2]) for member in self._family()))

    def resident_mb(self) -> float:
        return float(sum(member.memory_info().rss for member in self._family()) / 2**20)

    def _family(self) -> list[psutil.Process]:
        parent = psutil.Process(self.pid)
        return [parent, *parent.children(recursive=True)]


@dataclass(frozen=True)
class Thinktap(Process):
    viewer_url: str
    database: Path


def free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def python_module(name: str, *arguments: object) -> list[object]:
    return [sys.executable, "-m", name, *arguments]


@contextmanager
def listening(command: Sequence[object], port: int, log: Path, checkout: Path = ROOT) -> Iterator[Process]:
    """Runs `command` for the length of the block, which begins once it accepts connections on `port`."""
    # The user's own overrides could switch off what is being measured.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("THINKTAP_")}
    # An installed program has its bytecode, and compiling would count as its start.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    with log.open("wb") as output:
        child = subprocess.Popen(
            list(map(str, command)),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=environment,
            cwd=checkout,
        )
    try:
        _wait_for_port(child, port, log)
        yield Process(child.pid, f"http://127.0.0.1:{port}")
    finally:
        child.terminate()
        try:
            child.wait(_STOP_S)
        except subprocess.TimeoutExpired:
            child.kill()
            child.wait()


@contextmanager
def thinktap_serving(upstream: str, folder: Path, settings: str = "", checkout: Path = ROOT) -> Iterator[Thinktap]:
    """`thinktap serve` with its files in `folder`, and its defaults but for the TOML tables in `settings`."""
    port, viewer_port = free_ports(2)
    config, data_dir = folder / "thinktap.toml", folder / "thinktap"
    config.write_text(f"upstream.ports = []\n{settings}", encoding="utf-8")
    addresses = ("--upstream", upstream, "--port", port, "--viewer-port", viewer_port)
    command = python_module("thinktap", "serve", *addresses, "--config", config, "--data-dir", data_dir)
    with listening(command, port, folder / "thinktap.log", checkout) as process:
        yield Thinktap(process.pid, process.url, f"http://127.0.0.1:{viewer_port}", data_dir / FILE_NAME)


def _wait_for_port(child: subprocess.Popen[bytes], port: int, log: Path) -> None:
    deadline = time.monotonic() + _START_S
    while child.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
            return
        time.sleep(0.005)
    last_line = log.read_text(encoding="utf-8", errors="replace").strip().rpartition("\n")[2]
    raise BrokenRunError(f"{log.stem} did not start: {last_line or 'it printed nothing'}")
