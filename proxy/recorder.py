"""Opens an exchange for a request, and turns it into a stored turn."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from hashlib import sha256

from proxy.analysis.stored_case import stored_case
from proxy.analysis.time_split import add_waits
from proxy.assist.reply_plan import ReplyPlan
from proxy.config.schema import Config
from proxy.conversation.classify import kind_of
from proxy.conversation.fingerprints import History
from proxy.conversation.matching import without_context
from proxy.exchange import Exchange
from proxy.http.request_info import LONGEST_NAME, Caller
from proxy.limits import LONGEST_QUESTION
from proxy.middleware.chain import Chain
from proxy.records import Status, Turn, new_id, to_json
from proxy.rounds import note_delivery, take_reply
from proxy.runtime import Runtime
from proxy.store.read.turns import load_turn, waiting_since
from proxy.upstream.discovery import Server
from proxy.upstream.route import Route
from proxy.wire.dialects.base import Dialect, Request
from proxy.wire.loose_json import load_object
from proxy.wire.redact import scrub, scrub_text

# A raw prompt holds the whole chat, and what was just said is at its end.
_RAW_PROMPT_TAIL = 2000
_BULKY_REQUEST = 4 * 2**20
_LONGEST_SWEEP_PAUSE_S = 5


class Recorder:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.chain = Chain(runtime)

    async def open(
        self,
        route: Route,
        raw_body: bytes,
        caller: Caller,
        headers: Mapping[str, str],
        config: Config,
        origin: str = "client",
    ) -> Exchange | None:
        """None if the body is not a JSON object, which is for the server to complain about, or runs no model."""
        body = load_object(raw_body)
        if body is None or not route.dialect.runs_model(body):
            return None
        request, record = route.dialect.read_request(body), caller.record and config.thoughts.enabled
        history = History(caller.agent, request, config.thoughts.tags, is_off_record=not record)
        continued, conversation = await self.runtime.matcher.place(history, caller.conversation)
        try:
            # A copy, so that a request which is abandoned here leaves the waiting turn as it was.
            turn = without_context(continued) if continued else _new_turn(request, route.server, caller, conversation)
            if continued:
                self.runtime.reviewer.resume(continued)
            else:
                turn.origin, turn.kind = origin, caller.kind or kind_of(request, headers, caller.agent)
                _note_question(turn, request, history)
            turn.label, turn.meta = caller.label or turn.label, turn.meta | caller.meta
            exchange = Exchange(config, route, request, raw_body, history, turn, record)
            await self.chain.prepare(exchange)
        except BaseException:
            if continued:
                self.runtime.matcher.release(continued)
            raise
        if not record and origin == "client" and turn.kind != "background":
            self.runtime.keep_off_record(caller.agent, request)
        self.runtime.begin(exchange)
        return exchange

    def pass_unrecorded(self, dialect: Dialect, raw_body: bytes, caller: Caller, headers: Mapping[str, str]) -> None:
        """For a request that is simply passed on. Its client will send it again, as the history of the next."""
        if (body := load_object(raw_body)) is not None:
            request = dialect.read_request(body)
            if (caller.kind or kind_of(request, headers, caller.agent)) != "background":
                self.runtime.keep_off_record(caller.agent, request)

    async def close(self, exchange: Exchange, broken_off: Status | None) -> None:
        turn, reply = exchange.turn, exchange.reply
        try:
            if reply.model and (server := await exchange.route.upstream.behind(reply.model)):
                turn.server, turn.model_file, turn.context_size = server.kind, server.model_file, server.context_size
            earlier, since = turn.answer if turn.delivered is None else turn.delivered, len(turn.rounds)
            tools_s = exchange.incoming.started - exchange.turn_began - (turn.duration_s or 0) if since else 0
            children = await take_reply(exchange, broken_off)
            assists, taken_at = len(turn.assists), time.monotonic()
            await self.chain.finish(exchange)
            add_waits(turn.rounds[since:], tools_s, turn.assists[assists:], time.monotonic() - taken_at)
            note_delivery(exchange, earlier, since, self.runtime.stopping)
            plan = exchange.plan
            heard_id = plan.first.upstream_id if exchange.request.stream else reply.id
            stateful_id = heard_id if plan.first.api in ("responses", "lmstudio_chat") else None
            fingerprints = exchange.history.of_reply(plan.text, plan.all_calls, stateful_id)
            if turn.status not in ("complete", "awaiting_tools"):
                fingerprints.append(exchange.history.of_broken_reply())
            self.runtime.follow_switch()
            if exchange.record or exchange.history.is_off_record:
                self.runtime.matcher.remember(turn, fingerprints, may_reopen=bool(exchange.history.client))
            elif since:
                # This round was dropped, and the stored turn is left to end like any abandoned one.
                self.runtime.matcher.release(replace(turn, rounds=turn.rounds[:since]))
            if exchange.record:
                await self._store(exchange, children, fingerprints, since)
        except Exception:
            self.runtime.recording_failed()
        finally:
            self.runtime.end(exchange)

    async def _store(self, exchange: Exchange, children: list[Turn], fingerprints: list[int], since: int) -> None:
        for child in children:
            choice = replace(exchange, turn=child, middleware=[m for m in exchange.middleware if m.on_subrequests])
            choice.plan = ReplyPlan(child, child.rounds[-1])
            await self.chain.finish(choice)
        request_size, context = len(exchange.raw_body), exchange.turn.rounds[since].context
        if request_size > _BULKY_REQUEST and context:
            # Images must not take up the room of turns that wait for the database.
            context.messages = await asyncio.to_thread(scrub, context.messages)
            request_size = len(to_json(context))
        await self.runtime.keep(exchange.turn, fingerprints, request_size, since)
        await asyncio.gather(*map(self.runtime.keep, children))

    async def expire_abandoned(self) -> None:
        """Ends the turns whose tool results never came, so that each is counted once."""
        while True:
            patience = self.runtime.config_file.current().thoughts.tool_wait_minutes * 60
            try:
                for turn_id in await self.runtime.readers.run(waiting_since, int((time.time() - patience) * 1000)):
                    if any(exchange.turn.id == turn_id for exchange in self.runtime.under_way):
                        continue  # it waits for a person, or for a tool that thinktap runs
                    turn = await self.runtime.readers.run(load_turn, turn_id)
                    if turn and turn.status == "awaiting_tools" and self.runtime.matcher.claim(turn):
                        self.runtime.reviewer.resume(turn)
                        turn.status = "interrupted"
                        config = self.runtime.config_file.current().for_agent(turn.agent)
                        if turn.is_reviewable and config.review.enabled:
                            await self.runtime.reviewer.start(stored_case(turn, config))
                        await self.runtime.keep(turn, since=len(turn.rounds))
            except Exception:
                self.runtime.recording_failed()
            await asyncio.sleep(min(max(patience / 4, 0.1), _LONGEST_SWEEP_PAUSE_S))


def _note_question(turn: Turn, request: Request, history: History) -> None:
    asked = (history.task if turn.kind == "agent" else "") or request.user_text
    if history.client and history.written_result and not history.task:
        asked = history.client.unstored(history.written_result)  # such as aider's /test at the start of a chat
    question = scrub_text(asked)[-_RAW_PROMPT_TAIL if request.raw else 0 :]
    turn.user_text, turn.shortened = question[:LONGEST_QUESTION], len(question) > LONGEST_QUESTION


def _new_turn(request: Request, server: Server, caller: Caller, conversation: str) -> Turn:
    turn_id, system = new_id(), request.system
    return Turn(
        datetime.now(UTC),
        "",
        [],
        id=turn_id,
        agent=caller.agent,
        conversation=caller.conversation or conversation or turn_id,
        model=(request.model or next(iter(server.models), ""))[:LONGEST_NAME],
        upstream=server.url,
        server=server.kind,
        prompt_hash=sha256(system.encode()).hexdigest()[:12] if system else None,
    )
