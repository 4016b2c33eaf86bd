"""One recorded request, from the client's bytes to the stored turn."""

import asyncio
import time
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from proxy.analysis.anchors import History
from proxy.analysis.confidence import mark_forced
from proxy.config import Config
from proxy.discovery import Server
from proxy.records import Json, Probs, Round, Status, Turn, joined_answer, new_id
from proxy.wire.dialect import Dialect, Request
from proxy.wire.reply import Choice, Reply
from proxy.wire.scrub import scrub, scrub_error, scrub_round
from proxy.wire.think_tags import opens_thinking

_QUICK_DELTAS = 1000


@dataclass
class Exchange:
    """What every middleware is given. `turn` gains this request's round before `finish` is called."""

    config: Config
    dialect: Dialect
    request: Request
    raw_body: bytes
    server: Server
    history: History
    turn: Turn
    # Request fields that we add. Whatever they cause is withheld from the client.
    added: Json = field(default_factory=dict)
    # Kept only to take them out of an error message.
    credentials: list[str] = field(default_factory=list, repr=False)
    why_no_probs: Probs = "absent"
    reply: Reply = field(default_factory=Reply)
    started: float = field(default_factory=time.monotonic)
    first_token_s: float | None = None

    @property
    def shape(self) -> tuple[str, str, bool, bool]:
        """What a server's refusal of the added fields may depend on."""
        return self.dialect.api, self.request.model[:200], bool(self.request.tools), self.request.stream

    async def take_reply(self, broken_off: Status | None) -> list[Turn]:
        """Adds the reply to the turn as a round, and returns a child turn for each further choice."""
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
            round_ = self._round(choice)
            owner.rounds = [*owner.rounds, round_]
            owner.answer = joined_answer(owner.rounds)
            waits = round_.tool_calls and owner is turn and round_.finish_reason != "length"
            owner.status = "error" if reply.error and not broken_off else broken_off or "complete"
            if owner.status == "complete" and waits:
                owner.status = "awaiting_tools"
        return children

    def _round(self, choice: Choice) -> Round:
        request, reply, thoughts = self.request, self.reply, self.config.thoughts
        round_ = choice.to_round(thoughts.tags, self.prompt_opens_thinking(choice))
        scrub_round(round_)
        round_.api, round_.upstream_id = self.dialect.api, reply.id or None
        round_.error = reply.error and scrub_error(reply.error, self.credentials)
        round_.usage, round_.timings = reply.usage, reply.timings
        round_.first_token_s, round_.duration_s = self.first_token_s, round(time.monotonic() - self.started, 3)
        sent = request.body | self.added
        round_.settings = scrub({key: sent[key] for key in sent if key not in self.dialect.context_fields})
        if thoughts.keep_context:
            round_.context = self.dialect.context(request.body, thoughts.keep_tool_results)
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
        request, tags = self.request, self.config.thoughts.tags
        if request.raw:
            return opens_thinking(request.user_text, tags)
        # A grammar may leave the model no way to close the block.
        if not request.thinks_inline or request.prefill is not None or request.constrained:
            return False
        in_field = any(delta.reasoning for delta in choice.deltas)
        return not in_field and opens_thinking(self.server.prompt_ending or "", tags)
