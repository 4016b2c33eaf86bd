"""What waits for a person's decision. The viewer lists and answers it."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Literal

from proxy.errors import UserError
from proxy.events import EventBus
from proxy.records import Json, new_id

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


class Approvals:
    def __init__(self, bus: EventBus) -> None:
        self._bus = bus
        self._waiting: dict[str, tuple[Approval, asyncio.Future[str]]] = {}

    def __len__(self) -> int:
        return len(self._waiting)

    @property
    def waiting(self) -> list[Approval]:
        return [approval for approval, answer in self._waiting.values() if not answer.done()]

    def concerning(self, turn_id: str) -> bool:
        return any(turn_id in (each.turn_id, *(option["id"] for option in each.options)) for each in self.waiting)

    async def ask(self, approval: Approval, is_moot: Callable[[], bool]) -> str | None:
        """An option's id or `REJECT`. None if the time ran out, or nobody needs the answer any more."""
        answer: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._waiting[approval.id] = approval, answer
        self._bus.publish(approval)
        try:
            while not answer.done() and not is_moot() and datetime.now(UTC) < approval.expires_at:
                await asyncio.wait([answer], timeout=_WATCH_S)
            return answer.result() if answer.done() else None
        finally:
            del self._waiting[approval.id]

    def decide(self, approval_id: str, choice: str) -> bool:
        """False if it is no longer waiting."""
        if approval_id not in self._waiting or self._waiting[approval_id][1].done():
            return False
        approval, answer = self._waiting[approval_id]
        if choice not in (choices := [*(option["id"] for option in approval.options), REJECT]):
            raise UserError(f"choice: it must be one of {', '.join(choices)}")
        answer.set_result(choice)
        return True
