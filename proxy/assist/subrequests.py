"""Asking the model again, unseen, within one time limit for each request."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import UTC, datetime

from proxy.exchange import Exchange
from proxy.records import Assist, AssistKind, Json, Outcome, Turn, joined_answer, new_id, to_json
from proxy.runtime import Runtime
from proxy.upstream.send import listen
from proxy.wire.reply import Reply

Hook = Callable[[Exchange], Awaitable[None]]
_WATCH_S = 0.05
# A client whose reply has not begun after this long is taken to be queued behind us.
_QUEUED_AFTER_S = 0.5
# The user asked for these on every turn, so they are no optional extra.
_NEVER_YIELD = ("self_check", "replacement", "tools")


class _StoppedError(Exception):
    def __init__(self, outcome: Outcome, summary: str) -> None:
        self.outcome, self.summary = outcome, summary


class Looks:
    """`prepare` and `finish` are the middleware's, so that a look is measured and reviewed like any turn."""

    def __init__(self, runtime: Runtime, prepare: Hook, finish: Hook) -> None:
        self.runtime, self.prepare, self.finish = runtime, prepare, finish

    @asynccontextmanager
    async def attempt(self, exchange: Exchange, kind: AssistKind) -> AsyncIterator["Attempt"]:
        """The block is left early if a look fails or has to stop. The turn is told how it went either way."""
        attempt, started = Attempt(self, exchange, Assist(kind)), time.monotonic()
        exchange.looking_since = exchange.looking_since or started
        try:
            yield attempt
        except _StoppedError as stopped:
            attempt.conclude(stopped.outcome, stopped.summary)
        finally:
            await attempt.store_look()
            attempt.assist.seconds = round(time.monotonic() - started, 3)
            exchange.turn.assists = [*exchange.turn.assists, attempt.assist]


class Attempt:
    def __init__(self, looks: Looks, parent: Exchange, assist: Assist) -> None:
        self.assist = assist
        self._looks, self._runtime, self._parent = looks, looks.runtime, parent
        # The latest look. It is stored once it is known not to become a round of the turn itself.
        self._unstored: Exchange | None = None

    def conclude(self, outcome: Outcome, summary: str, winner: Turn | None = None) -> None:
        self.assist.outcome, self.assist.summary = outcome, summary
        self.assist.winner = winner.id if winner else None

    async def ask(self, body: Json, watch: Hook | None = None) -> Exchange:
        """`watch` is given the look again and again while its reply arrives."""
        await self.store_look()
        if stopped := self._reason_to_stop():
            raise stopped
        look = self._unstored = self._child(body | {"stream": True})
        await self._looks.prepare(look)
        self._runtime.begin(look)
        listening = asyncio.ensure_future(listen(self._runtime, look))
        while not listening.done() and not (stopped := self._reason_to_stop()):
            await asyncio.wait([listening], timeout=_WATCH_S)
            if watch:
                await watch(look)
        listening.cancel()
        await asyncio.wait([listening])
        await look.take_reply("cancelled" if stopped else None)
        await self._looks.finish(look)
        last = look.turn.rounds[-1]
        self.assist.tokens += last.usage.completion_tokens or last.tokens_by_part().total()
        if stopped:
            raise stopped
        listening.result()
        if last.error:
            raise _StoppedError("failed", f"the server failed: {last.error[:200]}")
        if look.turn.shortened:
            raise _StoppedError("failed", "its reply was too long to be recorded whole")
        return look

    def adopt(self, look: Exchange) -> None:
        """Makes the look's round the turn's next one."""
        turn, last = self._parent.turn, look.turn.rounds[-1]
        for call in last.tool_calls:
            call.id = call.id or f"call_{new_id()}"
        turn.rounds = [*turn.rounds, replace(last)]
        turn.answer = joined_answer(turn.rounds)
        self._parent.delivery.resumes_from = last.upstream_id
        if last.tool_calls:
            # It is reviewed afresh when it ends.
            turn.status, turn.flags, turn.reviewed = "awaiting_tools", [], False
        if self.assist.kind in ("follow_through", "check", "tools"):
            self._unstored = None
            self._runtime.end(look)

    async def store_look(self) -> None:
        look, self._unstored = self._unstored, None
        if look:
            try:
                if look.record and look.turn.rounds:
                    await self._runtime.keep(look.turn, request_size=len(look.raw_body))
            finally:
                self._runtime.end(look)

    def _child(self, body: Json) -> Exchange:
        parent = self._parent
        shared = ("agent", "conversation", "model", "kind", "label", "meta", "upstream", "model_file", "context_size")
        turn = Turn(
            datetime.now(UTC),
            parent.turn.user_text,
            [],
            id=new_id(),
            origin=self.assist.kind,
            parent_id=parent.turn.id,
            prompt_hash=parent.turn.prompt_hash,
            **{name: getattr(parent.turn, name) for name in shared},
        )
        fresh: Json = {"added": {}, "reply": Reply(), "started": time.monotonic(), "first_token_s": None}
        # The messages stay the client's, because our notes are no source for a fact.
        request = replace(parent.dialect.read_request(body), messages=parent.request.messages)
        return replace(parent, turn=turn, request=request, body=body, raw_body=to_json(body), edited=False, **fresh)

    def _reason_to_stop(self) -> _StoppedError | None:
        parent, now = self._parent, time.monotonic()
        if parent.hung_up or self._runtime.stopping:
            return _StoppedError("cancelled", "the client hung up" if parent.hung_up else "thinktap was stopping")
        # The rounds after a tool are the reply itself, which has no limit.
        if self.assist.kind != "tools" and now - parent.looking_since > (limit := parent.config.adaptive.time_limit_s):
            return _StoppedError("timed_out", f"it passed adaptive.time_limit_s ({limit:g} s)")
        for other in () if self.assist.kind in _NEVER_YIELD else self._runtime.under_way:
            is_a_client = other.turn.origin == "client" and other.turn.kind != "background"
            has_begun = other.reply.has_output or other.reply.ended
            if is_a_client and not has_begun and now - other.started > _QUEUED_AFTER_S:
                return _StoppedError("yielded", "another client was waiting for the server")
        return None
