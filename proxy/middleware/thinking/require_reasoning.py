"""Marks a turn that has no reasoning as tainted, and may withhold it until a person has decided."""

from datetime import UTC, datetime
from typing import Literal

from proxy.analysis.thinking.missing_reasoning import has_trace, lacks_trace, shows_reasoning, taint, why_no_trace
from proxy.assist.actions import Refuse, Withhold
from proxy.assist.approvals import REJECT, Approval
from proxy.assist.prompts import ELICIT
from proxy.assist.reply_plan import Hold, Refusal
from proxy.assist.subrequests import Attempt, replace_with
from proxy.config.schema import Config
from proxy.exchange import Exchange, Watcher
from proxy.middleware.base import Actions, Middleware
from proxy.records import Decision, Json, Outcome, Turn

# SDKs send a request again after a 408 or a 5xx, and it would only be held again.
_FORBIDDEN = 403
_UNCHECKED = Refusal(500, "receipt_unchecked", "the reply was withheld, because its trace could not be checked")


class RequireReasoning(Middleware):
    label = "Receipts"

    def enabled(self, config: Config) -> bool:
        return config.receipts.mode != "off"

    def fails_closed(self, config: Config) -> Refusal | None:
        return _UNCHECKED if config.receipts.mode == "hold" else None

    async def prepare(self, exchange: Exchange) -> Actions:
        """The refusal comes first, so that any failure on the way withholds the reply."""
        return [Refuse(_UNCHECKED)] if _must_wait(exchange) else None

    def hold(self, exchange: Exchange) -> Hold:
        return Hold.ENDING if _must_wait(exchange) else Hold.NOTHING

    def watch(self, exchange: Exchange) -> Watcher | None:
        """A reply flows from the moment that it shows reasoning."""
        has_shown = False

        def holds(event: Json) -> bool:
            nonlocal has_shown
            has_shown = has_shown or shows_reasoning(exchange.reply.choices[0].deltas, exchange.config.thoughts.tags)
            return not has_shown

        return holds if _must_wait(exchange) else None

    async def finish(self, exchange: Exchange) -> Actions:
        turn, reply, refusal = exchange.turn, exchange.reply, exchange.plan.refusal
        if refusal not in (None, _UNCHECKED):
            return None
        if not lacks_trace(turn):
            return [Refuse(None)]
        if refusal is None or reply.shortened:  # the client has it already
            if turn.status != "awaiting_tools":
                taint(turn)
            return [Refuse(None)]
        await self.runtime.reviewer.wait_for(turn)
        taint(turn)
        if reply.error or not reply.finished:
            return _withhold("receipt_missing", f"it had no reasoning, and broke off ({reply.error or turn.status})")
        return await self._ask_a_person(exchange)

    async def _ask_a_person(self, exchange: Exchange) -> Actions:
        turn, wait_s = exchange.turn, exchange.config.receipts.wait_s
        turn.receipt = "pending"
        # So that an audit sees it meanwhile.
        await self.runtime.save(exchange, turn)
        attempt, second = await self._replacement(exchange)
        options = [_option(exchange, "First reply"), *([_option(second, "Replacement")] if second else [])]
        reason = why_no_trace(turn) + ("" if second else f" There is no replacement: {attempt.assist.summary}.")
        approval = Approval("receipt", turn.id, turn.agent, turn.user_text, reason, options, wait_s)
        runtime, client = self.runtime, exchange.client
        decision, choice, _ = await runtime.approvals.ask(approval, lambda: runtime.stopping, lambda: client.hung_up)
        if choice is None:
            outcome, why = _why_undecided(decision, wait_s)
            turn.receipt = "tainted"
            attempt.conclude(outcome, why)
            return _withhold(f"receipt_{outcome}", f"it had no reasoning, and {why}")
        _rule(turn, "approved" if choice == turn.id else "rejected")
        if second:
            _rule(second.turn, "approved" if choice == second.turn.id else "rejected")
            await self.runtime.save(exchange, second.turn)
        if choice == REJECT:
            attempt.conclude("rejected", f"a person rejected {'both replies' if second else 'the reply'}")
            return _withhold("receipt_rejected", "it had no reasoning, and a person rejected it")
        if not second or choice == turn.id:
            attempt.conclude("approved", "a person approved the first reply")
            return [Refuse(None)]
        attempt.conclude("approved", "a person approved the replacement", second.turn)
        if turn.status == "awaiting_tools" or second.turn.rounds[-1].tool_calls:
            attempt.adopt(second, stays_a_child=True)
        return [replace_with(second), Refuse(None)]

    async def _replacement(self, exchange: Exchange) -> tuple[Attempt, Exchange | None]:
        editor, second = exchange.route.editor, None
        async with self.subrequests.attempt(exchange, "replacement", yields=False) as attempt:
            if not editor:
                attempt.conclude("failed", "this API is only recorded")
                return attempt, None
            body = exchange.route.reseeded(exchange.body)
            # A model that can think was not asked the first time.
            if exchange.config.receipts.elicit and (asked := editor.questions(body)) and ELICIT not in asked[-1]:
                body = editor.with_notes(body, [*[""] * (len(asked) - 1), ELICIT])
            second = await attempt.ask(body)
        return attempt, second


def _why_undecided(decision: Decision, wait_s: float) -> tuple[Outcome, str]:
    if decision == "timed_out":
        return "timed_out", f"nobody decided within receipts.wait_s ({wait_s:g} s)"
    return "cancelled", f"{'the client hung up' if decision == 'hung_up' else 'thinktap stopped'} before a decision"


def _must_wait(exchange: Exchange) -> bool:
    turn = exchange.turn
    if exchange.config.receipts.mode != "hold" or turn.kind not in ("chat", "agent"):
        return False
    return not has_trace(turn) and not any(assist.outcome == "approved" for assist in turn.assists)


def _option(exchange: Exchange, title: str) -> Json:
    turn, plan = exchange.turn, exchange.plan
    shown = [{"name": call.name, "arguments": call.arguments} for call in plan.all_calls]
    return {"id": turn.id, "title": title, "reasoning": turn.rounds[-1].reasoning, "answer": plan.text, "calls": shown}


def _rule(turn: Turn, receipt: Literal["approved", "rejected"]) -> None:
    turn.receipt, turn.decided_at = receipt, datetime.now(UTC)


def _withhold(kind: str, why: str) -> Actions:
    return [Withhold(Refusal(_FORBIDDEN, kind, f"the reply was withheld: {why}"))]
