"""Runs `notify.command` when a turn gets a warning."""

import asyncio
import logging
from asyncio.subprocess import DEVNULL, PIPE
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict

from proxy.events import Warned
from proxy.records import Json, to_json
from proxy.runtime import Runtime

log = logging.getLogger("thinktap")
_PAUSE_S = 60.0
_PATIENCE_S = 30.0
_AT_EXIT_S = 1.0
_MOST_PROGRAMS, _MOST_TURNS = 4, 1000


class Notifier:
    def __init__(self, runtime: Runtime, viewer_url: str) -> None:
        self._config_file, self._viewer_url = runtime.config_file, viewer_url
        # For each turn that was reported within the pause: the findings that have come since.
        self._untold: dict[str, list[Json]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._room = asyncio.Semaphore(_MOST_PROGRAMS)
        self._closing = asyncio.Event()
        runtime.bus.subscribe(Warned, self._warned)

    async def aclose(self) -> None:
        self._closing.set()
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=_AT_EXIT_S)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _warned(self, event: Warned) -> None:
        turn = event.turn
        if not self._config_file.current().notify.command:
            return
        about = {name: getattr(turn, name) for name in ("agent", "conversation", "model", "kind", "status")}
        about |= {"turn": turn.id, "url": f"{self._viewer_url}/thoughts/?turn={turn.id}"}
        findings = [
            about | asdict(flag) | {"text": f"{turn.agent}: {flag.label}. {flag.detail}"} for flag in event.flags
        ]
        if turn.id in self._untold:
            self._untold[turn.id] += findings
        elif len(self._untold) < _MOST_TURNS:
            self._untold[turn.id] = findings
            task = asyncio.create_task(self._tell(turn.id))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def _tell(self, turn_id: str) -> None:
        """A finding that comes within the pause is told when the pause is over."""
        try:
            while self._untold[turn_id] and not self._closing.is_set():
                async with self._room:
                    (first, *others), self._untold[turn_id] = self._untold[turn_id], []
                    resume_at = asyncio.get_running_loop().time() + _PAUSE_S
                    if command := self._config_file.current().notify.command:
                        await _run(command, first | {"others": others})
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(resume_at):
                        await self._closing.wait()
        finally:
            del self._untold[turn_id]


async def _run(command: Sequence[str], finding: Json) -> None:
    program, *arguments = command
    try:
        # What it prints may quote the finding, and our own output holds no prompt text.
        process = await asyncio.create_subprocess_exec(program, *arguments, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL)
    except OSError as error:
        log.warning("notify.command could not start %s: %s.", program, error.strerror)
        return
    try:
        # One that does not read its input may have ended already, which uvloop reports as a RuntimeError.
        async with asyncio.timeout(_PATIENCE_S):
            with suppress(RuntimeError):
                await process.communicate(to_json(finding) + b"\n")
            if status := await process.wait():
                log.warning("notify.command ended with status %d.", status)
    except TimeoutError:
        log.warning("notify.command was stopped after %g seconds.", _PATIENCE_S)
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
