"""Runs the middleware's hooks, and applies what they return. One that fails is counted, and the others still run."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from proxy.assist.actions import after
from proxy.assist.reply_plan import Hold, Refusal
from proxy.assist.subrequests import Subrequests
from proxy.config.schema import Config
from proxy.exchange import Exchange, Watcher
from proxy.middleware.base import Actions, Middleware
from proxy.middleware.order import ORDER
from proxy.middleware.turn_clock import TurnClock
from proxy.records import Json
from proxy.runtime import Runtime

# Calls that one middleware adds may be for an earlier one to answer, and that answer is then finished afresh.
_MOST_PASSES = 4


class Chain:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._clock = runtime, TurnClock()
        subrequests = Subrequests(runtime, self.prepare, self.finish)
        self._members = [member(runtime, subrequests) for member in ORDER]

    def acts(self, config: Config) -> bool:
        """Whether a request has to be read even if it is not recorded."""
        return any(member.acts_alone and member.enabled(config) for member in self._members)

    def fails_closed(self, config: Config) -> Refusal | None:
        """The error for a request that the middleware cannot be run on. None if it may simply be passed on."""
        return next(filter(None, (member.fails_closed(config) for member in self._members)), None)

    async def prepare(self, exchange: Exchange) -> None:
        is_ours = exchange.turn.origin != "client"
        if not is_ours:
            exchange.turn_began = self._clock.began(exchange.turn)
        exchange.middleware = [member for member in self._members if member.on_subrequests or not is_ours]
        for member in [*exchange.middleware]:
            with self._guarded(member, exchange):
                if not member.enabled(exchange.config):
                    exchange.middleware.remove(member)
                    continue
                actions, hold, watcher = await member.prepare(exchange), member.hold(exchange), member.watch(exchange)
                exchange.plan, exchange.hold = after(exchange.plan, actions or ()), max(exchange.hold, hold)
                if watcher:
                    exchange.incoming.watchers.append(self._guarded_watcher(member, exchange, watcher))

    async def finish(self, exchange: Exchange) -> None:
        for _ in range(_MOST_PASSES):
            calls = exchange.plan.all_calls
            for member in [*exchange.middleware]:
                with self._guarded(member, exchange):
                    _apply(exchange, await member.finish(exchange))
            if not exchange.plan.awaits_results or exchange.plan.all_calls == calls:
                break

    def _guarded_watcher(self, member: Middleware, exchange: Exchange, watcher: Watcher) -> Watcher:
        def holds(event: Json) -> bool:
            if member in exchange.middleware:
                try:
                    return watcher(event)
                except Exception:
                    self._leave_out(member, exchange)
            return member.fails_closed(exchange.config) is not None

        return holds

    @contextmanager
    def _guarded(self, member: Middleware, exchange: Exchange) -> Iterator[None]:
        turn, request = exchange.turn, (exchange.body, exchange.request, exchange.added, exchange.offer)
        done = len(turn.assists)
        try:
            yield
        except Exception:
            exchange.body, exchange.request, exchange.added, exchange.offer = request
            # The rounds that it added stay in the record, since they were run.
            failed = (
                replace(each, outcome="failed", summary="thinktap failed; its log says why", winner=None)
                for each in turn.assists[done:]
            )
            turn.assists = [*turn.assists[:done], *failed]
            self._leave_out(member, exchange)

    def _leave_out(self, member: Middleware, exchange: Exchange) -> None:
        self._runtime.middleware_failed(member.label or type(member).__name__)
        exchange.middleware.remove(member)
        if refusal := member.fails_closed(exchange.config):
            exchange.plan, exchange.hold = replace(exchange.plan, refusal=refusal), Hold.ALL


def _apply(exchange: Exchange, actions: Actions) -> None:
    if not actions:
        return
    turn, plan = exchange.turn, after(exchange.plan, actions)
    exchange.plan = plan
    if turn.origin != "client" or turn.status not in ("complete", "awaiting_tools"):
        return
    if plan.withheld:
        turn.status = "interrupted" if turn.status == "awaiting_tools" else "complete"
    else:
        client, written = exchange.history.client, [call for call in turn.rounds[-1].tool_calls if call.in_text]
        waits = plan.awaits_results or (client and written and client.waits_for(written))
        turn.status = "awaiting_tools" if waits else "complete"
