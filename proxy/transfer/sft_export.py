"""Turns as chat examples for supervised fine-tuning, in the conversational form that TRL reads."""

from collections import Counter

from sqlite_utils import Database

from proxy.analysis.text.endings import STOPPED_BY_SERVER
from proxy.received import received
from proxy.records import Json, Turn
from proxy.store.read.filters import TurnFilter
from proxy.transfer.chat_messages import UnfitError, prompt_of, reply_of, result_of
from proxy.wire.dialects.base import RESULT_NOT_STORED


class TrainingSet:
    """Counts what it leaves out or shortens, by reason. What `wanted` asks for by name is not left out."""

    def __init__(self, wanted: TurnFilter) -> None:
        self._wanted = wanted
        self.left_out, self.shortened = Counter[str](), Counter[str]()

    def examples(self, _db: Database, turn: Turn) -> list[Json]:
        cuts: list[str] = []
        try:
            self._check(turn)
            messages, tools = prompt_of(turn.rounds[0], turn.user_text, cuts)
            messages += _replies(turn, cuts)
            self._check_delivery(turn)
        except UnfitError as error:
            self.left_out[str(error)] += 1
            return []
        self.shortened.update(cuts)
        return [{"messages": messages} | tools]

    def _check(self, turn: Turn) -> None:
        if turn.rating == "bad" and self._wanted.rating != "bad":
            raise UnfitError("marked bad (--rating bad asks for them)")
        if turn.receipt not in (None, "approved", self._wanted.receipt):
            raise UnfitError(f"{turn.receipt} (--receipt {turn.receipt} asks for them)")
        if turn.status != "complete" or not turn.rounds:
            raise UnfitError(f"unfinished ({turn.status})")
        if any(round_.error or round_.finish_reason in STOPPED_BY_SERVER for round_ in turn.rounds):
            raise UnfitError("cut off")
        if turn.shortened:
            raise UnfitError("not recorded whole")
        if not turn.rounds[-1].answer.strip() and not turn.rounds[-1].tool_calls:
            raise UnfitError("without an answer")
        if any(assist.outcome == "corrected" for assist in turn.assists):
            raise UnfitError("corrected by assist")

    def _check_delivery(self, turn: Turn) -> None:
        """A turn whose replacement a person approved is `approved`, though its own rounds are what they turned down."""
        if turn.receipt not in (None, "approved"):  # it was asked for by name
            return
        got = received(turn)
        if got.shortfall or got.withheld_calls or got.text.split() != turn.answer.split():
            raise UnfitError("not what the client got")


def _replies(turn: Turn, cuts: list[str]) -> list[Json]:
    messages = []
    for round_ in turn.rounds:
        messages.append(reply_of(round_))
        if round_ is turn.rounds[-1]:
            break
        if "tool_calls" not in messages[-1]:
            raise UnfitError("prompted again between its rounds")
        if any(call.result in (None, RESULT_NOT_STORED) for call in round_.tool_calls):
            cuts.append("they end at a tool call whose result was not stored (see thoughts.keep_tool_results)")
            break
        messages += [result_of(call, call.result or "") for call in round_.tool_calls]
    return messages
