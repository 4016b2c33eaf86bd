"""Sets up the interpreter for a process whose streams must never pause."""

import asyncio
import ctypes
import gc
import sys
import time
from collections.abc import Callable

_M_ARENA_MAX = -8
_NEVER = 2**30
_PAUSE_S = 2
_LONGEST_WITHOUT_COLLECTION_S = 600


def share_one_heap() -> None:
    """Otherwise glibc gives each thread a heap of its own, and each keeps what it once needed."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_ARENA_MAX, 1)


async def keep_pauses_short(is_idle: Callable[[], bool]) -> None:
    """Runs for as long as the service does."""
    # The loop gives up the interpreter at each read and write, and by default waits 5 ms to get it back from a thread.
    sys.setswitchinterval(0.0005)
    # Everything made so far lives for good, so the collector need not walk it again.
    gc.freeze()
    # A long reply keeps several objects for each token. Walking them all would stop every stream, so that waits.
    gc.set_threshold(5000, 1, _NEVER)
    collected = time.monotonic()
    while True:
        await asyncio.sleep(_PAUSE_S)
        if gc.get_count()[2] and (is_idle() or time.monotonic() - collected > _LONGEST_WITHOUT_COLLECTION_S):
            gc.collect()
            collected = time.monotonic()
