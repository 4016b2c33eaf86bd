"""Marks a turn that has no reasoning as tainted, and may withhold it until a person has decided."""

import asyncio
from dataclasses import replace
from datetime import UTC, datetime
from typing import Literal

from proxy.analysis.missing_reasoning import has_trace, lacks_trace, taint, why_no_trace
from proxy.assist.approvals import REJECT, Approval
from proxy.assist.prompts import ELICIT
from proxy.assist.reply_plan import UNCHECKED, Delivery, Refusal
from proxy.assist.subrequests import Attempt
from proxy.exchange import Exchange
from proxy.middleware.base import Middleware
from proxy.records import Json, Outcome, ToolCall, Turn
from proxy.store.write.turns import save_turn

# SDKs send a request again after a 408 or a 5xx, and it would only be held again.
_FORBIDDEN = 403


class Receipts(Middleware):
    async def prepare(self, exchange: Exchange) -> None:
        turn = exchange.turn
        if exchange.config.receipts.mode != "hold" or exchange.is_look or turn.kind not in ("chat", "agent"):
            return
        if not has_trace(turn) and not any(assist.outcome == "approved" for assist in turn.assists):
            exchange.hold, exchange.refusal = "all" if exchange.hold == "all" else "untraced", UNCHECKED

    async def finish(self, exchange: Exchange) -> None:
        turn, reply = exchange.turn, exchange.reply
        if exchange.config.receipts.mode == "off" or exchange.refusal not in (None, UNCHECKED):
            return
        if not lacks_trace(turn):
            exchange.refusal = None
        elif exchange.refusal is None or reply.shortened:  # the client has it already
            exchange.refusal = None
            if turn.status != "awaiting_tools":
                taint(turn)
        elif reply.error or not reply.finished:
            taint(turn)
            _refuse(exchange, "receipt_missing", f"it had no reasoning, and broke off ({reply.error or turn.status})")
        else:
            await self._hold(exchange)

    async def _hold(self, exchange: Exchange) -> None:
        turn, wait_s = exchange.turn, exchange.config.receipts.wait_s
        taint(turn)
        turn.receipt = "pending"
        await self._store(exchange, turn)
        attempt, second = await self._replacement(exchange)
        options = [_option(turn, "First reply", exchange.delivery.text, exchange.delivery.all_calls)]
        if second:
            options.append(_option(second.turn, "Replacement", second.delivery.text, second.delivery.all_calls))
        reason = why_no_trace(turn) + ("" if second else f" There is no replacement: {attempt.assist.summary}.")
        approval = Approval("receipt", turn.id, turn.agent, turn.user_text, reason, options, wait_s)
        choice = await self.runtime.approvals.ask(approval, lambda: exchange.hung_up or self.runtime.stopping)
        if choice is None:
            outcome, why = self._why_undecided(exchange)
            turn.receipt = "tainted"
            attempt.conclude(outcome, why)
            _refuse(exchange, f"receipt_{outcome}", f"it had no reasoning, and {why}")
            return
        _rule(turn, "approved" if choice == turn.id else "rejected")
        if second:
            _rule(second.turn, "approved" if choice == second.turn.id else "rejected")
            await self._store(exchange, second.turn)
        if choice == REJECT:
            attempt.conclude("rejected", f"a person rejected {'both replies' if second else 'the reply'}")
            _refuse(exchange, "receipt_rejected", "it had no reasoning, and a person rejected it")
            return
        if second and choice == second.turn.id:
            attempt.conclude("approved", "a person approved the replacement", second.turn)
            _deliver_instead(exchange, attempt, second)
        else:
            attempt.conclude("approved", "a person approved the first reply")
        exchange.refusal = None

    async def _replacement(self, exchange: Exchange) -> tuple[Attempt, Exchange | None]:
        editor, second = exchange.editor, None
        async with self.looks.attempt(exchange, "replacement") as attempt:
            if not editor:
                attempt.conclude("failed", "this API is only recorded")
                return attempt, None
            body = exchange.reseeded()
            # A model that can think was not asked the first time.
            if exchange.config.receipts.elicit and (asked := editor.questions(body)) and ELICIT not in asked[-1]:
                body = editor.with_notes(body, [*[""] * (len(asked) - 1), ELICIT])
            second = await attempt.ask(body)
        return attempt, second

    def _why_undecided(self, exchange: Exchange) -> tuple[Outcome, str]:
        if exchange.hung_up or self.runtime.stopping:
            return "cancelled", f"{'the client hung up' if exchange.hung_up else 'thinktap stopped'} before a decision"
        return "timed_out", f"nobody decided within receipts.wait_s ({exchange.config.receipts.wait_s:g} s)"

    async def _store(self, exchange: Exchange, turn: Turn) -> None:
        """So that an audit sees it meanwhile. The turn has not ended, so nobody is told."""
        if exchange.record:
            now = replace(turn)
            await asyncio.wait(
                [asyncio.wrap_future(self.runtime.writer.submit(lambda db: save_turn(db, now)))], timeout=1
            )


def _option(turn: Turn, title: str, answer: str, calls: list[ToolCall]) -> Json:
    shown = [{"name": call.name, "arguments": call.arguments} for call in calls]
    return {"id": turn.id, "title": title, "reasoning": turn.rounds[-1].reasoning, "answer": answer, "calls": shown}


def _rule(turn: Turn, receipt: Literal["approved", "rejected"]) -> None:
    turn.receipt, turn.decided_at = receipt, datetime.now(UTC)


def _refuse(exchange: Exchange, kind: str, why: str) -> None:
    turn = exchange.turn
    exchange.refusal = Refusal(_FORBIDDEN, kind, f"the reply was withheld: {why}")
    exchange.delivery = Delivery(turn, exchange.delivery.first, withheld=True)
    if turn.status == "awaiting_tools":
        turn.status = "interrupted"


def _deliver_instead(exchange: Exchange, attempt: Attempt, second: Exchange) -> None:
    turn = exchange.turn
    if turn.status == "awaiting_tools" or second.turn.rounds[-1].tool_calls:
        turn.status = "complete"
        attempt.adopt(second)
    assert second.tap
    delivery, rescued = exchange.delivery, second.delivery
    delivery.replace_with(second.turn, second.tap)
    delivery.retracted, delivery.cuts, delivery.calls = rescued.retracted, rescued.cuts, rescued.calls
