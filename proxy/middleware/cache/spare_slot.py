"""Sends a background request to a slot of llama-server's where it evicts no long conversation."""

from dataclasses import dataclass, field
from functools import cached_property

from cachetools import LRUCache

from proxy.config.schema import Config
from proxy.exchange import Exchange
from proxy.hashing import hash_of
from proxy.middleware.base import Middleware
from proxy.records import Assist
from proxy.upstream.llama_api import Slot, slots_of

_LONG_TOKENS = 500
_MOST_SERVERS, _MOST_OPENINGS = 16, 16
# The server's Messages API drops the field.
_TAKE_A_SLOT = ("chat", "responses")


@dataclass
class _Use:
    """What we know of one server's slots."""

    openings: LRUCache[int, bool] = field(default_factory=lambda: LRUCache(_MOST_OPENINGS))
    # Of the latest request that was not a background one.
    tokens: int = 0
    # Where background requests have gone since then.
    spare: int | None = None


class SpareSlot(Middleware):
    @cached_property
    def _uses(self) -> LRUCache[str, _Use]:
        return LRUCache(_MOST_SERVERS)

    def enabled(self, config: Config) -> bool:
        return config.cache.stabilize

    async def prepare(self, exchange: Exchange) -> None:
        route, turn = exchange.route, exchange.turn
        if not route.server.profile.has_slots:
            return
        use = self._uses.setdefault(route.server.url, _Use())
        if turn.kind != "background":
            use.openings[_opening(exchange)] = True
            return
        # One that begins as its conversation does is quickest in that conversation's slot, and leaves most of it.
        if route.dialect.api not in _TAKE_A_SLOT or "id_slot" in exchange.body or _opening(exchange) in use.openings:
            return
        if slot := _spare(await slots_of(route.upstream.send, route.headers), use):
            exchange.body, use.spare = exchange.body | {"id_slot": slot.id}, slot.id
            summary = f"thinktap sent it to slot {slot.id}, so that a long conversation kept its own"
            turn.assists = [*turn.assists, Assist("stabilize", "given", summary)]

    async def finish(self, exchange: Exchange) -> None:
        if exchange.turn.kind != "background" and (use := self._uses.get(exchange.route.server.url)):
            use.tokens, use.spare = exchange.reply.usage.prompt_tokens or 0, None


def _opening(exchange: Exchange) -> int:
    request = exchange.request
    return hash_of(request.system, next((each.text for each in request.messages if each.role == "user"), ""))


def _spare(slots: list[Slot], use: _Use) -> Slot | None:
    """None if no long conversation is at risk, or there is nowhere better."""
    latest = max(slots, key=lambda slot: slot.task, default=None)

    def tokens(slot: Slot) -> int:
        if slot.tokens is not None:
            return slot.tokens
        # Older builds say only which slot was used last.
        is_ours = use.spare is not None and slot.id != use.spare and slot.task >= 0
        return use.tokens if is_ours or (use.spare is None and slot is latest) else 0

    longest = max((tokens(slot) for slot in slots if not slot.busy), default=0)
    free = [slot for slot in slots if not slot.busy or slot.id == use.spare]
    best = min(free, key=lambda slot: (tokens(slot), slot.task), default=None)
    return best if best and longest >= _LONG_TOKENS and tokens(best) < longest else None
