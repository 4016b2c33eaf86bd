"""Asks again when a reply was shaky: for a vote on the guessed fact or the whole answer, or once more deeply."""

from collections import deque
from functools import cached_property

from cachetools import LRUCache

from proxy.analysis.risk.second_opinion import add_check
from proxy.analysis.text.fiction import invites_invention
from proxy.assist.actions import AddCalls, Append, ResumeFrom
from proxy.assist.fact_vote import Beginning, FactVote
from proxy.assist.reply_plan import Hold
from proxy.assist.subrequests import Attempt, replace_with
from proxy.assist.voting import Decision, count_votes, is_due, judge_rethink, resampled, shakiness
from proxy.config.schema import Config
from proxy.exchange import Exchange
from proxy.middleware.base import Actions, Middleware, hold_to_correct, is_open
from proxy.records import Turn
from proxy.store.read.turns import recent_risks
from proxy.wire.dialects.editor import Editor

_REMEMBERED_TURNS = 200
_REMEMBERED_MODELS = 50


class VoteOrRethink(Middleware):
    label = "SecondLook"

    @cached_property
    def _scores(self) -> LRUCache[str, deque[float]]:
        return LRUCache(_REMEMBERED_MODELS)

    def enabled(self, config: Config) -> bool:
        return config.adaptive.enabled

    def hold(self, exchange: Exchange) -> Hold:
        if exchange.history.tool_results:
            return Hold.NOTHING
        return hold_to_correct(exchange, Hold.ALL if exchange.config.adaptive.delivery == "replace" else Hold.ENDING)

    async def finish(self, exchange: Exchange) -> Actions:
        turn, adaptive, route = exchange.turn, exchange.config.adaptive, exchange.route
        if not route.editor or not is_open(exchange) or len(turn.rounds) > 1 or exchange.history.tool_results:
            return None
        first = turn.rounds[-1]
        if not first.answer.strip():
            return await self._ask_for_an_answer(exchange, route.editor) if first.reasoning.strip() else None
        await self.runtime.reviewer.wait_for(turn)
        # Half an answer cannot be compared with a whole one.
        if first.finish_reason == "length" or not await self._is_due(exchange):
            return None
        async with self.subrequests.attempt(exchange, "rethink" if adaptive.mode == "rethink" else "vote") as attempt:
            decision, others = await _look_again(exchange, attempt)
            if decision.outcome == "unsure":
                add_check(turn, "split_vote", exchange.config)
            return _settle(exchange, attempt, decision, others)
        return None

    async def _is_due(self, exchange: Exchange) -> bool:
        turn, config = exchange.turn, exchange.config
        if config.adaptive.always:
            return True
        if (score := shakiness(turn.risk, turn.confidence)) is None:
            return False
        if turn.model not in self._scores:
            stored = await self.runtime.readers.run(recent_risks, turn.model, _REMEMBERED_TURNS)
            scores = (each for row in stored if (each := shakiness(*row)) is not None)
            self._scores[turn.model] = deque(scores, _REMEMBERED_TURNS)
        due = is_due(turn, self._scores[turn.model], config)
        self._scores[turn.model].append(score)
        return due and not invites_invention(turn.user_text, exchange.request.system)

    async def _ask_for_an_answer(self, exchange: Exchange, editor: Editor) -> Actions:
        body = exchange.route.without_thinking(exchange.body)
        if exchange.route.server.profile.thinking_switch != "obeyed" and exchange.request.max_tokens:
            body = editor.with_limit(body, 2 * exchange.request.max_tokens)  # it may think whatever we ask
        async with self.subrequests.attempt(exchange, "rethink") as attempt:
            again = await attempt.ask(body)
            if again.turn.answer.strip() and not again.turn.rounds[-1].tool_calls:
                decision = Decision("answered", "the thinking left no answer, so it was asked again", again.turn)
            elif (decision := judge_rethink(exchange.turn, again.turn, exchange.config)).outcome != "tool":
                decision = Decision("kept", "it gave no answer the second time either")
            return _settle(exchange, attempt, decision, [again])
        return None


async def _look_again(exchange: Exchange, attempt: Attempt) -> tuple[Decision, list[Exchange]]:
    turn, adaptive, route = exchange.turn, exchange.config.adaptive, exchange.route
    if adaptive.mode == "rethink":
        second = await attempt.ask(resampled(exchange.body, "rethink", adaptive, route))
        return judge_rethink(turn, second.turn, exchange.config), [second]
    if fact := _fact_to_vote_on(exchange):
        tries: list[Turn] = []
        while (found := fact.count(tries, adaptive.votes)) is None:
            request = fact.request(exchange.body, adaptive, route)
            tries.append((await attempt.ask(request, lead=fact.before.lead)).turn)
        if isinstance(found, Decision):
            return found, []
        begun = Beginning.of(found)
        finished = await attempt.ask(begun.request(exchange.body, route), lead=begun.lead)
        return fact.judge(finished.turn), [finished]
    others: list[Exchange] = []
    while (decision := count_votes(turn, [other.turn for other in others], adaptive.votes)) is None:
        others.append(await attempt.ask(resampled(exchange.body, "vote", adaptive, route)))
    return decision, others


def _fact_to_vote_on(exchange: Exchange) -> FactVote | None:
    route = exchange.route
    can_go_on = route.dialect.api == "chat" and route.server.profile.continues_after_thinking
    # A winner that takes the reply's place is sent as it came, so it has to come whole.
    if exchange.config.adaptive.mode != "fact" or not can_go_on or exchange.hold is Hold.ALL:
        return None
    # Thinking that came inline would not reach the template as thinking.
    is_inline = exchange.plan.first.reasoning and not any(d.reasoning for d in exchange.reply.choices[0].deltas)
    return None if is_inline else FactVote.of(exchange.turn)


def _settle(exchange: Exchange, attempt: Attempt, decision: Decision, others: list[Exchange]) -> Actions:
    attempt.conclude(*decision)
    adaptive = exchange.config.adaptive
    winner = next((other for other in others if other.turn is decision.winner), None)
    if winner is None or not adaptive.speak_corrections:
        return None
    if decision.outcome == "tool":
        attempt.adopt(winner, stays_a_child=True)
    if exchange.hold is Hold.ALL:
        return [replace_with(winner)]
    last = winner.turn.rounds[-1]
    if decision.outcome == "tool":
        lines = [Append(adaptive.check_line)] if exchange.plan.first.answer.strip() else []
    else:
        lines = [Append(adaptive.correction_line)] if decision.outcome == "corrected" else []
        lines.append(Append(last.answer.strip(), by_model=True, supersedes=True))
    return [*lines, AddCalls(last.tool_calls), ResumeFrom(last, standing=winner.turn)]
