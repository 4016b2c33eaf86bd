"""Reads for the servers, off the event loop."""

import asyncio
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue
from typing import Concatenate, ParamSpec, TypeVar

from sqlite_utils import Database

from proxy.store.database import is_damage
from proxy.store.handle import Handle

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Readers:
    """`on_damage` is told the inode of a file that turned out damaged, and how that showed."""

    def __init__(
        self, path: Path, count: int, lock_wait_s: float = 5, on_damage: Callable[[int | None, str], None] | None = None
    ) -> None:
        self.path = path
        self._on_damage = on_damage
        self._threads = ThreadPoolExecutor(count, "reader")
        self._idle: SimpleQueue[Handle] = SimpleQueue()
        for _ in range(count):
            self._idle.put(Handle(path, lock_wait_s))

    async def run(
        self,
        query: Callable[Concatenate[Database, Arguments], Result],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        def read() -> Result:
            handle = self._idle.get()
            try:
                with handle.using() as db:
                    return query(db, *args, **kwargs)
            except sqlite3.DatabaseError as error:
                if not is_damage(error):
                    raise
                if self._on_damage:
                    self._on_damage(handle.inode, str(error))
                raise sqlite3.OperationalError(f"it is damaged ({error})") from error
            finally:
                self._idle.put(handle)

        return await asyncio.get_running_loop().run_in_executor(self._threads, read)

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        while not self._idle.empty():
            self._idle.get().close()
