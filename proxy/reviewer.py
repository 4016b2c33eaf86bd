"""Reviews turns beside the event loop, so that no reply waits for another's review."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from queue import SimpleQueue

from cachetools import LRUCache

from proxy.analysis.case import Case
from proxy.analysis.review import review
from proxy.records import Turn

# Past this many characters a review has a thread of its own, so that ordinary ones never queue behind it.
_LARGE = 12_000
_MOST_OPEN_TURNS = 256
_FINDINGS = ("flags", "specifics", "names", "highlight", "fact_confidence", "risk", "risk_signals", "reviewed")


class _Worker:
    """Unlike a pool's thread, it does not keep the process from ending."""

    def __init__(self, name: str) -> None:
        self._jobs = SimpleQueue[tuple[Callable[[], None], Future[None]] | None]()
        threading.Thread(target=self._run, name=name, daemon=True).start()

    async def run(self, job: Callable[[], None]) -> None:
        self._jobs.put((job, done := Future[None]()))
        await asyncio.wrap_future(done)

    def close(self) -> None:
        self._jobs.put(None)

    def _run(self) -> None:
        while entry := self._jobs.get():
            job, done = entry
            if done.set_running_or_notify_cancel():
                try:
                    done.set_result(job())
                except Exception as error:
                    done.set_exception(error)
            del entry, job


class Reviewer:
    def __init__(self, on_failure: Callable[[str], None]) -> None:
        """`on_failure` is given the name of a step while its error is handled."""
        self._on_failure = on_failure
        self._ordinary, self._large = _Worker("review"), _Worker("large review")
        self._running: dict[str, asyncio.Task[None]] = {}
        # For a turn that waits for tools: how many rounds have been reviewed, and what was found.
        self._so_far = LRUCache[str, tuple[int, Turn]](_MOST_OPEN_TURNS)

    def start(self, case: Case, request_size: int = 0) -> asyncio.Task[None]:
        """The turn has its findings when the task is done. Rounds that were reviewed before are not read again."""
        turn = case.turn
        turn.reviewed = False
        task = asyncio.create_task(
            self._review(replace(case, turn=replace(turn)), turn, request_size, self.running(turn))
        )
        self._running[turn.id] = task
        task.add_done_callback(lambda _: self._running.get(turn.id) is task and self._running.pop(turn.id))
        return task

    def resume(self, waiting: Turn) -> None:
        """For a turn that may come from the database, so that its rounds are not read again after a restart."""
        if waiting.reviewed and waiting.id not in self._so_far and not self.running(waiting):
            self._remember(waiting)

    def running(self, turn: Turn) -> asyncio.Task[None] | None:
        return self._running.get(turn.id)

    async def wait_for(self, turn: Turn) -> None:
        """For whoever acts on the findings."""
        if task := self.running(turn):
            await asyncio.wait([task])

    async def aclose(self, patience_s: float) -> None:
        """A turn that is left unreviewed stays so until `thinktap review` is run."""
        if self._running:
            await asyncio.wait(self._running.values(), timeout=patience_s)
        for task in self._running.values():
            task.cancel()
        self._ordinary.close()
        self._large.close()

    async def _review(self, case: Case, turn: Turn, request_size: int, earlier: asyncio.Task[None] | None) -> None:
        if earlier:
            await earlier
        copy = case.turn
        case.since, found = self._so_far.pop(turn.id, (0, copy))
        _carry_over(found, copy)
        size = request_size // 16 + sum(len(each.reasoning) + len(each.answer) for each in copy.rounds[case.since :])
        try:
            await (self._large if size > _LARGE else self._ordinary).run(lambda: review(case, self._on_failure))
        except Exception:
            self._on_failure("review")
            return
        _carry_over(copy, turn)
        turn.receipt = turn.receipt or copy.receipt
        if copy.status == "awaiting_tools":
            self._remember(copy)

    def _remember(self, turn: Turn) -> None:
        self._so_far[turn.id] = len(turn.rounds), replace(turn, rounds=[], answer="", user_text="")


def _carry_over(source: Turn, target: Turn) -> None:
    for name in _FINDINGS:
        setattr(target, name, getattr(source, name))
