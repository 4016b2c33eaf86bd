"""One recorded request, from the client's bytes to the stored turn."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Literal

from proxy.analysis.confidence import mark_forced
from proxy.analysis.missing_reasoning import shows_reasoning
from proxy.assist.reply_plan import Delivery, Refusal
from proxy.config.schema import Config
from proxy.conversation.fingerprints import History
from proxy.records import Json, Kind, Probs, Round, Status, Turn, joined_answer, new_id
from proxy.tools.offer import Offer
from proxy.upstream.connection import Upstream
from proxy.upstream.discovery import Server
from proxy.upstream.http_client import Headers
from proxy.wire.call_watch import CallWatch
from proxy.wire.dialects.base import Dialect, Request
from proxy.wire.dialects.editor import Editor
from proxy.wire.dialects.editors import EDITORS
from proxy.wire.redact import scrub, scrub_error, scrub_round
from proxy.wire.reply import Choice, Delta, Reply
from proxy.wire.tap import Tap
from proxy.wire.think_tags import opens_thinking, split_thinking

_QUICK_DELTAS = 1000


@dataclass(eq=False)
class Exchange:
    """What every middleware is given. `turn` gains this request's round before `finish` is called."""

    config: Config
    dialect: Dialect
    request: Request
    raw_body: bytes
    upstream: Upstream
    server: Server
    history: History
    turn: Turn
    # What the server is sent. `request` keeps the client's body, and gains the tools and results that we add.
    body: Json
    edited: bool = False
    target: str = "/v1/chat/completions"
    headers: Headers = field(default=((b"Content-Type", b"application/json"),), repr=False)
    record: bool = True
    hold: Literal["closing", "ending", "untraced", "all"] = "closing"
    # Why the client gets an error in place of what is still held. It is set early, so that a failure withholds.
    refusal: Refusal | None = None
    # Request fields that we add. Whatever they cause is withheld from the client.
    added: Json = field(default_factory=dict)
    # Kept only to take them out of an error message.
    credentials: list[str] = field(default_factory=list, repr=False)
    why_no_probs: Probs = "absent"
    reply: Reply = field(default_factory=Reply)
    started: float = field(default_factory=time.monotonic)
    first_token_s: float | None = None
    tap: Tap | None = None
    hung_up: bool = False
    looking_since: float = 0
    # For a request of our own: asked as the reply arrives, and hangs up on it once true.
    stop_early: Callable[[], bool] | None = None
    # What a reply that we asked to be continued begins with.
    lead: Sequence[Delta] = ()
    offer: Offer | None = None
    # Sends bytes to a client that is being streamed to.
    write: Callable[[bytes], Awaitable[None]] | None = None
    delivery: Delivery = field(init=False)

    @property
    def editor(self) -> Editor | None:
        return EDITORS.get(self.dialect.api)

    @property
    def is_look(self) -> bool:
        """Whether thinktap itself is asking."""
        return self.turn.origin != "client"

    @property
    def may_call_tools(self) -> bool:
        return bool(self.request.tools) and self.body.get("tool_choice") not in ("none", {"type": "none"})

    @property
    def follows_a_tool(self) -> bool:
        return len(self.turn.rounds) > 1 or bool(self.history.tool_results)

    @property
    def has_own_calls(self) -> bool:
        """Whether the reply, as it stands, makes calls that are thinktap's to answer."""
        if not self.offer or self.hold == "closing" or self.is_look or self.turn.status != "awaiting_tools":
            return False
        return not self.reply.shortened and any(map(self.offer.is_ours, self.delivery.all_calls))

    def is_open(self, kinds: Sequence[Kind] = ("chat",)) -> bool:
        """Whether the reply is whole, ends the turn, and has a reader who may be given more."""
        is_final = self.turn.status == "complete" and not self.turn.rounds[-1].tool_calls and not self.turn.shortened
        return is_final and self.request.is_plain and self.turn.kind in kinds and not self.is_look and not self.hung_up

    def edit(self, body: Json) -> None:
        self.body, self.edited = body, True

    def reseeded(self) -> Json:
        takes_a_seed = self.server.profile.takes_seed_on_every_api or self.dialect.api == "chat"
        return self.body | {"seed": random.randrange(2**31)} if takes_a_seed else self.body

    def without_thinking(self) -> Json:
        if self.server.profile.switches_by_effort and self.dialect.api == "chat":
            return self.body | {"reasoning_effort": "none"}
        return self.editor.without_thinking(self.body) if self.editor else self.body

    def new_tap(self, on_failure: Callable[[], None]) -> Tap:
        holds: Callable[[Json], bool] | None = None
        if self.hold == "all":
            holds = _always
        elif self.hold == "untraced":
            holds = self._holds_until_traced
        elif self.editor and self.hold == "ending":
            holds = self.editor.is_ending
        if self.offer and self.editor and holds:
            holds = CallWatch(self.editor, holds, self.offer.answers_calls, self.offer.rescues)
        self.tap = Tap(self.dialect, self.added, on_failure, holds)
        self.reply = self.tap.reply
        self.reply.expect(self.request.choices)
        self.reply.choices[0].deltas += self.lead
        return self.tap

    def _holds_until_traced(self, event: Json) -> bool:
        """A reply flows from the moment that it shows reasoning."""
        if self.hold == "untraced" and shows_reasoning(self.reply.choices[0].deltas, self.config.thoughts.tags):
            self.hold, self.refusal = "ending", None
        return self.hold == "untraced" or bool(self.editor and self.editor.is_ending(event))

    def catch_up(self) -> None:
        """Call this before reading a reply that may still be arriving."""
        if self.tap:
            self.tap.catch_up()

    def note_first_token(self) -> None:
        if self.reply.has_output:
            self.first_token_s = round(time.monotonic() - self.started, 4)

    def unclosed_tag(self) -> str:
        """The tag that would close a think block which the reply left open in its text."""
        content, pairs = "".join(d.content for d in self.reply.choices[0].deltas), self.config.thoughts.tags
        if (
            not content.strip()
            or split_thinking(content, pairs, opened=self.prompt_opens_thinking(self.reply.choices[0])).answer
        ):
            return ""
        return next((closing for opening, closing in pairs if content.lstrip().startswith(opening)), pairs[0][1])

    @property
    def shape(self) -> tuple[str, str, bool, bool]:
        """What a server's refusal of the added fields may depend on."""
        return self.dialect.api, self.request.model[:200], bool(self.request.tools), self.request.stream

    async def take_reply(self, broken_off: Status | None) -> list[Turn]:
        """Adds the reply to the turn as a round, and returns a child turn for each further choice."""
        self.catch_up()
        deltas = [delta for choice in self.reply.choices.values() for delta in choice.deltas]
        if len(deltas) > _QUICK_DELTAS or any(len(delta.tokens or ()) > _QUICK_DELTAS for delta in deltas[:1]):
            return await asyncio.to_thread(self._take_reply, broken_off)
        return self._take_reply(broken_off)

    def _take_reply(self, broken_off: Status | None) -> list[Turn]:
        turn, reply = self.turn, self.reply
        turn.model = reply.model[:200] or turn.model
        turn.duration_s = round((datetime.now(UTC) - turn.started_at).total_seconds(), 3)
        others = [choice for index, choice in sorted(reply.choices.items()) if index and choice.deltas]
        children = [replace(turn, id=new_id(), origin="choice", parent_id=turn.id, rounds=[]) for _ in others]
        for owner, choice in zip([turn, *children], [reply.choices[0], *others], strict=True):
            owner.shortened |= choice.shorten() or reply.shortened
            round_ = self._round(choice)
            owner.rounds = [*owner.rounds, round_]
            owner.answer = joined_answer(owner.rounds)
            waits = round_.tool_calls and owner.origin == "client" and round_.finish_reason != "length"
            owner.status = "error" if reply.error and not broken_off else broken_off or "complete"
            if owner.status == "complete" and waits:
                owner.status = "awaiting_tools"
        self.delivery = Delivery(turn, turn.rounds[-1])
        return children

    def _round(self, choice: Choice) -> Round:
        request, reply, thoughts = self.request, self.reply, self.config.thoughts
        round_ = choice.to_round(thoughts.tags, self.prompt_opens_thinking(choice))
        scrub_round(round_)
        round_.api, round_.upstream_id = self.dialect.api, reply.id or None
        round_.error = reply.error and scrub_error(reply.error, self.credentials)
        round_.usage, round_.timings = reply.usage, scrub(reply.timings)
        round_.first_token_s, round_.duration_s = self.first_token_s, round(time.monotonic() - self.started, 3)
        sent = self.body | self.added
        round_.settings = scrub({key: sent[key] for key in sent if key not in self.dialect.context_fields})
        if thoughts.keep_context:
            round_.context = self.dialect.context(self.body, thoughts.keep_tool_results)
        round_.probs = self.why_no_probs
        if any(token.logprob is not None for token in round_.tokens):
            round_.probs = "post_sampling" if reply.post_sampling else "raw"
        if request.constrained:
            mark_forced(round_.tokens)
        # llama-server's Responses API reports a truncated reply as completed.
        at_limit = request.max_tokens and (reply.usage.completion_tokens or 0) >= request.max_tokens
        if at_limit and round_.api == "responses" and round_.finish_reason == "stop":
            round_.finish_reason = "length"
        return round_

    def prompt_opens_thinking(self, choice: Choice) -> bool:
        # We may have switched the thinking off ourselves.
        request, tags = replace(self.request, body=self.body), self.config.thoughts.tags
        if request.raw:
            return opens_thinking(request.user_text, tags)
        # A grammar may leave the model no way to close the block.
        if not request.thinks_inline or request.prefill is not None or request.constrained:
            return False
        in_field = any(delta.reasoning for delta in choice.deltas)
        return not in_field and opens_thinking(self.server.prompt_ending or "", tags)


def _always(event: Json) -> bool:
    return True
