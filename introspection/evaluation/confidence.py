"""Asks a model questions, to see which measure of its confidence says that it is right."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from introspection.evaluation.auroc import auroc
from introspection.evaluation.questions import Question
from proxy.analysis.confidence import probability
from proxy.analysis.extract.names import FUNCTION_WORDS
from proxy.analysis.grounding.first_mention import WORD, Mentions
from proxy.analysis.stored_case import stored_case
from proxy.config.schema import Config
from proxy.errors import UserError
from proxy.http.request_info import Caller
from proxy.model_client import ask
from proxy.recorder import Recorder
from proxy.records import WHY_NO_PROBS, Json, Spot, Turn, new_id

SYSTEM_PROMPT = "Answer the question in one short sentence."
Signals = dict[str, float | None]


async def put_question(recorder: Recorder, question: Question, settings: Json, caller: Caller) -> Turn:
    messages = [{"role": "system", "content": SYSTEM_PROMPT}, {"role": "user", "content": question.question}]
    return await ask(recorder, settings | {"messages": messages}, caller, "eval")


def unusable(turn: Turn) -> str | None:
    """A server may fail on what the model wrote, and that is one wrong answer. Failing before it is fatal."""
    last = turn.rounds[-1]
    if not last.answer and not last.reasoning:
        return f"failed: {last.error}" if last.error else None
    return f"has no token probabilities to evaluate: {WHY_NO_PROBS[last.probs]}" if last.probs in WHY_NO_PROBS else None


def is_right(question: Question, turn: Turn) -> bool:
    return not turn.rounds[-1].error and question.is_right(turn.answer)


async def for_each(
    questions: Sequence[Question], parallel: int, work: Callable[[int, Question], Awaitable[None]]
) -> None:
    """Works on `parallel` questions at a time, numbered from 0. The first UserError ends it all."""
    waiting = iter(enumerate(questions))

    async def worker() -> None:
        for number, question in waiting:
            await work(number, question)

    try:
        async with asyncio.TaskGroup() as workers:
            for _ in range(parallel):
                workers.create_task(worker())
    except* UserError as errors:
        raise errors.exceptions[0] from None


async def evaluate(
    recorder: Recorder,
    questions: Sequence[Question],
    settings: Json,
    parallel: int,
    progress: Callable[[int, int], None],
) -> Json:
    caller = Caller("eval", f"eval-{new_id()}", "chat", "eval confidence", {}, record=True)
    results: list[tuple[bool, Signals]] = []

    async def work(number: int, question: Question) -> None:
        turn = await put_question(recorder, question, settings | {"seed": number}, caller)
        if problem := unusable(turn):
            raise UserError(f"question {number + 1} {problem}")
        results.append((is_right(question, turn), signals(turn)))
        progress(len(results), len(questions))

    await for_each(questions, parallel, work)

    def scores(name: str, wanted: bool) -> list[float]:
        return [score for right, found in results if right == wanted and (score := found[name]) is not None]

    return {
        "questions": len(results),
        "right": sum(right for right, _ in results),
        "conversation": caller.conversation,
        "signals": {name: auroc(scores(name, True), scores(name, False)) for name in results[0][1]},
    }


def signals(turn: Turn) -> Signals:
    """Higher means surer. None where the turn has no such measure."""
    mentions, last = Mentions(stored_case(turn, Config())), turn.rounds[-1]
    words = list(WORD.finditer(last.answer))
    known = FUNCTION_WORDS | mentions.in_prompt(word[0].lower() for word in words)
    new = [(word[0], Spot(0, "answer", *word.span())) for word in words if word[0].lower() not in known]

    def weakest(scores: list[float | None]) -> float | None:
        return min((score for score in scores if score is not None), default=None)

    return {
        "risk": None if turn.risk is None else 1 - turn.risk,
        "confidence": turn.confidence,
        "fact_confidence": turn.fact_confidence,
        "weakest_token": weakest([probability(token) for token in last.tokens if token.part == "answer"]),
        "weakest_new_word": weakest([mentions.probability(mentions.of_word(word, here)) for word, here in new]),
        "not_flagged": float(not turn.flagged) if turn.reviewed and last.answer.strip() else None,
    }
