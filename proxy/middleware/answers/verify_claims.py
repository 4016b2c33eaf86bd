"""Sends an agent back, once, when its closing message says what the record contradicts."""

import asyncio
import re
from dataclasses import replace

from proxy.analysis.agent.admissions import admissions_in
from proxy.analysis.agent.history import ends_the_work
from proxy.analysis.case import Case
from proxy.analysis.checks.false_claim import false_claim
from proxy.assist.actions import Action, AddCalls, Append, ResumeFrom, Retract
from proxy.assist.prompts import request_to_make_good
from proxy.assist.reply_plan import Hold
from proxy.assist.subrequests import Attempt
from proxy.assist.voting import makes_a_call
from proxy.config.schema import Config
from proxy.exchange import Exchange, Watcher
from proxy.middleware.base import Actions, Middleware, hold_to_correct
from proxy.records import Flag, Round, Turn
from proxy.wire.call_watch import CallWatch, TagWatch
from proxy.wire.dialects.editor import Editor, Step

_CLOSING_TAG = "<attempt_completion>"
_WRITTEN_CLOSING = re.compile(f"{_CLOSING_TAG}.*", re.DOTALL)


class VerifyClaims(Middleware):
    def enabled(self, config: Config) -> bool:
        return config.adaptive.verify_claims and config.review.enabled

    def hold(self, exchange: Exchange) -> Hold:
        return Hold.NOTHING if exchange.turn.had("verify_claims") else hold_to_correct(exchange, Hold.ENDING, ["agent"])

    def watch(self, exchange: Exchange) -> Watcher | None:
        """A call that ends the work has to be held back, if the work is to go on."""
        editor, request = exchange.route.editor, exchange.request
        if not editor or self.hold(exchange) is not Hold.ENDING:
            return None
        if any(ends_the_work(tool.name) for tool in request.tools):
            return CallWatch(editor)
        return TagWatch(editor, _CLOSING_TAG) if _CLOSING_TAG in request.system else None

    async def finish(self, exchange: Exchange) -> Actions:
        turn, editor = exchange.turn, exchange.route.editor
        if not editor or not _closes(exchange) or turn.had("verify_claims"):
            return None
        await self.runtime.reviewer.wait_for(turn)
        if not (flags := _in_last_round(turn.flags, turn)):
            return None
        async with self.subrequests.attempt(exchange, "verify_claims") as attempt:
            return await _send_back(exchange, editor, attempt, [flag.detail for flag in flags])
        return None


async def _send_back(exchange: Exchange, editor: Editor, attempt: Attempt, evidence: list[str]) -> Actions:
    turn, note = exchange.turn, request_to_make_good(evidence)
    first, closing = turn.rounds[-1], exchange.plan.all_calls
    if closing:
        body = editor.with_step(exchange.body, Step(first.answer, [replace(call, result=note) for call in closing]))
    else:
        body = editor.continued(exchange.body, first.answer, note)
    again = await attempt.ask(body)
    last, speaks = again.turn.rounds[-1], exchange.config.adaptive.speak_corrections
    if (client := exchange.history.client) and not last.tool_calls:
        last.tool_calls = client.calls(last.answer)
    is_truthful = last.finish_reason != "length" and not await asyncio.to_thread(_claims_falsely, exchange, last)
    goes_on = makes_a_call(again.turn) and not _is_closing(last)
    is_an_ending = makes_a_call(again.turn) or (not last.tool_calls and admissions_in(last.answer))
    shown = " ".join(evidence)
    if not goes_on and not (is_truthful and is_an_ending):
        attempt.conclude("hedged", f"it was sent back in vain, so the evidence was added: {shown}")
        return [Append(f"(Note from thinktap: {shown})")] if speaks else None
    what_next = last.outcome if goes_on else "took the claim back"
    attempt.conclude("tool" if goes_on else "corrected", f"it was sent back, and {what_next}: {shown}")
    if not speaks:
        return None
    last, actions = attempt.adopt(again), list[Action]()
    if first.tool_calls:
        first.tool_calls = [replace(call, withheld=True) for call in first.tool_calls]
        actions.append(Retract([] if closing else _WRITTEN_CLOSING.findall(first.answer)))
    calls = [call for call in last.tool_calls if not call.in_text]
    if (said := last.answer.strip()) and (is_truthful or not calls):
        actions.append(Append(said, by_model=True))
    elif not closing:
        actions.append(Append(exchange.config.adaptive.check_line))
    return [*actions, AddCalls(calls), ResumeFrom(last)]


def _closes(exchange: Exchange) -> bool:
    """Whether an agent's whole reply ends its work, and the client can still be given more."""
    turn = exchange.turn
    if turn.kind != "agent" or turn.status not in ("complete", "awaiting_tools") or turn.shortened:
        return False
    is_whole = turn.rounds[-1].finish_reason != "length" and exchange.request.is_plain
    return is_whole and _is_closing(turn.rounds[-1]) and not exchange.client.hung_up


def _is_closing(round_: Round) -> bool:
    return all(ends_the_work(call.name) for call in round_.tool_calls)


def _in_last_round(flags: list[Flag], turn: Turn) -> list[Flag]:
    wanted = false_claim.code, "warning", len(turn.rounds) - 1
    return [flag for flag in flags if (flag.code, flag.severity, flag.round) == wanted]


def _claims_falsely(exchange: Exchange, round_: Round) -> bool:
    """A sub-request's own review knows nothing of the turn's steps."""
    turn, request = exchange.turn, exchange.request
    longer = replace(turn, rounds=[*turn.rounds, round_], flags=[], status="complete")
    case = Case(longer, exchange.config, request.messages, request.tools, since=len(turn.rounds))
    return bool(_in_last_round(false_claim(case), longer))
