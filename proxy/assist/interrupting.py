"""Ends a running reply, or only its thinking. A person and the watch for loops both ask here."""

import asyncio
from contextlib import aclosing, suppress

from proxy.assist.prompts import CLOSING_SENTENCE
from proxy.assist.reply_plan import Hold
from proxy.exchange import Exchange, Interruption
from proxy.records import Json, to_json
from proxy.runtime import Runtime
from proxy.upstream.http_client import NETWORK_ERRORS, UnreachableError
from proxy.wire.loose_json import load_object
from proxy.wire.think_tags import split_thinking

_CONTROL = "/v1/chat/completions/control"
_CONTROL_WAIT_S = 3


def with_control(exchange: Exchange) -> Json:
    """The body with which the server could be told to end the thinking, if it is one that may know how."""
    route = exchange.route
    if route.dialect.api != "chat" or not route.server.profile.may_end_thinking:
        return exchange.body
    return {"reasoning_budget_message": CLOSING_SENTENCE} | exchange.body | {"reasoning_control": True}


def stop(exchange: Exchange, interruption: Interruption) -> bool:
    """False if it is too late."""
    if not exchange.can_be_ended or not (hang_up := exchange.incoming.hang_up):
        return False
    exchange.incoming.interruptions.append(interruption)
    hang_up()
    return True


def end_thinking(runtime: Runtime, exchange: Exchange, interruption: Interruption) -> bool:
    """False if it is too late. The server is asked once, and after that we hang up."""
    if not exchange.can_be_answered or not is_thinking(exchange):
        return False
    body, incoming = exchange.body, exchange.incoming
    exchange.hold = max(exchange.hold, Hold.ENDING)
    if incoming.interruptions:
        return stop(exchange, incoming.interruptions.pop())
    # With no closing sentence the server would make a bare cut, which derails a model.
    is_prepared = body.get("reasoning_control") and body.get("reasoning_budget_message") and exchange.reply.id
    if not is_prepared or exchange.route.dialect.api != "chat" or not exchange.route.server.profile.may_end_thinking:
        return stop(exchange, interruption)
    incoming.interruptions.append(interruption)
    runtime.spawn(_ask_the_server(runtime, exchange, interruption))
    return True


def is_thinking(exchange: Exchange) -> bool:
    """Also true of a reply that is not streamed, of which nothing is known."""
    exchange.incoming.catch_up()
    if not (choice := exchange.reply.choices.get(0)) or not choice.deltas:
        return not exchange.request.stream
    content = "".join(delta.content for delta in choice.deltas)
    split = split_thinking(content, exchange.config.thoughts.tags, opened=exchange.prompt_opens_thinking(choice))
    return not choice.calls and not any(content[start:end].strip() for start, end in split.answer)


async def _ask_the_server(runtime: Runtime, exchange: Exchange, interruption: Interruption) -> None:
    route, answer = exchange.route, None
    # A router needs the model.
    body = to_json({"id": exchange.reply.id, "action": "reasoning_end", "model": exchange.request.model})
    with suppress(UnreachableError, TimeoutError, *NETWORK_ERRORS):
        async with asyncio.timeout(_CONTROL_WAIT_S):
            async with aclosing(await route.upstream.send("POST", _CONTROL, route.headers, body)) as response:
                answer = load_object(await response.aread())
    if not (answer and answer.get("success") is True):
        end_thinking(runtime, exchange, interruption)
