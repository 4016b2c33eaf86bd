"""Asks a model questions, to see whether a claim check tells when it is right."""

import time
from collections.abc import Callable, Sequence

from introspection.claims.checking import pick_claims
from introspection.claims.probing import gather_evidence
from introspection.evaluation.auroc import auroc
from introspection.evaluation.confidence import for_each, is_right, put_question, unusable
from introspection.evaluation.questions import Question
from proxy.errors import UserError
from proxy.http.request_info import Caller
from proxy.model_client import ask
from proxy.recorder import Recorder
from proxy.records import Json, Turn, new_id

_SIGNALS = ("claim_consistency", "confidence", "fact_confidence")
_NO_EVIDENCE = 0.5


async def evaluate(
    recorder: Recorder,
    questions: Sequence[Question],
    settings: Json,
    samples: int,
    parallel: int,
    progress: Callable[[int, int], None],
) -> Json:
    """Of each answer, the most central claim is checked."""
    caller = Caller("eval", f"eval-{new_id()}", "chat", "eval claims", {}, record=True)
    rows: list[Json] = []

    async def work(number: int, question: Question) -> None:
        began = time.monotonic()
        turn = await put_question(recorder, question, settings | {"seed": number}, caller)
        if problem := unusable(turn):
            raise UserError(f"question {number + 1} {problem}")
        answered, card = time.monotonic(), None

        async def probe(body: Json) -> Turn:
            reply = await ask(recorder, body, caller, "probe", turn.id)
            if reply.rounds[-1].error and (problem := unusable(reply)):
                raise UserError(f"a probe of question {number + 1} {problem}")
            return reply

        for claim in pick_claims(question.question, turn.answer, 1):
            card = await gather_evidence(probe, question.question, claim, settings.get("model", ""), samples)
        rows.append(
            {
                "turn_id": turn.id,
                "right": is_right(question, turn),
                "label": card.label if card else None,
                "claim_consistency": card.consistency if card else None,
                "confidence": turn.confidence,
                "fact_confidence": turn.fact_confidence,
                "probes": len(card.answers) if card else 0,
                "answer_s": round(answered - began, 2),
                "probes_s": round(time.monotonic() - answered, 2),
            }
        )
        progress(len(rows), len(questions))

    began = time.monotonic()
    await for_each(questions, parallel, work)
    return score(rows) | {"seconds": round(time.monotonic() - began, 1), "conversation": caller.conversation}


def score(rows: list[Json]) -> Json:
    """Signals are only ever set side by side on the same answers."""
    measured = [row for row in rows if all(row[name] is not None for name in _SIGNALS)]
    every = [
        row | {"claim_consistency": _NO_EVIDENCE} if row["claim_consistency"] is None else row
        for row in rows
        if row["confidence"] is not None
    ]
    return {
        "questions": len(rows),
        "right": sum(row["right"] for row in rows),
        "checked": sum(row["probes"] > 0 for row in rows),
        "calls": len(rows) + sum(row["probes"] for row in rows),
        "with_confidence": _areas(every, _SIGNALS[:2]),
        "with_every_signal": _areas(measured, _SIGNALS),
        "rows": rows,
    }


def _areas(rows: list[Json], names: Sequence[str]) -> Json:
    right, wrong = ([row for row in rows if row["right"] == wanted] for wanted in (True, False))
    return {name: auroc([row[name] for row in right], [row[name] for row in wrong]) for name in names}
