"""A running exchange at one moment, for whoever watches it. Reading it cannot disturb the reply."""

import time
from dataclasses import dataclass, replace

from proxy.exchange import Exchange
from proxy.records import ToolCall, Turn, Usage
from proxy.wire.loose_json import as_count
from proxy.wire.reply import Choice, Delta
from proxy.wire.think_tags import TagPairs


@dataclass(frozen=True)
class Snapshot:
    turn: Turn
    # The same in every snapshot of one request.
    started: float
    streamed: bool
    constrained: bool
    tags: TagPairs
    prompt_opens_thinking: bool
    context_size: int | None
    model: str
    deltas: tuple[Delta, ...]
    calls: list[ToolCall]
    usage: Usage
    # Seconds since the first token.
    writing_s: float | None
    finished: bool
    can_be_ended: bool
    can_be_answered: bool
    is_interrupted: bool
    # The tokens of the prompt that have been read, and all of them, where the server says.
    progress: tuple[int, int] | None


def snapshot(exchange: Exchange) -> Snapshot:
    incoming, reply = exchange.incoming, exchange.reply
    incoming.catch_up()
    # Indexing would add a choice to the reply.
    choice, first_token_s = reply.choices.get(0) or Choice(), incoming.first_token_s
    read, total = as_count(reply.progress.get("processed")), as_count(reply.progress.get("total"))
    return Snapshot(
        turn=replace(exchange.turn),
        started=incoming.started,
        streamed=exchange.request.stream or exchange.is_gathered,
        constrained=exchange.request.constrained,
        tags=exchange.config.thoughts.tags,
        prompt_opens_thinking=exchange.prompt_opens_thinking(choice),
        context_size=exchange.route.server.context_size,
        model=reply.model[:200] or exchange.turn.model,
        deltas=tuple(choice.deltas),
        calls=[ToolCall(call.name, "".join(call.pieces)) for call in choice.calls],
        usage=replace(reply.usage),
        writing_s=None if first_token_s is None else time.monotonic() - incoming.started - first_token_s,
        finished=reply.finished,
        can_be_ended=exchange.can_be_ended,
        can_be_answered=exchange.can_be_answered,
        is_interrupted=bool(incoming.interruptions),
        progress=(min(read, total), total) if total and read is not None else None,
    )
