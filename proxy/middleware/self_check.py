"""Has the model read its answer as a stranger would, and write it again if it finds a fault."""

from proxy.assist.prompts import cold_reading, problem_in, request_to_rewrite
from proxy.assist.voting import is_whole_answer
from proxy.exchange import Exchange
from proxy.middleware.base import Middleware


class SelfCheck(Middleware):
    async def finish(self, exchange: Exchange) -> None:
        editor, delivery = exchange.editor, exchange.delivery
        if not exchange.config.adaptive.self_check or not editor or not exchange.is_open(("chat", "agent")):
            return
        last = delivery.standing.rounds[-1]
        if not last.answer.strip() or not is_whole_answer(delivery.standing):
            return
        async with self.looks.attempt(exchange, "self_check") as attempt:
            reading = await attempt.ask(editor.alone(exchange.body, cold_reading(exchange.turn.user_text, last.answer)))
            problem = problem_in(reading.turn.answer)
            if problem is None:
                attempt.conclude("kept", "it reread its answer, and gave no clear verdict")
            elif not problem:
                attempt.conclude("held", "it reread its answer, and found no fault")
            else:
                again = await attempt.ask(editor.continued(exchange.body, last.answer, request_to_rewrite(problem)))
                if not is_whole_answer(again.turn) or again.turn.answer.split() == last.answer.split():
                    attempt.conclude("kept", f"it found a fault, and gave no new answer: {problem.rstrip('.')}")
                    return
                attempt.conclude("corrected", f"it found a fault, and wrote again: {problem.rstrip('.')}", again.turn)
                if exchange.hold == "all" and again.tap:
                    delivery.replace_with(again.turn, again.tap)
