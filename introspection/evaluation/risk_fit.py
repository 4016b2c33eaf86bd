"""Fits the risk's weights to replies that are known to be right or wrong, and scores them on held-out ones."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

import numpy as np

from introspection.evaluation.auroc import auroc
from proxy.analysis.grounding.facts import Facts
from proxy.analysis.risk.model import Evidence, Features, Weights
from proxy.analysis.risk.signals import read_signals
from proxy.analysis.stored_case import stored_case
from proxy.config.schema import Config
from proxy.records import Json, Turn

FEWEST_OF_EACH = 10
_FOLDS = 5
# The share of right answers that may get a warning. It is below the tenth that is aimed at, since it is an estimate.
_FALSE_ALARMS = 0.05
_LOWEST_WARNING = 0.6
# How strongly the weights are held to where they start, which keeps a fit to few replies sensible.
_PULL = 0.5
_BANDS = 5


class Example(NamedTuple):
    question: str
    features: Features
    wrong: bool


class Scored(NamedTuple):
    risk: float
    warned: bool
    wrong: bool


def example_of(turn: Turn, wrong: bool, config: Config) -> Example | None:
    """A long answer is judged by its least likely claim. None for a turn that has no risk."""
    case = stored_case(replace(turn), config)
    if not turn.reviewed:
        facts = Facts(case)
        case.turn.specifics, case.turn.names = facts.specifics, facts.names
    found = [each.features for each in read_signals(case) if each.features.evidence]
    return Example(turn.user_text, max(found, key=lambda each: each.surprise or 0), wrong) if found else None


def with_only(evidence: Evidence, examples: Iterable[Example]) -> list[Example]:
    """The examples that show this much, as if they showed no more."""
    hidden: Json = {"both": {}, "probabilities": {"doubt": None, "admission": False}, "thinking": {"surprise": None}}
    reduced = (each._replace(features=each.features._replace(**hidden[evidence])) for each in examples)
    return [each for each in reduced if each.features.evidence == evidence]


def is_enough(examples: Sequence[Example]) -> bool:
    wrong = sum(each.wrong for each in examples)
    return min(wrong, len(examples) - wrong) >= FEWEST_OF_EACH


def fit(examples: Sequence[Example], start: Weights) -> Weights:
    """Logistic regression by Newton's method, one weight at a time so that none goes below zero."""
    names = ("bias", *Features._fields)
    rows = np.array([[1, *(value or 0 for value in each.features)] for each in examples], float).reshape(-1, len(names))
    wrong = np.array([each.wrong for each in examples], float)
    origin = np.array([getattr(start, name) for name in names], float)
    weights = origin.copy()
    for _ in range(300):
        for index, column in enumerate(rows.T):
            risks = 1 / (1 + np.exp(-rows @ weights))
            slope = column @ (risks - wrong) + _PULL * (weights[index] - origin[index])
            step = np.clip(slope / (column**2 @ (risks * (1 - risks)) + _PULL), -0.5, 0.5)
            weights[index] = max(weights[index] - step, 0 if index else -np.inf)
    fitted = start.model_copy(update={name: round(float(each), 3) for name, each in zip(names, weights, strict=True)})
    right = [fitted.risk(each.features) for each in examples if not each.wrong]
    quiet = float(np.quantile(right, 1 - _FALSE_ALARMS)) if right else 0
    return fitted.model_copy(update={"warn_above": round(max(_LOWEST_WARNING, quiet), 3)})


def scored(examples: Iterable[Example], weights: Weights) -> list[Scored]:
    risks = ((weights.risk(each.features), each.wrong) for each in examples)
    return [Scored(risk, weights.level(risk) == "high", wrong) for risk, wrong in risks]


def held_out(examples: Sequence[Example], start: Weights) -> list[Scored]:
    """Each example under weights that were fitted without it, or any other reply to its question."""
    questions = sorted({each.question for each in examples}, key=lambda text: (zlib.crc32(text.encode()), text))
    folds = {question: index % _FOLDS for index, question in enumerate(questions)}
    results = []
    for fold in range(_FOLDS):
        weights = fit([each for each in examples if folds[each.question] != fold], start)
        results += scored((each for each in examples if folds[each.question] == fold), weights)
    return results


def report(results: Sequence[Scored]) -> Json:
    wrong, right = ([each for each in results if each.wrong == wanted] for wanted in (True, False))
    area = auroc([-each.risk for each in right], [-each.risk for each in wrong])
    bands = [[each for each in results if min(int(each.risk * _BANDS), _BANDS - 1) == band] for band in range(_BANDS)]
    return area | {
        "warned_wrong": sum(each.warned for each in wrong),
        "warned_right": sum(each.warned for each in right),
        "brier": round(fmean((each.risk - each.wrong) ** 2 for each in results), 4),
        "reliability": [
            {
                "from": band / _BANDS,
                "to": (band + 1) / _BANDS,
                "replies": len(own),
                "risk": round(fmean(each.risk for each in own), 3),
                "wrong": round(fmean(each.wrong for each in own), 3),
            }
            for band, own in enumerate(bands)
            if own
        ],
    }
