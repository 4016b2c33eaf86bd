"""What the client got of a turn. Every view asks here, so that they all agree.

Older records do not say what was left out, so for them it is worked out from the assists.
"""

from dataclasses import dataclass, field

from proxy.records import Assist, Json, ToolCall, Turn

_ASKS_AGAIN = ("vote", "rethink", "self_check", "follow_through", "verify_claims", "check", "hedge", "warn")
_CHANGES = ("corrected", "answered", "tool", "hedged")
_PENDING = "The client has not got this reply: it was held for a person's decision."
HUNG_UP = "The client hung up before all of the reply was sent."
STOPPED = "thinktap stopped before all of the reply was sent."
_DECISIONS = {
    "approved": "approved by a person",
    "rejected": "rejected by a person",
    "timed_out": "not approved in time",
    "hung_up": "the client hung up before a decision",
    "stopped": "thinktap stopped before a decision",
}


@dataclass(frozen=True)
class Received:
    text: str
    # Whether that is other than the turn's `answer`.
    differs: bool
    # Says why the client got no whole reply. Empty if it got one.
    shortfall: str
    waited_s: float | None
    # Positions of the assists whose change it never got.
    unsent: list[int] = field(default_factory=list)
    # The round and position of each call that nobody was given to run.
    withheld_calls: list[tuple[int, int]] = field(default_factory=list)

    @property
    def label(self) -> str:
        """The shortfall in two words."""
        return self.shortfall and ("partly delivered" if self.text.strip() else "not delivered")

    @property
    def is_other(self) -> bool:
        """Whether the turn's `answer` alone would mislead."""
        return self.differs or bool(self.shortfall)

    @property
    def in_words(self) -> str:
        """For a view that has room for one passage."""
        return "\n\n".join(filter(None, (self.text.strip(), self.shortfall and f"({self.shortfall})")))

    def as_json(self) -> Json:
        return vars(self) | {"label": self.label, "is_other": self.is_other}


def received(turn: Turn) -> Received:
    text = turn.answer if turn.delivered is None else turn.delivered
    waited_s = turn.duration_s and max(turn.duration_s, 0)  # older records timed it by a clock that can be set back
    if turn.receipt == "pending" and not turn.undelivered:
        return Received("", bool(turn.answer), _PENDING, waited_s, [], _calls(turn, len(turn.rounds) - 1))
    if is_older(turn):
        return _worked_out(turn, text)
    unsent = [position for position, assist in enumerate(turn.assists) if assist.unsent]
    calls = [
        (n, i) for n, round_ in enumerate(turn.rounds) for i, call in enumerate(round_.tool_calls) if call.withheld
    ]
    return Received(text, text != turn.answer, turn.undelivered or "", waited_s, unsent, calls)


def round_outcomes(turn: Turn) -> list[str]:
    """What each round went on to do, so worded that a call which went nowhere does not pass for one that was made."""
    withheld, outcomes = set(received(turn).withheld_calls), []
    for number, round_ in enumerate(turn.rounds):
        names = [
            call.name + (" (withheld)" if (number, position) in withheld else " (not run)" * call.is_unapproved)
            for position, call in enumerate(round_.tool_calls)
        ]
        outcomes.append("called " + ", ".join(names) if names else round_.outcome)
    return outcomes


def call_remarks(turn: Turn) -> list[list[str]]:
    """For each call of each round: what kept it from running, or who let it run. Empty for an ordinary call."""
    withheld = set(received(turn).withheld_calls)
    return [
        [
            "withheld: the client never got this call" if (number, position) in withheld else _remark(call)
            for position, call in enumerate(round_.tool_calls)
        ]
        for number, round_ in enumerate(turn.rounds)
    ]


def _remark(call: ToolCall) -> str:
    when = f" on {call.decided_at.astimezone():%Y-%m-%d at %H:%M:%S %Z}" if call.decided_at else ""
    words = [_DECISIONS[call.decision] + when] if call.decision else []
    if call.by_server:
        words.append("handled by the model server")
    elif call.progress == "not_run" or call.is_unapproved:
        words.append("not run")
    elif call.progress == "started":
        words.append("started, but no result is recorded")
    return "; ".join(words)


def is_older(turn: Turn) -> bool:
    """Whether something may have been left out that the record does not mark. Only then are its rounds needed."""
    if turn.undelivered:
        return False
    return any(assist.unsent is None for assist in turn.assists) or bool(turn.receipt and turn.delivered == "")


def would_change_reply(assist: Assist) -> bool:
    """Whether it found something to send, which `adaptive.speak_corrections` may forbid."""
    return assist.kind in _ASKS_AGAIN and assist.outcome in _CHANGES


def error_in_words(status: int, message: str) -> str:
    return f"The client got an error ({status}): {message.rstrip('.')}."


def _worked_out(turn: Turn, text: str) -> Received:
    last = turn.assists[-1] if turn.assists else None
    ruling = next((assist for assist in turn.assists if assist.kind == "replacement"), None)
    shortfall, replaced = "", None
    if ruling and ruling.outcome != "approved":
        text, shortfall = "", error_in_words(403, f"the reply was withheld: {ruling.summary}")
    elif not ruling and turn.receipt and turn.delivered == "" and turn.status != "complete" and not turn.had("tools"):
        shortfall = error_in_words(403, "the reply was withheld: it had no reasoning, and broke off")
    elif last and last.kind == "tools" and last.outcome == "failed" and turn.status == "error":
        shortfall = error_in_words(424, f"the tools were called, but then {last.summary}")
    elif ruling and ruling.winner:
        replaced = next((n for n in range(len(turn.rounds)) if _calls(turn, n)), None)
        if replaced != 0 and not any(assist.outcome in ("tool", "answered") for assist in turn.assists):
            replaced = None  # the first reply had no calls, so these are the replacement's

    calls = _calls(turn, len(turn.rounds) - 1 if shortfall else replaced)
    has_hung_up = last is not None and last.outcome == "cancelled" and "hung up" in last.summary
    is_one_body = bool(turn.rounds) and not turn.rounds[0].settings.get("stream")
    if is_one_body and (shortfall or has_hung_up) and not _client_ran_tools(turn, calls):
        text = ""
    if has_hung_up and not text.strip():
        shortfall = HUNG_UP

    unsent = [
        position
        for position, assist in enumerate(turn.assists)
        if would_change_reply(assist) and not (_took_effect(turn, assist) and _stood(turn, position, ruling))
    ]
    return Received(text, text != turn.answer, shortfall, _waited_s(turn, calls), unsent, calls)


def _calls(turn: Turn, number: int | None) -> list[tuple[int, int]]:
    """Those of a round that were meant for the client."""
    if number is None or not turn.rounds:
        return []
    return [(number, position) for position, call in enumerate(turn.rounds[number].tool_calls) if call.is_for_client]


def _client_ran_tools(turn: Turn, withheld: list[tuple[int, int]]) -> bool:
    return any(call not in withheld for number in range(len(turn.rounds) - 1) for call in _calls(turn, number))


def _took_effect(turn: Turn, assist: Assist) -> bool:
    if assist.outcome == "tool":  # its reply then followed a round that made no call
        return any(not round_.tool_calls for round_ in turn.rounds[:-1])
    return turn.delivered is not None


def _stood(turn: Turn, position: int, ruling: Assist | None) -> bool:
    """A person's ruling comes after the rest of its request."""
    if ruling is None or position > turn.assists.index(ruling):
        return True
    return ruling.outcome == "approved" and not ruling.winner


def _waited_s(turn: Turn, withheld: list[tuple[int, int]]) -> float | None:
    """Their time stopped when the last request's first reply ended."""
    if turn.duration_s is None:
        return None
    waited_s, had_requests = turn.duration_s, _client_ran_tools(turn, withheld)
    for assist in reversed(turn.assists):
        if assist.unsent is not None or (had_requests and assist.outcome in ("tool", "approved")):
            break
        waited_s += assist.seconds
    return round(max(waited_s, 0), 3)
