"""Asking the model again, unseen, within one time limit for each request."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import UTC, datetime

from proxy.assist.actions import Replace
from proxy.assist.reply_plan import Hold
from proxy.exchange import Exchange
from proxy.records import Assist, AssistKind, Json, Outcome, Round, Turn, joined_answer, new_id, to_json
from proxy.rounds import take_reply
from proxy.runtime import Runtime
from proxy.upstream.send import listen
from proxy.wire.reply import Delta

Hook = Callable[[Exchange], Awaitable[None]]
_WATCH_S = 0.05
# A client whose reply has not begun after this long is taken to be queued behind us.
_QUEUED_AFTER_S = 0.5
_INHERITED = (
    "agent",
    "conversation",
    "model",
    "kind",
    "label",
    "meta",
    "upstream",
    "server",
    "model_file",
    "context_size",
)


class _StoppedError(Exception):
    def __init__(self, outcome: Outcome, summary: str) -> None:
        self.outcome, self.summary = outcome, summary


class Subrequests:
    """`prepare` and `finish` are the middleware's, so that a sub-request is measured and reviewed like any turn."""

    def __init__(self, runtime: Runtime, prepare: Hook, finish: Hook) -> None:
        self.runtime, self.prepare, self.finish = runtime, prepare, finish

    @asynccontextmanager
    async def attempt(
        self, exchange: Exchange, kind: AssistKind, *, yields: bool = True, timed: bool = True
    ) -> AsyncIterator["Attempt"]:
        """The block is left early if a sub-request fails or has to stop. The turn is told how it went either way.

        One that `yields` gives way to other clients. One that is `timed` counts against the time limit, and is given up
        when thinktap begins to stop; any other has as long as the reply itself.
        """
        attempt, client, started = (
            Attempt(self, exchange, Assist(kind), yields, timed),
            exchange.client,
            time.monotonic(),
        )
        client.waiting_since = client.waiting_since or started
        try:
            yield attempt
        except _StoppedError as stopped:
            attempt.conclude(stopped.outcome, stopped.summary)
        finally:
            await attempt.store_latest()
            attempt.assist.seconds = round(time.monotonic() - started, 3)
            exchange.turn.assists = [*exchange.turn.assists, attempt.assist]
            client.waiting_since = client.waiting_since if timed else 0


class Attempt:
    def __init__(self, subrequests: Subrequests, parent: Exchange, assist: Assist, yields: bool, timed: bool) -> None:
        self.assist = assist
        self._subrequests, self._runtime, self._parent = subrequests, subrequests.runtime, parent
        self._yields, self._timed = yields, timed
        # It is stored once it is known not to become a round of the turn itself.
        self._latest: Exchange | None = None

    def conclude(self, outcome: Outcome, summary: str, winner: Turn | None = None) -> None:
        self.assist.outcome, self.assist.summary = outcome, summary
        self.assist.winner = winner.id if winner else None

    async def ask(self, body: Json, watch: Hook | None = None, lead: Sequence[Delta] = ()) -> Exchange:
        """`watch` is given the sub-request again and again while its reply arrives. `lead` is what it continues."""
        await self.store_latest()
        if stopped := self._reason_to_stop():
            raise stopped
        child = self._latest = self._child(body | {"stream": True})
        child.incoming.lead = lead
        await self._subrequests.prepare(child)
        self._runtime.begin(child)
        listening = asyncio.ensure_future(listen(self._runtime, child))
        try:
            while not listening.done() and not (stopped := self._reason_to_stop()):
                await asyncio.wait([listening], timeout=_WATCH_S)
                if watch:
                    await watch(child)
        finally:
            listening.cancel()
        await asyncio.wait([listening])
        await take_reply(child, "cancelled" if stopped else None)
        await self._subrequests.finish(child)
        last = child.turn.rounds[-1]
        self.assist.tokens += last.usage.completion_tokens or last.tokens_by_part().total()
        if stopped:
            raise stopped
        listening.result()
        if last.error:
            raise _StoppedError("failed", f"the server failed: {last.error[:200]}")
        if child.turn.shortened:
            raise _StoppedError("failed", "its reply was too long to be recorded whole")
        return child

    def adopt(self, child: Exchange, *, stays_a_child: bool = False) -> Round:
        """Makes the sub-request's round the turn's next one."""
        turn, last = self._parent.turn, replace(child.turn.rounds[-1])
        for call in last.tool_calls:
            call.id = call.id or f"call_{new_id()}"
        turn.rounds = [*turn.rounds, last]
        turn.answer = joined_answer(turn.rounds)
        if not stays_a_child:
            self._latest = None
            self._runtime.end(child)
        return last

    async def store_latest(self) -> None:
        child, self._latest = self._latest, None
        if child:
            try:
                if child.record and child.turn.rounds:
                    await self._runtime.keep(child.turn, request_size=len(child.raw_body))
            finally:
                self._runtime.end(child)

    def _child(self, body: Json) -> Exchange:
        parent = self._parent
        turn = Turn(
            datetime.now(UTC),
            parent.turn.user_text,
            [],
            id=new_id(),
            origin=self.assist.kind,
            parent_id=parent.turn.id,
            prompt_hash=parent.turn.prompt_hash,
            **{name: getattr(parent.turn, name) for name in _INHERITED},
        )
        # The messages stay the client's, because our notes are no source for a fact.
        request = replace(parent.route.dialect.read_request(body), messages=parent.request.messages)
        child = Exchange(parent.config, parent.route, request, to_json(body), parent.history, turn, parent.record)
        child.offer = parent.offer and replace(parent.offer, fallback=None)
        # Its events may be sent in place of a reply that the client has had none of.
        child.hold = Hold.ALL if parent.hold is Hold.ALL or parent.plan.refusal else Hold.NOTHING
        return child

    def _reason_to_stop(self) -> _StoppedError | None:
        client, limit_s, now = self._parent.client, self._parent.config.adaptive.time_limit_s, time.monotonic()
        stopping = self._runtime.stopping
        if client.hung_up or (stopping and self._timed):
            return _StoppedError("cancelled", "thinktap was stopping" if stopping else "the client hung up")
        if self._timed and now - client.waiting_since > limit_s:
            return _StoppedError("timed_out", f"it passed adaptive.time_limit_s ({limit_s:g} s)")
        for other in self._runtime.under_way if self._yields else ():
            is_a_client = other.turn.origin == "client" and other.turn.kind != "background"
            has_begun = other.reply.has_output or other.reply.ended
            if is_a_client and not has_begun and now - other.incoming.started > _QUEUED_AFTER_S:
                return _StoppedError("yielded", "another client was waiting for the server")
        return None


def replace_with(child: Exchange) -> Replace:
    assert child.incoming.tap  # it has been answered
    return Replace(child.plan, child.incoming.tap)
