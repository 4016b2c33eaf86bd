"""What waits for a person's decision. The viewer lists and answers it."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple

from proxy.errors import UserError
from proxy.events import EventBus
from proxy.records import Decision, Json, new_id

REJECT = "reject"
_WATCH_S = 0.1


@dataclass
class Approval:
    """`options` are what may be approved, each with an `id` and whatever a person needs in order to judge it.

    It is published on the bus when it begins to wait.
    """

    kind: Literal["receipt", "tool"]
    turn_id: str
    agent: str
    question: str
    reason: str
    options: list[Json]
    wait_s: float
    id: str = field(default_factory=new_id)
    expires_at: datetime = field(init=False)

    def __post_init__(self) -> None:
        self.expires_at = datetime.now(UTC) + timedelta(seconds=self.wait_s)


class Answer(NamedTuple):
    """`choice` is an option's id or `REJECT`. It and `decided_at` are None unless a person decided."""

    decision: Decision
    choice: str | None = None
    decided_at: datetime | None = None


class _Wait(NamedTuple):
    approval: Approval
    answer: asyncio.Future[Answer]
    why_over: Callable[[], Decision | None]

    @property
    def is_open(self) -> bool:
        return not self.answer.done() and not self.why_over()


class Approvals:
    def __init__(self, bus: EventBus) -> None:
        self._bus = bus
        self._waits: dict[str, _Wait] = {}

    def __len__(self) -> int:
        return len(self._waits)

    @property
    def waiting(self) -> list[Approval]:
        return [wait.approval for wait in self._waits.values() if wait.is_open]

    def concerning(self, turn_id: str) -> bool:
        return any(turn_id in (each.turn_id, *(option["id"] for option in each.options)) for each in self.waiting)

    async def ask(self, approval: Approval, is_stopping: Callable[[], bool], has_hung_up: Callable[[], bool]) -> Answer:
        deadline = time.monotonic() + approval.wait_s

        def why_over() -> Decision | None:
            if is_stopping():  # first, because a stop also ends the client's connection
                return "stopped"
            return "hung_up" if has_hung_up() else "timed_out" if time.monotonic() >= deadline else None

        wait = self._waits[approval.id] = _Wait(approval, asyncio.get_running_loop().create_future(), why_over)
        try:
            if wait.is_open:
                self._bus.publish(approval)
            while not wait.answer.done():
                if decision := why_over():
                    return Answer(decision)
                await asyncio.wait([wait.answer], timeout=_WATCH_S)
            return wait.answer.result()
        finally:
            del self._waits[approval.id]

    def decide(self, approval_id: str, choice: str) -> bool:
        """False if it is no longer waiting."""
        wait = self._waits.get(approval_id)
        if not wait or not wait.is_open:
            return False
        if choice not in (choices := [*(option["id"] for option in wait.approval.options), REJECT]):
            raise UserError(f"choice: it must be one of {', '.join(choices)}")
        wait.answer.set_result(Answer("rejected" if choice == REJECT else "approved", choice, datetime.now(UTC)))
        return True
