"""Answers the calls that are thinktap's, and asks the model on until it answers or calls the client's tools."""

from dataclasses import replace

from proxy.assist.actions import Action, AddCalls, Append, KeepSteps, Refuse, ResumeFrom, Retract, after
from proxy.assist.continuation import Continuation
from proxy.assist.reply_plan import Hold, Refusal
from proxy.assist.subrequests import Attempt
from proxy.config.schema import Config
from proxy.exchange import Exchange, Watcher
from proxy.middleware.base import Actions, Middleware
from proxy.records import Status, ToolCall, new_id
from proxy.tools.calling import answer_call
from proxy.tools.offer import Offer, changes_tools
from proxy.wire.call_watch import CallWatch
from proxy.wire.dialects.base import Message
from proxy.wire.dialects.editor import Editor, Step
from proxy.wire.loose_json import load_object

_MOST_CALLS_A_ROUND = 16
# An SDK would send a request again after a 5xx, and the tools would run twice.
_FAILED_DEPENDENCY = 424
_GAVE_UP = "(The model was still calling tools when it reached the limit of rounds.)"


class RunTools(Middleware):
    def enabled(self, config: Config) -> bool:
        return changes_tools(config)

    def hold(self, exchange: Exchange) -> Hold:
        offer = exchange.offer
        return Hold.ENDING if offer and offer.may_call and offer.answers_calls else Hold.NOTHING

    def watch(self, exchange: Exchange) -> Watcher | None:
        editor = exchange.route.editor
        return CallWatch(editor) if editor and self.hold(exchange) else None

    async def finish(self, exchange: Exchange) -> Actions:
        turn, offer, editor = exchange.turn, exchange.offer, exchange.route.editor
        if not editor or not offer or not offer.may_call or exchange.reply.shortened:
            return None
        if not any(map(offer.is_ours, exchange.plan.all_calls)):
            return None
        if turn.status != "awaiting_tools":
            # Half a call to a tool that the client does not know is of no use to it.
            return [Retract()] if turn.rounds[-1].finish_reason == "length" else None
        actions: list[Action] = [Retract(), ResumeFrom(turn.rounds[-1], standing=turn)]
        calls: list[ToolCall] = []
        # The rounds after a tool are the reply itself, which neither gives way nor has a limit.
        async with self.subrequests.attempt(exchange, "tools", yields=False, timed=False) as attempt:
            calls = await self._loop(exchange, editor, offer, attempt, actions)
            names = dict.fromkeys(call.name for round_ in turn.rounds for call in round_.tool_calls if call.proxied)
            attempt.conclude("tool" if calls else "answered", f"thinktap answered {', '.join(names)[:300]}")
        if attempt.assist.outcome in ("failed", "cancelled"):
            left: Status = "interrupted" if self.runtime.stopping else "cancelled"
            turn.status = "error" if attempt.assist.outcome == "failed" else left
            why = f"the tools were called, but then {attempt.assist.summary}"
            actions.append(Refuse(Refusal(_FAILED_DEPENDENCY, "tool_round_failed", why)))
        return [*actions, AddCalls(calls), KeepSteps(bool(calls) or exchange.config.tools.replay)]

    async def _loop(
        self, exchange: Exchange, editor: Editor, offer: Offer, attempt: Attempt, actions: list[Action]
    ) -> list[ToolCall]:
        """Adds to `actions` round by round, and gives the calls that are left for the client."""
        turn, most, calls = exchange.turn, exchange.config.tools.max_rounds, exchange.plan.all_calls
        while ours := [call for call in calls if offer.is_ours(call)]:
            plan = after(exchange.plan, actions)
            used = sum(any(call.proxied for call in round_.tool_calls) for round_ in turn.rounds)
            _tell_apart(calls, ours, exchange)
            calls = [call for call in calls if not offer.is_ours(call)]
            answered = await self._answer(exchange, ours, is_spent=used >= most)
            # A round that the client hears of brings its own text back.
            said = "" if calls else plan.own_text
            thought = turn.rounds[-1].reasoning if exchange.route.server.profile.reads_earlier_thinking else ""
            _take_step(exchange, editor, Step(said, answered, thought))
            if calls:
                break
            if used > most:
                actions.append(Append(_GAVE_UP, supersedes=True))
                break
            continuation = Continuation(exchange, plan)
            body = editor.in_words(exchange.body) if used + 1 >= most else exchange.body
            child = await attempt.ask(body, continuation.send)
            last = attempt.adopt(child)
            actions += (Append(continuation.paragraph(child), by_model=True, supersedes=True), ResumeFrom(last))
            calls = [] if last.finish_reason == "length" else last.tool_calls
        return calls

    async def _answer(self, exchange: Exchange, calls: list[ToolCall], is_spent: bool) -> list[ToolCall]:
        answered = []
        for call in calls:
            call.proxied, call.progress = True, "not_run"
        for number, call in enumerate(calls):
            refusal = "it was not run, because the limit of rounds is reached; answer in words" if is_spent else None
            if number >= _MOST_CALLS_A_ROUND:
                refusal = f"it was not run, because a round may make {_MOST_CALLS_A_ROUND} calls at most"
            result = await answer_call(self.runtime, exchange, call, refusal)
            if call.progress != "not_run" or call.decision:
                await self.runtime.save(exchange, exchange.turn)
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
    exchange.body = editor.with_step(editor.unforced(exchange.body), step)
    results = (Message("tool", call.result or "", call_id=call.id) for call in step.calls)
    messages = [*exchange.request.messages, Message("assistant", step.text, step.calls), *results]
    exchange.request = replace(exchange.request, messages=messages)
