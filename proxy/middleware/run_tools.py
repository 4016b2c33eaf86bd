"""Answers the calls that are thinktap's, and asks the model on until it answers or calls the client's tools."""

import time
from dataclasses import replace

from proxy.assist.continuation import Onward
from proxy.assist.reply_plan import Refusal
from proxy.assist.subrequests import Attempt
from proxy.exchange import Exchange
from proxy.middleware.base import Middleware
from proxy.records import ToolCall, new_id
from proxy.tools.calling import answer_call
from proxy.tools.offer import Offer
from proxy.wire.dialects.base import Message
from proxy.wire.dialects.editor import Editor, Step
from proxy.wire.loose_json import load_object

_MOST_CALLS_A_ROUND = 16
# An SDK would send a request again after a 5xx, and the tools would run twice.
_FAILED_DEPENDENCY = 424
_GAVE_UP = "(The model was still calling tools when it reached the limit of rounds.)"


class RunTools(Middleware):
    async def finish(self, exchange: Exchange) -> None:
        turn, delivery, offer = exchange.turn, exchange.delivery, exchange.offer
        if not exchange.editor or not offer or exchange.is_look or exchange.hold == "closing":
            return
        if not exchange.has_own_calls:
            # Half a call to a tool that the client does not know is of no use to it.
            is_cut_off = turn.rounds[-1].finish_reason == "length" and not exchange.reply.shortened
            if is_cut_off and any(map(offer.is_ours, delivery.all_calls)):
                delivery.take_calls()
            return
        if not delivery.replacement:
            delivery.closing_tag = exchange.unclosed_tag()
        async with self.looks.attempt(exchange, "tools") as attempt:
            await self._loop(exchange, exchange.editor, offer, attempt)
            names = dict.fromkeys(call.name for round_ in turn.rounds for call in round_.tool_calls if call.proxied)
            attempt.conclude("tool" if delivery.calls else "answered", f"thinktap answered {', '.join(names)[:300]}")
        exchange.looking_since = time.monotonic()  # the tools' time is not taken from a later look's
        delivery.standing, delivery.has_steps = turn, bool(delivery.calls) or exchange.config.tools.replay
        if attempt.assist.outcome in ("failed", "cancelled"):
            turn.status = "error" if attempt.assist.outcome == "failed" else "cancelled"
            why = f"the tools were called, but then {attempt.assist.summary}"
            exchange.refusal = Refusal(_FAILED_DEPENDENCY, "tool_round_failed", why)
        elif not delivery.calls:
            turn.status = "complete"
            if not delivery.has_steps:
                delivery.own = slice(0, len(delivery.parts))

    async def _loop(self, exchange: Exchange, editor: Editor, offer: Offer, attempt: Attempt) -> None:
        turn, delivery, most = exchange.turn, exchange.delivery, exchange.config.tools.max_rounds
        calls = delivery.take_calls()
        while ours := [call for call in calls if offer.is_ours(call)]:
            used = sum(any(call.proxied for call in round_.tool_calls) for round_ in turn.rounds)
            _tell_apart(calls, ours, exchange)
            calls = [call for call in calls if not offer.is_ours(call)]
            answered = await self._answer(exchange, ours, is_spent=used >= most)
            # A round that the client hears of brings its own text back.
            said = "" if calls else delivery.own_text
            thought = turn.rounds[-1].reasoning if exchange.server.profile.reads_earlier_thinking else ""
            _take_step(exchange, editor, Step(said, answered, thought))
            if calls:
                break
            if used > most:
                delivery.paragraphs.append(_GAVE_UP)
                delivery.own = slice(len(delivery.parts), len(delivery.parts))
                break
            onward = Onward(exchange)
            look = await attempt.ask(editor.in_words(exchange.body) if used + 1 >= most else exchange.body, onward.send)
            attempt.adopt(look)
            delivery.paragraphs.append(onward.paragraph(look))
            delivery.own = slice(len(delivery.paragraphs), len(delivery.paragraphs) + 1)
            calls = [] if turn.rounds[-1].finish_reason == "length" else turn.rounds[-1].tool_calls
        delivery.calls = calls

    async def _answer(self, exchange: Exchange, calls: list[ToolCall], is_spent: bool) -> list[ToolCall]:
        answered = []
        for number, call in enumerate(calls):
            refusal = "it was not run, because the limit of rounds is reached; answer in words" if is_spent else None
            if number >= _MOST_CALLS_A_ROUND:
                refusal = f"it was not run, because a round may make {_MOST_CALLS_A_ROUND} calls at most"
            result = await answer_call(self.runtime, exchange, call, refusal)
            # A server refuses a history in which arguments are not a JSON object.
            arguments = call.arguments if load_object(call.arguments.encode()) else "{}"
            answered.append(replace(call, arguments=arguments, result=result))
        return answered


def _tell_apart(calls: list[ToolCall], ours: list[ToolCall], exchange: Exchange) -> None:
    """Servers leave ids out and repeat them, and a result finds its call by the id."""
    earlier = [call for round_ in exchange.turn.rounds for call in round_.tool_calls]
    for call in calls:
        is_taken = call in ours and any(other is not call and other.id == call.id for other in earlier)
        if is_taken or not call.id:
            call.id = f"call_{new_id()}"


def _take_step(exchange: Exchange, editor: Editor, step: Step) -> None:
    """The results join the request too, since review looks there for a fact's source."""
    exchange.edit(editor.with_step(editor.unforced(exchange.body), step))
    results = (Message("tool", call.result or "", call_id=call.id) for call in step.calls)
    messages = [*exchange.request.messages, Message("assistant", step.text, step.calls), *results]
    exchange.request = replace(exchange.request, messages=messages)
