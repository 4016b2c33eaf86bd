"""Opens an exchange for a request, and turns it into a stored turn."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from hashlib import sha256

from proxy.analysis.review import review
from proxy.analysis.stored_case import stored_case
from proxy.assist.reply_plan import Delivery
from proxy.config.schema import Config
from proxy.conversation.classify import kind_of
from proxy.conversation.fingerprints import History
from proxy.exchange import Exchange
from proxy.http.request_info import LONGEST_NAME, Caller
from proxy.limits import LONGEST_QUESTION
from proxy.middleware.chain import Chain
from proxy.records import Status, Turn, new_id, to_json
from proxy.runtime import Runtime
from proxy.store.read.turns import load_turn, waiting_since
from proxy.upstream.connection import Upstream
from proxy.wire.dialects.base import Dialect
from proxy.wire.loose_json import load_object
from proxy.wire.redact import scrub, scrub_text

# A raw prompt holds the whole chat, and what was just said is at its end.
_RAW_PROMPT_TAIL = 2000
_BULKY_REQUEST = 4 * 2**20
_LONGEST_SWEEP_PAUSE_S = 5


class Recorder:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self._chain = Chain(runtime)

    async def open(
        self,
        dialect: Dialect,
        raw_body: bytes,
        caller: Caller,
        headers: Mapping[str, str],
        config: Config,
        upstream: Upstream,
        origin: str = "client",
    ) -> Exchange | None:
        """None if the body is not a JSON object, which is for the server to complain about, or runs no model."""
        body = load_object(raw_body)
        if body is None or not dialect.runs_model(body):
            return None
        request, server = dialect.read_request(body), await upstream.ready()
        record = caller.record and config.thoughts.enabled
        # A recorded request must never continue a turn that was off the record.
        history = History(caller.agent if record else f"{caller.agent}\0off", request, config.thoughts.tags)
        turn, conversation = await self.runtime.identity.place(history, caller.conversation)
        if turn is None:
            turn_id, system = new_id(), request.system
            question = scrub_text(request.user_text)[-_RAW_PROMPT_TAIL if request.raw else 0 :]
            turn = Turn(
                datetime.now(UTC),
                question[:LONGEST_QUESTION],
                [],
                id=turn_id,
                agent=caller.agent,
                conversation=caller.conversation or conversation or turn_id,
                model=(request.model or next(iter(server.models), ""))[:LONGEST_NAME],
                kind=caller.kind or kind_of(request, headers),
                origin=origin,
                shortened=len(question) > LONGEST_QUESTION,
                upstream=server.url,
                prompt_hash=sha256(system.encode()).hexdigest()[:12] if system else None,
            )
        turn.label, turn.meta = caller.label or turn.label, turn.meta | caller.meta
        exchange = Exchange(config, dialect, request, raw_body, upstream, server, history, turn, body, record=record)
        exchange.credentials = [key] if (key := upstream.key) else []
        await self._chain.prepare(exchange)
        self.runtime.begin(exchange)
        return exchange

    async def close(self, exchange: Exchange, broken_off: Status | None) -> None:
        try:
            if exchange.reply.model and (server := await exchange.upstream.behind(exchange.reply.model)):
                exchange.turn.model_file, exchange.turn.context_size = server.model_file, server.context_size
            earlier = exchange.turn.delivered or exchange.turn.answer
            children = await exchange.take_reply(broken_off)
            turn, last = exchange.turn, exchange.turn.rounds[-1]
            await self._chain.finish(exchange)
            delivery = exchange.delivery
            if delivery.changes_reply or turn.delivered is not None:
                delivered = "\n\n".join(filter(None, (earlier, delivery.text)))
                turn.delivered = None if delivered == turn.answer else delivered
            heard = delivery.replacement.round if delivery.replacement and exchange.request.stream else last
            stateful_id = heard.upstream_id if last.api == "responses" else None
            fingerprints = exchange.history.of_reply(delivery.text, delivery.all_calls, stateful_id)
            self.runtime.identity.remember(turn, fingerprints)
            if not exchange.record:
                return
            for child in children:
                choice = replace(exchange, turn=child)
                choice.delivery = Delivery(child, child.rounds[-1])
                await self._chain.finish(choice)
            request_size = len(exchange.raw_body)
            if request_size > _BULKY_REQUEST and last.context:
                # Images must not take up the room of turns that wait for the database.
                last.context.messages = await asyncio.to_thread(scrub, last.context.messages)
                request_size = len(to_json(last.context))
            kept = [self.runtime.keep(child) for child in children]
            await asyncio.gather(self.runtime.keep(turn, fingerprints, request_size), *kept)
        except Exception:
            self.runtime.recording_failed()
        finally:
            self.runtime.end(exchange)

    async def expire_abandoned(self) -> None:
        """Ends the turns whose tool results never came, so that each is counted once."""
        while True:
            patience = self.runtime.config_file.current().thoughts.tool_wait_minutes * 60
            try:
                for turn_id in await self.runtime.readers.run(waiting_since, int((time.time() - patience) * 1000)):
                    turn = await self.runtime.readers.run(load_turn, turn_id)
                    if turn and turn.status == "awaiting_tools" and self.runtime.identity.claim(turn):
                        turn.status = "interrupted"
                        config = self.runtime.config_file.current().for_agent(turn.agent)
                        if turn.is_reviewable and config.review.enabled:
                            await asyncio.to_thread(review, stored_case(turn, config), self.runtime.check_failed)
                        await self.runtime.keep(turn)
            except Exception:
                self.runtime.recording_failed()
            await asyncio.sleep(min(max(patience / 4, 0.1), _LONGEST_SWEEP_PAUSE_S))
