"""Records why the server read again what it had already seen."""

import asyncio
import sqlite3
import time
from contextlib import aclosing, suppress
from dataclasses import replace
from urllib.parse import urlencode

from cachetools import LRUCache

from proxy.analysis.cache.comparison import compare
from proxy.analysis.cache.loss import Other, Served, find_loss, may_matter
from proxy.assist.subrequests import Subrequests
from proxy.conversation.screening import NOT_STORED
from proxy.exchange import Exchange
from proxy.middleware.base import Middleware
from proxy.records import CacheLoss, Context, Round
from proxy.runtime import Runtime
from proxy.store.read.previous_request import previous_request
from proxy.upstream.discovery import is_hosted
from proxy.upstream.http_client import NETWORK_ERRORS, UnreachableError
from proxy.wire.loose_json import as_text, load_object
from proxy.wire.redact import scrub

# The end of a reply waits for these, but only after a slow prompt. They usually take milliseconds.
_PROPS_S, _COMPARING_S = 0.25, 1.0
_MOST_REMEMBERED = 32


class LostCache(Middleware):
    acts_alone = False

    def __init__(self, runtime: Runtime, subrequests: Subrequests) -> None:
        super().__init__(runtime, subrequests)
        # By conversation: its last request's turn, and a hash of each tool result, since those may not be stored.
        self._results = LRUCache[str, tuple[str, list[int]]](_MOST_REMEMBERED)
        # By server and model: what tells its process from an earlier one, and when that last changed.
        self._processes = LRUCache[tuple[str, str], tuple[str, float]](_MOST_REMEMBERED)

    async def finish(self, exchange: Exchange) -> None:
        turn, round_ = exchange.turn, exchange.turn.rounds[-1]
        # On a second pass, the last round may be one that other middleware has added.
        if not exchange.record or round_.usage is not exchange.reply.usage or round_.cache_loss:
            return
        earlier = self._results.get(turn.conversation, ("", []))
        results = [hash(message.text) for message in exchange.request.messages if message.role == "tool"]
        if results:
            self._results[turn.conversation] = turn.id, results
        if may_matter(round_):
            pairs = enumerate(zip(earlier[1], results, strict=False))
            changed = next((number for number, (old, new) in pairs if old != new), None)
            restarted_at = await self._restarted_at(exchange)
            with suppress(TimeoutError, sqlite3.Error):
                finding = self._loss(exchange, round_, restarted_at, {earlier[0]: changed})
                round_.cache_loss = await asyncio.wait_for(finding, _COMPARING_S)
        elif round_.usage.cached_tokens == 0 and (turn.upstream, turn.model) in self._processes:
            await self._restarted_at(exchange)  # or a restart that cost nothing would be blamed for a later loss

    async def _loss(
        self, exchange: Exchange, round_: Round, restarted_at: float, changed_results: dict[str, int | None]
    ) -> CacheLoss | None:
        turn, sent_at = exchange.turn, time.time() - (time.monotonic() - exchange.incoming.started)
        previous = await self.runtime.readers.run(previous_request, turn, sent_at)
        if not previous:
            return None
        running = (each for each in self.runtime.under_way if each.incoming.started < exchange.incoming.started)
        rivals = [each.turn for each in running if each.record and each.turn.upstream == turn.upstream]
        previous.others = [*previous.others, *(Other(each.agent, each.model, each.kind) for each in rivals)]
        served = Served(turn.model, turn.model_file or "", is_hosted(turn.upstream), restarted_at > previous.ended_at)

        def work() -> CacheLoss | None:
            # The previous request was scrubbed when it was stored.
            raw = round_.context
            now = replace(
                round_, context=raw and Context(scrub(raw.system), [*map(scrub, raw.messages)], scrub(raw.tools))
            )
            sent, tags = exchange.request.messages, exchange.config.thoughts.tags
            comparison = compare(previous.round, now, sent, tags, changed_results.get(previous.turn_id), NOT_STORED)
            return find_loss(now, previous, comparison, served)

        return await asyncio.to_thread(work)

    async def _restarted_at(self, exchange: Exchange) -> float:
        """In Unix seconds, or 0. llama-server draws its media marker at random each time that it starts."""
        route, key = exchange.route, (exchange.turn.upstream, exchange.turn.model)
        if not route.server.profile.has_token_routes:
            return 0
        marker, target = "", "/props?" + urlencode({"model": exchange.turn.model, "autoload": "false"})
        with suppress(TimeoutError, UnreachableError, *NETWORK_ERRORS):
            async with asyncio.timeout(_PROPS_S), aclosing(await route.upstream.send("GET", target, [], b"")) as got:
                marker = as_text((load_object(await got.aread()) or {}).get("media_marker"))
        known, since = self._processes.get(key, (marker, 0))
        if marker:
            # It was running before it took this request.
            since = since if marker == known else time.time() - (time.monotonic() - exchange.incoming.started)
            self._processes[key] = marker, since
        return since
