"""What thinktap says to the model. A stored request holds these words, and they are no source for a fact."""

import re
from collections.abc import Sequence

from proxy.records import Fact, Turn

_OPENING = "[Automatic note, not from the user: "
_NOTE = re.compile(re.escape(_OPENING) + r".*\]")
_MOST_DETAILS = 8

NUDGE = f"{_OPENING}you said that you would do something, but you called no tool. Make that call now.]"


def still_unsourced(turn: Turn) -> list[Fact]:
    """The details with a grounding warning that the last round gives. An earlier round's may have been put right."""
    warned = {(f.round, f.start) for f in turn.flags if (f.code, f.severity) == ("ungrounded", "warning")}
    last, answer = len(turn.rounds) - 1, turn.rounds[-1].answer
    return [
        fact
        for fact in turn.specifics
        if (fact.round, fact.start) in warned
        and fact.text in answer
        and (fact.round == last or re.search(rf"(?<!\w){re.escape(fact.text)}(?![.,]?\w)", answer))
    ]


def reminder(details: Sequence[str]) -> str:
    return f"{_OPENING}{_unsourced(details)} Check such details before you give them, or say that you are unsure.]"


def request_to_check(details: Sequence[str]) -> str:
    return f"{_OPENING}{_unsourced(details)} Verify them with a tool now. If you cannot, say that you are unsure.]"


def without_notes(text: str) -> str:
    return _NOTE.sub("", text) if _OPENING in text else text


def _unsourced(details: Sequence[str]) -> str:
    listed = "; ".join(" ".join(detail.split()) for detail in details[:_MOST_DETAILS])
    return f"nothing that you were given backs these details of your last reply: {listed}."
