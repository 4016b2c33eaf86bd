"""Fits the risk to one of the user's models, from questions with known answers or from rated turns."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from introspection.evaluation import risk_fit
from introspection.evaluation.confidence import for_each, is_right, put_question
from introspection.evaluation.questions import Question
from introspection.evaluation.risk_fit import FEWEST_OF_EACH, Example
from proxy.analysis.risk.model import Weights
from proxy.analysis.risk.shipped import SHIPPED
from proxy.config.schema import Config
from proxy.errors import UserError
from proxy.http.request_info import Caller
from proxy.recorder import Recorder
from proxy.records import Json, Turn, new_id

# A turn, and whether its answer is wrong.
Judged = tuple[Turn, bool]


@dataclass(frozen=True)
class Calibration:
    """For one model and one mix of signals. Without enough replies, there are no `weights` and no `held_out` scores."""

    model: str
    evidence: str
    shipped: Json
    weights: Weights | None = None
    held_out: Json | None = None

    @property
    def is_better(self) -> bool:
        return self.held_out is not None and self.held_out["brier"] <= self.shipped["brier"]


async def ask_all(
    recorder: Recorder,
    questions: Sequence[Question],
    settings: Json,
    parallel: int,
    progress: Callable[[int, int], None],
) -> list[Judged]:
    caller = Caller("eval", f"eval-{new_id()}", "chat", "calibrate", {}, record=True)
    judged: list[Judged] = []

    async def work(number: int, question: Question) -> None:
        turn = await put_question(recorder, question, settings | {"seed": number}, caller)
        last = turn.rounds[-1]
        if last.error and not last.answer and not last.reasoning:
            raise UserError(f"question {number + 1} failed: {last.error}")
        judged.append((turn, not is_right(question, turn)))
        progress(len(judged), len(questions))

    await for_each(questions, parallel, work)
    return judged


def calibrate(judged: Iterable[Judged], config: Config) -> list[Calibration]:
    by_model, count = defaultdict[str, list[Example]](list), 0
    for turn, wrong in judged:
        count += 1
        if turn.model and (example := risk_fit.example_of(turn, wrong, config.for_agent(turn.agent))):
            by_model[turn.model].append(example)
    if not count:
        raise UserError(
            f"no turn is rated; mark {FEWEST_OF_EACH} right answers good and {FEWEST_OF_EACH} wrong ones bad "
            "in the viewer, or give a file of questions"
        )
    if not by_model:
        raise UserError(
            f"none of the {count} replies has a risk, which takes a stated fact, and thinking or token probabilities"
        )
    return [
        _calibrate(model, own, shipped)
        for model, examples in sorted(by_model.items())
        for shipped in SHIPPED
        if (own := [each for each in examples if each.features.evidence == shipped.evidence])
    ]


def _calibrate(model: str, examples: list[Example], shipped: Weights) -> Calibration:
    before = risk_fit.report(risk_fit.scored(examples, shipped))
    if not risk_fit.is_enough(examples):
        return Calibration(model, shipped.evidence, before)
    start = shipped.model_copy(update={"model": model})
    after = risk_fit.report(risk_fit.held_out(examples, start))
    return Calibration(model, shipped.evidence, before, risk_fit.fit(examples, start), after)
