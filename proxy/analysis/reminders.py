"""What thinktap says to the model. A stored request holds these words, and they are no source for a fact."""

import re
from collections.abc import Sequence

_OPENING = "[Automatic note, not from the user: "
_NOTE = re.compile(re.escape(_OPENING) + r".*\]")
_MOST_DETAILS = 8

NUDGE = f"{_OPENING}you said that you would do something, but you called no tool. Make that call now.]"


def reminder(details: Sequence[str]) -> str:
    return f"{_OPENING}{_unsourced(details)} Check such details before you give them, or say that you are unsure.]"


def request_to_check(details: Sequence[str]) -> str:
    return f"{_OPENING}{_unsourced(details)} Verify them with a tool now. If you cannot, say that you are unsure.]"


def without_notes(text: str) -> str:
    return _NOTE.sub("", text) if _OPENING in text else text


def _unsourced(details: Sequence[str]) -> str:
    listed = "; ".join(" ".join(detail.split()) for detail in details[:_MOST_DETAILS])
    return f"nothing that you were given backs these details of your last reply: {listed}."
