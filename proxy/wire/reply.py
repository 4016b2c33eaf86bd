"""A reply as it arrives, in terms that are the same for every API."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, NamedTuple

from proxy.limits import LONGEST_TEXT, MOST_CALLS, MOST_TOKENS
from proxy.records import Json, Round, Token, ToolCall, Usage
from proxy.wire.alignment import Arrival, align
from proxy.wire.loading_banner import LoadingBanner
from proxy.wire.loose_json import as_count, as_json_text, as_object, as_text
from proxy.wire.think_tags import Span, TagPairs, split_thinking

MOST_CHOICES = 128
_LONGEST_ERROR = 2000


class Delta(NamedTuple):
    reasoning: str = ""
    content: str = ""
    tokens: list[Token] | None = None
    with_call: bool = False


@dataclass(slots=True)
class PartialCall:
    id: str
    name: str
    pieces: list[str] = field(default_factory=list)
    # The server runs it itself, and sends the `result`.
    by_server: bool = False
    result: str | None = None


class Choice:
    """One of a reply's alternatives. Deltas are only collected here; the work is done once, in `to_round`."""

    def __init__(self, finish_reason: str | None = None) -> None:
        self.deltas: list[Delta] = []
        self.calls: list[PartialCall] = []
        self.finish_reason = finish_reason
        self._call_at: dict[str, PartialCall] = {}
        # How many deltas and calls came before each round.
        self._starts = [(0, 0)]

    def end_round_after_calls(self) -> None:
        """For a server that runs the calls itself: what the model writes after them is a new round."""
        if len(self.calls) > self._starts[-1][1]:
            self._starts.append((len(self.deltas), len(self.calls)))

    def by_round(self) -> list["Choice"]:
        starts = [
            (0, 0),
            *(start for start in self._starts[1:] if start[0] < len(self.deltas) and start[1] <= len(self.calls)),
        ]
        parts = []
        for (delta, call), (next_delta, next_call) in pairwise([*starts, (len(self.deltas), len(self.calls))]):
            parts.append(part := Choice("tool_calls"))
            part.deltas, part.calls = self.deltas[delta:next_delta], self.calls[call:next_call]
        parts[-1].finish_reason = self.finish_reason
        return parts

    def add_call(self, index: object, call_id: str, name: str, arguments: str) -> None:
        """Servers repeat indexes, leave them out and change ids in mid-call, so a new call needs a name as well."""
        call = self._call_at.get(str(index))
        if call is None and not name and self.calls and (index is None or not call_id):
            call = self.calls[-1]
        if call is None or (name and call.name and (call_id != call.id if call_id else name != call.name)):
            call = PartialCall(call_id, name)
            self.calls.append(call)
        self._call_at[str(index)] = call
        call.id, call.name = call.id or call_id, call.name or name
        call.pieces.append(arguments)

    def shorten(self) -> bool:
        """Drops what a round has no room for, and says whether there was any."""
        room, token_room, was_cut = LONGEST_TEXT, MOST_TOKENS, len(self.calls) > MOST_CALLS
        for number, (reasoning, content, tokens, _) in enumerate(self.deltas):
            length, count = len(reasoning) + len(content), len(tokens or ())
            if length > room or count > token_room:
                last = Delta(reasoning[:room], content[: max(0, room - len(reasoning))])
                self.deltas, self.calls = [*self.deltas[:number], last], []
                return True
            room, token_room = room - length, token_room - count
        for number, call in enumerate(self.calls[:MOST_CALLS]):
            room -= len(call.id) + len(call.name)
            if (length := sum(map(len, call.pieces))) > room:
                last_call = replace(call, pieces=["".join(call.pieces)[:room]])
                self.calls = self.calls[:number] + [last_call] * (room >= 0)
                return True
            room -= length
        self.calls = self.calls[:MOST_CALLS]
        return was_cut

    def to_round(self, pairs: TagPairs, opened: bool) -> Round:
        in_field = "".join(delta.reasoning for delta in self.deltas)
        content = "".join(delta.content for delta in self.deltas)
        split = split_thinking(content, pairs, opened=opened, in_field=bool(in_field.strip()))
        inline = content[slice(*split.thinking)]
        # Some servers send the reasoning twice, in a field and in tags.
        kept = split.answer if inline in in_field else [split.thinking, *split.answer]
        reasoning = in_field if inline in in_field else in_field + inline
        answer = "".join(content[start:end] for start, end in split.answer)
        calls = [
            ToolCall(call.name, "".join(call.pieces), call.id, call.result, by_server=call.by_server)
            for call in self.calls
        ]
        arrivals = self._arrivals(len(in_field), kept)
        tokens = align(arrivals, reasoning, answer, bool(calls), pairs) if arrivals else []
        return Round(reasoning, answer, calls, self.finish_reason, tokens=tokens)

    def _arrivals(self, field_length: int, kept: list[Span]) -> list[Arrival]:
        def position(offset: int) -> int:
            return field_length + sum(min(offset, end) - start for start, end in kept if offset > start)

        whole = len(kept) == 1 and kept[0][0] == 0
        arrivals = []
        thought = said = cursor = 0
        for reasoning, content, tokens, with_call in self.deltas:
            start = thought if reasoning else cursor
            if reasoning:
                cursor = thought = thought + len(reasoning)
            if content:
                if not reasoning:
                    start = field_length + said if whole else position(said)
                said += len(content)
                cursor = field_length + said if whole else position(said)
            if tokens:
                arrivals.append(Arrival(tokens, start, cursor, with_call))
        return arrivals


class Reply:
    def __init__(self) -> None:
        self.choices: defaultdict[int, Choice] = defaultdict(Choice)
        self.id = ""
        self.model = ""
        self.usage = Usage()
        self.timings: Json = {}
        self.banner = LoadingBanner()
        self.error: str | None = None
        self.post_sampling = False
        # On the Messages API, each content block's type by its index.
        self.blocks: dict[int, str] = {}
        self.closed_blocks: set[int] = set()
        # On Responses, by each item's id: the event that last gave it, and how many deltas came before that.
        self.items: dict[str, tuple[Json, int]] = {}
        self.sequence_number: int | None = None
        # How far the server has read the prompt, in its own terms.
        self.progress: Json = {}
        # `closing`: the last event was one of those that end a reply. `ended`: nothing more will follow.
        self.closing = False
        self.ended = False
        # The client gets more than is collected here.
        self.shortened = False

    @property
    def finished(self) -> bool:
        return self.ended or (bool(self.choices) and all(choice.finish_reason for choice in self.choices.values()))

    @property
    def has_output(self) -> bool:
        return any(choice.deltas for choice in self.choices.values())

    def expect(self, count: int) -> None:
        """Choices may run one after another, and the reply is not finished between them."""
        for index in range(min(count, MOST_CHOICES)):
            self.choices.setdefault(index, Choice())

    def skim(self, event: Json, read: Callable[[Json, "Reply"], None]) -> None:
        """Reads an event only for how the reply ends."""
        choices, kept = self.choices, (self.blocks, self.closed_blocks, self.items)
        self.choices = defaultdict(Choice, {index: Choice(choice.finish_reason) for index, choice in choices.items()})
        self.blocks, self.closed_blocks, self.items = {}, set(), {}
        try:
            read(event, self)
        finally:
            for index, choice in choices.items():
                choice.finish_reason = self.choices[index].finish_reason
            self.choices, (self.blocks, self.closed_blocks, self.items) = choices, kept

    def describe(self, event: Json) -> None:
        self.id = as_text(event.get("id")) or self.id
        self.model = as_text(event.get("model")) or self.model

    def fail(self, error: Any) -> None:
        message = as_text(as_object(error).get("message")) or as_json_text(error)
        self.error = message[:_LONGEST_ERROR] or "the server reported an error"
        self.closing = self.ended = True

    def count(self, **counts: Any) -> None:
        for name, value in counts.items():
            if as_count(value) is not None:
                setattr(self.usage, name, value)

    def time(self, timings: Any) -> None:
        """llama-server's timings, which also give the usage without our asking for it."""
        self.timings = as_object(timings) | self.banner.timings
        cached, fresh = as_count(self.timings.get("cache_n")), as_count(self.timings.get("prompt_n"))
        prompt = None if fresh is None else fresh + (cached or 0)
        self.count(prompt_tokens=prompt, cached_tokens=cached, completion_tokens=self.timings.get("predicted_n"))
