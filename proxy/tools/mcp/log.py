"""An MCP server's log file, and the secrets that are kept out of it."""

import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TextIO
from urllib.parse import unquote

from proxy.config.schema import McpServer
from proxy.private_files import privately

MOST_BYTES = 1_000_000
_LONGEST_LINE = 65_536
# Hiding shorter values, such as 1 or on, would leave nothing to read.
_SHORTEST_SECRET = 4
_writing = threading.Lock()


class ServerLog:
    def __init__(self, path: Path, settings: McpServer) -> None:
        self.path = path
        secrets = {each for each in _secrets(settings) if len(each) >= _SHORTEST_SECRET}
        self._secret = re.compile("|".join(map(re.escape, sorted(secrets, key=len, reverse=True))) or "(?!)")

    def discreet(self, text: str) -> str:
        return self._secret.sub("[hidden]", text)

    def write(self, text: str) -> None:
        """A full disk must not stop the server."""
        line = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ} {self.discreet(text).rstrip()}\n"
        with _writing, suppress(OSError):
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if self.path.exists() and self.path.stat().st_size > MOST_BYTES:
                self.path.replace(f"{self.path}.1")
            with open(self.path, "ab", opener=privately) as file:
                file.write(line.encode(errors="replace"))

    def pipe(self, on_end: Callable[[], object]) -> TextIO:
        """For a process's standard error. Another thread calls `on_end` when nobody holds it open any more."""
        reading, writing = os.pipe()

        def copy() -> None:
            with os.fdopen(reading, encoding="utf-8", errors="replace") as lines:
                while line := lines.readline(_LONGEST_LINE):
                    self.write(line)
            with suppress(RuntimeError):  # the event loop has closed
                on_end()

        threading.Thread(target=copy, name="mcp-log", daemon=True).start()
        return os.fdopen(writing, "w", encoding="utf-8")


def _secrets(settings: McpServer) -> Iterator[str]:
    for value in settings.env.values():
        yield from value.splitlines()
    # Any part of an address may be its key.
    for part in re.split(r"[/:@?&=#]", settings.url)[1:]:
        yield from (part, unquote(part))
    yield settings.url
