"""Hashes by which a request is known to follow an earlier reply.

Clients trim replies, drop their thinking, leave out empty ones and re-serialise arguments, so only what survives
all that is hashed. Some rewrite or shorten the history, so there are weaker ones that do not depend on it.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import orjson

from proxy.conversation.text_agents.aider import SUMMARY
from proxy.conversation.text_agents.reading import is_the_user, task_in, text_agent_of
from proxy.hashing import hash_of
from proxy.records import ToolCall
from proxy.wire.dialects.base import Message, Request
from proxy.wire.redact import scrub_text
from proxy.wire.think_tags import TagPairs, without_thinking

_RECENT_REPLIES = 6
_DISTINCT_REPLY = 80
_DISTINCT_CALL_ID = 16
# aider saves the thinking between tags of its own, and sends it back when it restores a chat.
_SAVED_THINKING = re.compile(r"\A\s*+<(thinking-content-\w+)>.*?</\1>", re.DOTALL)


class _Step(NamedTuple):
    """An assistant message, with the history and the question that it followed."""

    history: int
    question: str
    text: str
    calls: Sequence[ToolCall]
    # The text as the client sent it back.
    sent: str = ""


class Question(NamedTuple):
    """A message of the user's, with the assistant's that came before the next."""

    text: str
    steps: Sequence[_Step]
    is_last: bool
    of_step: Callable[[_Step, bool], list[int]]

    def replies(self) -> Iterator[list[int]]:
        """For each, the fingerprints that no reply to another question has."""
        return (self.of_step(step, True)[: None if step.calls else 1] for step in self.steps)


class History:
    def __init__(self, agent: str, request: Request, pairs: TagPairs, is_off_record: bool = False) -> None:
        self.is_off_record = is_off_record
        # Set if the client reads calls from the reply's text.
        self.client = client = text_agent_of(agent, request)
        self._messages, self._pairs = request.messages, pairs
        # A recorded request must never continue a turn that was off the record.
        self._agent = agent = f"{agent}\0off" if is_off_record else agent
        self._may_drop_ids = request.may_drop_call_ids
        self._prefill = "" if request.raw else without_thinking(request.prefill or "", pairs)
        self._previous = [hash_of("id", request.previous_reply)] if request.previous_reply else []
        self._chain, self._question = hash_of(agent, request.previous_reply), ""
        self._steps: list[_Step] = []
        self._unanswered: list[int] = []
        self._trailing: list[Message] = []
        # Each message in the user's name, with the number of steps before it.
        self._asked: list[tuple[Message, int]] = []
        for message in request.messages:
            if client and message.role == "assistant" and client.is_stock(message):
                self._trailing = []
            elif message.role == "assistant":
                text = _squeezed(without_thinking(_SAVED_THINKING.sub("", message.text), pairs))
                if text or message.calls:
                    self._steps.append(_Step(self._chain, self._question, text, message.calls, message.text))
                    self._chain = hash_of(self._chain, text, [call.name for call in message.calls])
                    self._trailing, self._unanswered = [], []
            elif message.role != "system":
                self._trailing.append(message)
                if message.role == "user":
                    self._asked.append((message, len(self._steps)))
                    self._unanswered.append(self._chain)
                    self._chain = hash_of(self._chain, message.text.strip())
                    self._question = message.text.strip().partition("\n")[0]

    @property
    def tool_results(self) -> list[Message]:
        return [message for message in self._trailing if message.role == "tool"]

    @cached_property
    def written_result(self) -> str:
        """What the client says of the last reply in the user's name, if that is all that the request brings."""
        if not self.client or any(is_the_user(message, self.client) for message in self._trailing):
            return ""
        return next((m.text for m in self._trailing if m.role == "user" and self.client.is_result(m.text)), "")

    @cached_property
    def task(self) -> str:
        return task_in(self._messages, self.client)

    @property
    def questions(self) -> list[Question]:
        asked = [(message.text, start) for message, start in self._asked if is_the_user(message, self.client)]
        ends: list[int | None] = [*(start for _, start in asked[1:]), None]
        return [
            Question(text, self._steps[start:end], end is None, self._of_step)
            for (text, start), end in zip(asked, ends, strict=False)
        ]

    @property
    def leading_replies(self) -> list[str]:
        """Those whose question the client has cut off the start of the history."""
        return [step.sent for step in self._steps[: self._asked[0][1] if self._asked else 0]]

    def of_broken_reply(self) -> int:
        """A client may hold any part of a reply that broke off, so only the request is known again."""
        return hash_of("broken", self._chain)

    def of_open_calls(self) -> list[int]:
        """If the request only brings tool results: the fingerprints of the round that asked for them."""
        if self.written_result:
            return self._previous + self._of_answered_text()
        if any(is_the_user(message, self.client) for message in self._trailing) or not self.tool_results:
            return []
        return self._previous + (self._of_calls(self._steps[-1], sent_back=True) if self._steps else [])

    def of_earlier_replies(self) -> list[int]:
        """Surest and newest first."""
        recent = self._steps[: -_RECENT_REPLIES - 1 : -1]
        empty_replies = [hash_of("reply", chain, "") for chain in self._unanswered[:0:-1][:_RECENT_REPLIES]]
        by_step = [self._of_step(step, sent_back=True) for step in recent]
        surest = [fingerprints[0] for fingerprints in by_step]
        return (
            self._previous
            + empty_replies
            + surest
            + [fingerprint for fingerprints in by_step for fingerprint in fingerprints[1:]]
            + [hash_of("broken", step.history) for step in recent]
        )

    def of_reply(self, answer: str, calls: Sequence[ToolCall], reply_id: str | None) -> list[int]:
        """What to remember of the reply to this request."""
        steps = [_Step(self._chain, self._question, _squeezed(answer), calls)]
        if self._prefill.strip():
            # It comes back as one message. A blocking reply may include the prefill, and a stream does not.
            texts = (self._prefill + answer, answer)
            steps += [self._steps[-1]._replace(text=_squeezed(text), calls=calls) for text in texts]
        fingerprints = [fingerprint for step in steps for fingerprint in self._of_step(step, sent_back=False)]
        if self.client:
            fingerprints += [*self._of_written(self._chain, answer), hash_of("latest", self._agent)]
        return fingerprints + ([hash_of("id", reply_id)] if reply_id else [])

    def _of_answered_text(self) -> list[int]:
        summaries = [start for message, start in self._asked if message.text.startswith(SUMMARY)]
        if summaries and summaries[-1] == len(self._steps):
            # aider has summarised the reply away, and only ever complains of the last one.
            return [hash_of("latest", self._agent)]
        if not self._steps:
            return []
        step = self._steps[-1]
        surest, *weaker = self._of_step(step, sent_back=True)
        return [surest, *self._of_written(step.history, without_thinking(step.sent, self._pairs)), *weaker]

    def _of_written(self, history: int, reply: str) -> list[int]:
        """Cline cuts a reply short after its first call, and both it and aider rewrite what came before."""
        calls = self.client.calls(scrub_text(_SAVED_THINKING.sub("", reply)))[:1] if self.client else []
        gist = [(call.name, call.arguments) for call in calls] or _squeezed(reply)
        return [hash_of("written", history, gist), hash_of("written", self._agent, self.task, gist)]

    def _of_step(self, step: _Step, sent_back: bool) -> list[int]:
        if step.calls:
            return self._of_calls(step, sent_back)
        fingerprints = [hash_of("reply", step.history, step.text)]
        if len(step.text) >= _DISTINCT_REPLY:
            fingerprints.append(hash_of("text", self._agent, step.text))
        elif step.text:
            fingerprints.append(hash_of("pair", self._agent, step.question, step.text))
        return fingerprints

    def _of_calls(self, step: _Step, sent_back: bool) -> list[int]:
        call_id = step.calls[0].id
        asked = hash_of(step.history, [(call.name, _normalised(call.arguments)) for call in step.calls])
        fingerprints = [hash_of("arguments", asked, call_id), hash_of("call", step.history, call_id)] if call_id else []
        if sent_back or self._may_drop_ids or not call_id:  # a client makes up an id where the server gave none
            fingerprints += [asked, hash_of("names", step.history, [call.name for call in step.calls])]
        if len(call_id) >= _DISTINCT_CALL_ID:
            fingerprints.append(hash_of("call id", self._agent, call_id))
        return fingerprints


def _squeezed(text: str) -> str:
    return " ".join(scrub_text(text).split())


def _normalised(arguments: str) -> str:
    try:
        return orjson.dumps(orjson.loads(scrub_text(arguments) or "{}"), option=orjson.OPT_SORT_KEYS).decode()
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        return _squeezed(arguments)
