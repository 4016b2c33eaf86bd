"""A call to a tool, and what came of it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from proxy.records.values import Count, Decision, RunKind, StepOutcome


@dataclass(slots=True)
class Digest:
    """What is kept of a result even when results are not: how the step went, and the line that shows it."""

    outcome: StepOutcome = "unknown"
    line: str = ""
    # What a command ran. Null for other commands and other steps.
    kind: RunKind | None = None
    exit_code: int | None = None
    # Tests, as the runner counted them. Those that ended in an error count as failed.
    passed: Count | None = None
    failed: Count | None = None
    skipped: Count | None = None


@dataclass(slots=True)
class ToolCall:
    name: str
    arguments: str = ""
    id: str = ""
    result: str | None = None
    # The first line of a result that was an error. It is kept even when results are not.
    error: str | None = None
    # `proxied`: thinktap answered it, and the client never saw it. `rescued`: the model wrote it as text.
    proxied: bool = False
    rescued: bool = False
    # It is part of the answer's text, from which a client such as Cline or aider reads it.
    in_text: bool = False
    # The model server answered it, within one reply.
    by_server: bool = False
    # It was meant for the client, which never got it.
    withheld: bool = False
    # How far a `proxied` call got. One that stays `started` gave no result, and may or may not have acted.
    progress: Literal["not_run", "started", "finished"] | None = None
    # How its wait for approval ended. `decided_at` is when a person approved or rejected it.
    decision: Decision | None = None
    decided_at: datetime | None = None
    # Null until there is a result, and in older records.
    digest: Digest | None = None

    @property
    def is_for_client(self) -> bool:
        return not self.proxied and not self.by_server

    @property
    def is_unapproved(self) -> bool:
        """It needed approval and got none, which is no failure of the tool."""
        return self.decision not in (None, "approved")
