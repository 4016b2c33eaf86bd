"""Runs a llama-server for the length of a `with` block, or another of llama.cpp's programs to its end."""

import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import httpx

from proxy.errors import UserError
from proxy.private_files import privately

Command = Sequence[str | Path]

_KEEPER = Path(__file__).with_name("keeper.py")


@contextmanager
def llama_server(
    program: Path | Command, model: Path, arguments: Command = (), *, log: Path, timeout_s: float = 600
) -> Iterator[str]:
    """Gives the root URL of a server that has loaded `model`. Its output replaces the file `log`."""
    port = _free_port()
    url = f"http://127.0.0.1:{port}"
    name, start = (program, [program]) if isinstance(program, str | Path) else ("llama-server", program)
    command = [*start, "--model", model, *arguments, "--host", "127.0.0.1", "--port", str(port)]
    with running(name, command, f"{url}/health", log=log, timeout_s=timeout_s):
        yield url


@contextmanager
def running(name: str | Path, command: Command, health_url: str, *, log: Path, timeout_s: float) -> Iterator[None]:
    """Starts any server, and waits until `health_url` answers."""
    with _kept(command, log) as keeper:
        if problem := _wait_until_healthy(keeper, health_url, log, timeout_s):
            raise UserError(f"{name} did not start ({problem}); its log is {log}")
        yield


def run_to_end(program: Path, arguments: Command, *, log: Path) -> None:
    """Like a server, the program cannot outlive us."""
    with _kept([program, *arguments], log) as keeper:
        if (ending := _ending(keeper)) != "exit status 0":
            raise UserError(f"{program} failed ({_first_error(log) or ending}); its log is {log}")


@contextmanager
def _kept(command: Command, log: Path) -> Iterator[subprocess.Popen[str]]:
    with (
        _open_log(log) as output,
        # Leaving the block closes the keeper's input and waits for it. Its own session hides Ctrl-C
        # from the server, which must outlive whatever is still talking to it.
        subprocess.Popen(
            [sys.executable, "-I", _KEEPER, *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=output,
            start_new_session=True,
            text=True,
        ) as keeper,
    ):
        yield keeper


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def _open_log(log: Path) -> BinaryIO:
    try:
        return open(log, "wb", opener=privately)
    except OSError as error:
        raise UserError(f"cannot write {log}: {error.strerror}") from None


def _wait_until_healthy(keeper: subprocess.Popen[str], url: str, log: Path, timeout_s: float) -> str | None:
    """What went wrong, if anything did."""
    deadline = time.monotonic() + timeout_s
    with httpx.Client(trust_env=False, timeout=2) as client:
        while keeper.poll() is None:
            with suppress(httpx.TransportError):
                if client.get(url).is_success:
                    return None
            if time.monotonic() > deadline:
                return f"not ready after {timeout_s:g} seconds"
            time.sleep(0.1)
    return _first_error(log) or _ending(keeper)


def _ending(keeper: subprocess.Popen[str]) -> str:
    return keeper.stdout.read().strip() if keeper.stdout else ""


def _first_error(log: Path) -> str | None:
    """It is the cause; the later ones only say that loading failed."""
    lines = log.read_text(encoding="utf-8", errors="replace").splitlines()
    return next((line.strip() for line in lines if "error" in line.lower()), None)
