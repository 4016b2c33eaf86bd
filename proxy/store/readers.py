"""Reads for the servers, off the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue
from typing import Concatenate, ParamSpec, TypeVar

from sqlite_utils import Database

from proxy.store.database import connect

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Readers:
    def __init__(self, path: Path, count: int, lock_wait_s: float = 5) -> None:
        self._threads = ThreadPoolExecutor(count, "reader")
        self._idle: SimpleQueue[Database] = SimpleQueue()
        for _ in range(count):
            self._idle.put(connect(path, lock_wait_s))

    async def run(
        self,
        query: Callable[Concatenate[Database, Arguments], Result],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        def read() -> Result:
            db = self._idle.get()
            try:
                return query(db, *args, **kwargs)
            finally:
                self._idle.put(db)

        return await asyncio.get_running_loop().run_in_executor(self._threads, read)

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        while not self._idle.empty():
            self._idle.get().conn.close()
