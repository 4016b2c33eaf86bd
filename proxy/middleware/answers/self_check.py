"""Has the model read its answer as a stranger would, and write it again if it finds a fault."""

from proxy.assist.prompts import cold_reading, problem_in, request_to_rewrite
from proxy.assist.reply_plan import Hold
from proxy.assist.subrequests import replace_with
from proxy.assist.voting import CONFIRMED, is_whole_answer
from proxy.config.schema import Config
from proxy.exchange import Exchange
from proxy.middleware.base import Actions, Middleware, hold_to_correct, is_open


class SelfCheck(Middleware):
    def enabled(self, config: Config) -> bool:
        return config.adaptive.self_check

    def hold(self, exchange: Exchange) -> Hold:
        return hold_to_correct(exchange, Hold.ALL, ("chat", "agent"))

    async def finish(self, exchange: Exchange) -> Actions:
        editor, standing = exchange.route.editor, exchange.plan.standing
        last = standing.rounds[-1]
        if not editor or not is_open(exchange, ("chat", "agent")) or not last.answer.strip():
            return None
        if not is_whole_answer(standing):
            return None
        # The user asked for it on every turn, so it is no optional extra.
        async with self.subrequests.attempt(exchange, "self_check", yields=False) as attempt:
            reading = await attempt.ask(editor.alone(exchange.body, cold_reading(exchange.turn.user_text, last.answer)))
            problem = problem_in(reading.turn.answer)
            if problem is None:
                attempt.conclude("kept", "it reread its answer, and gave no clear verdict")
            elif not problem:
                attempt.conclude(CONFIRMED, "it reread its answer, and found no fault")
            else:
                again = await attempt.ask(editor.continued(exchange.body, last.answer, request_to_rewrite(problem)))
                if not is_whole_answer(again.turn) or again.turn.answer.split() == last.answer.split():
                    attempt.conclude("kept", f"it found a fault, and gave no new answer: {problem.rstrip('.')}")
                    return None
                attempt.conclude("corrected", f"it found a fault, and wrote again: {problem.rstrip('.')}", again.turn)
                if exchange.hold is Hold.ALL:
                    return [replace_with(again)]
        return None
