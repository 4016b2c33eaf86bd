"""Tells systemd how the process is doing, as sd_notify(3) describes. Without systemd it says nothing."""

import asyncio
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

# What stopping may take after the replies have had their time.
STOP_MARGIN_S = 15
_PINGS_PER_PERIOD = 4


def ready() -> None:
    _send("READY=1")


@contextmanager
def reloading() -> Iterator[None]:
    _send("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")
    try:
        yield
    finally:
        ready()


def stopping(shutdown_s: float) -> None:
    """Asks for the time it needs, since the setting may have grown after the unit was written."""
    _send("STOPPING=1", f"EXTEND_TIMEOUT_USEC={round((shutdown_s + STOP_MARGIN_S) * 1e6)}")


async def feed_watchdog() -> None:
    """Runs on the event loop, so that the pings cease when the loop hangs."""
    period_s = int(os.environ.get("WATCHDOG_USEC") or 0) / 1e6
    is_ours = os.environ.get("WATCHDOG_PID") in (None, str(os.getpid()))
    while period_s and is_ours:
        _send("WATCHDOG=1")
        await asyncio.sleep(period_s / _PINGS_PER_PERIOD)


def _send(*fields: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        # A manager that is gone or not reading must cost the replies nothing.
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.setblocking(False)
            sender.sendto("\n".join(fields).encode(), "\0" + address[1:] if address[0] == "@" else address)
