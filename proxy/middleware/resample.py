"""Asks again when a reply was shaky: several times for a vote, or once more deeply."""

from collections import OrderedDict, deque

from proxy.analysis.text.fiction import invites_invention
from proxy.assist.subrequests import Attempt, Looks
from proxy.assist.voting import Decision, count_votes, deserves_a_look, judge_rethink, steadiness
from proxy.exchange import Exchange
from proxy.middleware.base import Middleware
from proxy.records import Json
from proxy.runtime import Runtime
from proxy.store.read.turns import recent_confidences
from proxy.wire.dialects.editor import Editor

_REMEMBERED_TURNS = 200
_REMEMBERED_MODELS = 50
Scores = tuple[float | None, float | None]


class SecondLook(Middleware):
    def __init__(self, runtime: Runtime, looks: Looks) -> None:
        super().__init__(runtime, looks)
        self._scores: OrderedDict[str, deque[Scores]] = OrderedDict()

    async def finish(self, exchange: Exchange) -> None:
        turn, adaptive, editor = exchange.turn, exchange.config.adaptive, exchange.editor
        if not adaptive.enabled or not editor or not exchange.is_open() or exchange.follows_a_tool:
            return
        first = turn.rounds[-1]
        if not first.answer.strip():
            if first.reasoning.strip():
                await self._ask_for_an_answer(exchange, editor)
            return
        # Half an answer cannot be compared with a whole one.
        if first.finish_reason == "length" or not await self._is_due(exchange):
            return
        async with self.looks.attempt(exchange, adaptive.mode) as attempt:
            looks: list[Exchange] = []
            decision = None
            while decision is None:
                looks.append(await attempt.ask(_resampled(exchange, editor)))
                if adaptive.mode == "vote":
                    decision = count_votes(turn, [look.turn for look in looks], adaptive.votes)
                else:
                    decision = judge_rethink(turn, looks[0].turn, exchange.config)
            _settle(exchange, attempt, decision, looks)

    async def _is_due(self, exchange: Exchange) -> bool:
        turn, config = exchange.turn, exchange.config
        if config.adaptive.always:
            return True
        if (score := steadiness(turn.confidence, turn.fact_confidence, config)) is None:
            return False
        if turn.model not in self._scores:
            stored = await self.runtime.readers.run(recent_confidences, turn.model, _REMEMBERED_TURNS)
            self._scores[turn.model] = deque(stored, _REMEMBERED_TURNS)
            if len(self._scores) > _REMEMBERED_MODELS:
                self._scores.popitem(last=False)
        known = self._scores[turn.model]
        earlier = [each for scores in known if (each := steadiness(*scores, config)) is not None]
        known.append((turn.confidence, turn.fact_confidence))
        is_invention = invites_invention(turn.user_text, exchange.request.system)
        return not is_invention and deserves_a_look(score, earlier, config.adaptive.max_share)

    async def _ask_for_an_answer(self, exchange: Exchange, editor: Editor) -> None:
        body = exchange.without_thinking()
        if exchange.server.profile.thinking_switch != "obeyed" and exchange.request.max_tokens:
            body = editor.with_limit(body, 2 * exchange.request.max_tokens)  # it may think whatever we ask
        async with self.looks.attempt(exchange, "rethink") as attempt:
            look = await attempt.ask(body)
            if look.turn.answer.strip() and not look.turn.rounds[-1].tool_calls:
                decision = Decision("answered", "the thinking left no answer, so it was asked again", look.turn)
            elif (decision := judge_rethink(exchange.turn, look.turn, exchange.config)).outcome != "tool":
                decision = Decision("kept", "it gave no answer the second time either")
            _settle(exchange, attempt, decision, [look])


def _resampled(exchange: Exchange, editor: Editor) -> Json:
    adaptive, body = exchange.config.adaptive, exchange.reseeded()
    if adaptive.mode == "rethink":
        return editor.with_budget(body, adaptive.deep_budget) if exchange.server.profile.takes_thinking_budget else body
    given = body.get("temperature")
    warmth = max(given, adaptive.vote_temperature) if isinstance(given, int | float) else adaptive.vote_temperature
    greedy = {"top_k": 40} if body.get("top_k") == 1 else {}
    return body | {"temperature": warmth} | greedy


def _settle(exchange: Exchange, attempt: Attempt, decision: Decision, looks: list[Exchange]) -> None:
    attempt.conclude(*decision)
    adaptive, delivery = exchange.config.adaptive, exchange.delivery
    winner = next((look for look in looks if look.turn is decision.winner), None)
    if winner is None or winner.tap is None or not adaptive.speak_corrections:
        return
    if decision.outcome == "tool":
        attempt.adopt(winner)
    if exchange.hold == "all":
        delivery.replace_with(winner.turn, winner.tap)
        return
    round_ = winner.turn.rounds[-1]
    delivery.standing, delivery.resumes_from = winner.turn, round_.upstream_id
    delivery.closing_tag = exchange.unclosed_tag()
    if decision.outcome == "tool":
        delivery.paragraphs = [adaptive.check_line] if delivery.first.answer.strip() else []
        delivery.calls = round_.tool_calls
    else:
        delivery.paragraphs = [*([adaptive.correction_line] * (decision.outcome == "corrected")), round_.answer.strip()]
        delivery.own = slice(len(delivery.paragraphs), len(delivery.paragraphs) + 1)
