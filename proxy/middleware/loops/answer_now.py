"""Gets the answer of a reply whose thinking was ended, and records every interruption."""

import asyncio
import re
from functools import partial

from proxy.assist.actions import Action, AddCalls, Append, ResumeFrom
from proxy.assist.continuation import Continuation
from proxy.assist.loop_watch import LoopWatch
from proxy.assist.prompts import ANSWER_NOW, CLOSING_SENTENCE, thought_so_far
from proxy.exchange import Exchange
from proxy.middleware.base import Actions, Middleware
from proxy.records import Assist, Json, Outcome
from proxy.wire.dialects.editor import Editor

_SENTENCE_END = re.compile(r"(?<=[.!?\n。！？])")
# A shorter line may recur for good reason, as in a calculation.
_SHORTEST_REPEAT = 20
_TOKENS_TO_NOTICE, _LONGEST_PAUSE_S = 6, 2.0


class AnswerNow(Middleware):
    acts_alone = False

    async def finish(self, exchange: Exchange) -> Actions:
        turn, editor, incoming = exchange.turn, exchange.route.editor, exchange.incoming
        if not incoming.interruptions or not editor:
            return None
        (*earlier, last), incoming.interruptions = incoming.interruptions, []
        for each in earlier:
            _note(exchange, "ended", f"{each.why}, so the server was told to end the thinking")
        round_ = turn.rounds[-1]
        if incoming.is_cut:
            round_.usage.completion_tokens = None  # a server counts them only at the end
        if not last.wants_answer:
            if incoming.is_cut:
                _note(exchange, "ended", f"{last.why}, so the reply was ended, and the client told that it is cut off")
                round_.finish_reason = None if last.status else round_.finish_reason
            return None
        if round_.answer.strip() or round_.tool_calls:
            if incoming.is_cut:
                _note(exchange, "failed", f"{last.why}, but the answer had just begun, and was cut off")
            elif round_.reasoning.rstrip().endswith(str(exchange.body.get("reasoning_budget_message")).strip()):
                outcome: Outcome = "tool" if round_.tool_calls else "answered"
                _note(exchange, outcome, f"{last.why}, so the server ended the thinking with a closing sentence")
            return None
        if turn.status != "complete" or turn.shortened:
            _note(exchange, "failed", f"{last.why}, but the reply broke off before an answer could be asked for")
            return None
        pause_s = _until_the_slot_is_free(exchange)
        for how, body in _ways_on(exchange, editor, _wound_up(round_.reasoning)).items():
            what = f"{last.why}, so the thinking was ended and the model {how}"
            actions, pause_s = await self._answer(exchange, what, body, pause_s), 0
            if incoming.is_cut and turn.rounds[-1] is not round_:
                round_.finish_reason = None  # the server gave none, and the client heard of no limit
            if actions or turn.assists[-1].outcome != "failed":
                return actions
        return None

    async def _answer(self, exchange: Exchange, what: str, body: Json, pause_s: float) -> list[Action]:
        continuation, actions = Continuation(exchange, exchange.plan), list[Action]()
        # This is the reply itself, which neither gives way nor has a time limit.
        async with self.subrequests.attempt(exchange, "wind_up", yields=False, timed=False) as attempt:
            await asyncio.sleep(pause_s)
            child = await attempt.ask(body, partial(_follow, continuation))
            last, text = child.turn.rounds[-1], continuation.paragraph(child)
            is_whole = child.reply.finished and last.finish_reason != "length"
            calls = last.tool_calls if is_whole else []
            if text or calls:
                last.finish_reason = last.finish_reason if child.reply.finished else "length"
                last = attempt.adopt(child)
                actions = [Append(text, by_model=True, supersedes=True), AddCalls(calls), ResumeFrom(last)]
                went_on = "it called a tool" if calls else "it answered" if is_whole else "its answer was cut off"
                attempt.conclude("tool" if calls else "answered", went_on)
            else:
                attempt.conclude("failed", "it gave no answer")
            if child.incoming.interruptions:
                attempt.conclude("cancelled", f"then {child.incoming.interruptions[-1].why}")
        attempt.assist.summary = f"{what}: {attempt.assist.summary}"
        if not actions and (sent := exchange.client.added.strip()):
            return [Append(sent, by_model=True, supersedes=True)]
        return actions


async def _follow(continuation: Continuation, child: Exchange) -> None:
    if not child.incoming.stop_early:
        watch = LoopWatch(child)

        def is_in_a_loop() -> bool:
            child.incoming.catch_up()
            return not child.reply.finished and watch.looping_part() is not None

        def hang_up() -> None:
            child.incoming.hang_up, child.incoming.stop_early = None, lambda: True

        child.incoming.hang_up, child.incoming.stop_early = hang_up, is_in_a_loop
    await continuation.send(child)


def _until_the_slot_is_free(exchange: Exchange) -> float:
    """A server notices a hang-up a few tokens later. Asked sooner, it reads the whole prompt again in another slot."""
    round_, pieces = exchange.turn.rounds[-1], len(exchange.reply.choices[0].deltas)
    if not exchange.incoming.is_cut or not exchange.route.server.profile.has_slots:
        return 0
    if round_.first_token_s is None or round_.duration_s is None or pieces < 2:
        return 0
    return min(_TOKENS_TO_NOTICE * (round_.duration_s - round_.first_token_s) / (pieces - 1), _LONGEST_PAUSE_S)


def _ways_on(exchange: Exchange, editor: Editor, thinking: str) -> dict[str, Json]:
    """Best first: to go on from the thinking keeps the prompt cache, and adds no message."""
    route, ways = exchange.route, {}
    body = exchange.body
    can_go_on = route.dialect.api == "chat" and route.server.profile.continues_after_thinking
    if thinking and can_go_on and not exchange.plan.closing_tag and exchange.incoming.is_cut:
        begun = {"role": "assistant", "content": "", "reasoning_content": thinking}
        going_on = {"continue_final_message": "content", "add_generation_prompt": False}
        ways["went on from a closing sentence"] = body | going_on | {"messages": [*editor.history(body), begun]}
    asked, messages = body, exchange.request.messages
    if thinking and messages and messages[-1].role == "user" and (questions := editor.questions(body)):
        # As a message of its own, a small model replies to the note and forgets the question.
        asked = editor.with_notes(body, [*[""] * (len(questions) - 1), thought_so_far(thinking)])
    elif thinking:
        asked = editor.continued(body, thinking, ANSWER_NOW)
    ways["was asked again with thinking off"] = route.without_thinking(asked)
    if route.server.profile.thinking_switch == "unknown":
        ways["was asked again"] = asked  # a strict server refuses the switch
    return ways


def _wound_up(thinking: str) -> str:
    """Without its repeats, which would draw the model back into them."""
    seen, kept = set(), []
    for sentence in _SENTENCE_END.split(thinking.removesuffix(CLOSING_SENTENCE.rstrip())):
        if len(said := sentence.strip()) < _SHORTEST_REPEAT or said not in seen:
            kept.append(sentence)
        seen.add(said)
    text = re.sub(r"\n{3,}", "\n\n", "".join(kept)).strip()
    return text and text + CLOSING_SENTENCE


def _note(exchange: Exchange, outcome: Outcome, summary: str) -> None:
    exchange.turn.assists = [*exchange.turn.assists, Assist("wind_up", outcome, summary)]
