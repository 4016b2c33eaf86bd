"""What a check found."""

from dataclasses import dataclass
from typing import Literal

# A gap costs a feature. A fault stops thinktap from relaying or recording.
Status = Literal["ok", "gap", "fault", "untested"]
# The server said no, it took the request and gave nothing for it, or the model did not do it.
Cause = Literal["refused", "ignored", "model"]


@dataclass(frozen=True)
class Finding:
    check: str
    status: Status
    detail: str
    fix: str = ""
    cause: Cause | None = None


@dataclass(frozen=True)
class Section:
    title: str
    findings: list[Finding]
