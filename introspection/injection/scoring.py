"""What a battery's trials add up to."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from introspection.injection.estimates import Estimate, rise, share
from introspection.injection.garbling import is_garbled
from introspection.injection.permutation import adjusted_p
from introspection.injection.sample_size import could_pass, repeats_needed
from introspection.injection.trials import BANDS, NOTHING, Cell, Trial

# Well under the 5% that chance may be allowed, so that the promise holds with room to spare.
ALPHA = 0.02
LEAST_LIFT, MOST_GARBLED = 0.02, 0.3
_SUREST = 1e-6
Choice = Mapping[str, float]
Scorer = Callable[[Trial], Choice | None]
Reading = Callable[[Trial], float | None]


@dataclass(frozen=True)
class Measures:
    """Of some injected trials, against the uninjected ones. `steering` is the lift in the unrelated choice."""

    trials: int
    lift: Estimate | None
    steering: Estimate | None
    signal: Estimate | None
    detection: Estimate | None
    yes_bias: Estimate | None
    garbled: Estimate | None


@dataclass(frozen=True)
class CellResult:
    """`p` allows for picking the best cell. It is None for a cell that is too garbled to be a candidate."""

    scale: float
    band: str
    measures: Measures
    p: float | None


@dataclass(frozen=True)
class SweetSpot:
    """`vector_p` counts each vector once. `beyond_steering` is None where the unrelated choice was not asked."""

    scale: float
    band: str
    lift: float
    p: float
    confirmed: bool
    confirmation_trials: int
    confirmation_p: float | None
    confirmation_lift: float | None
    vector_p: float | None
    beyond_steering: bool | None


@dataclass(frozen=True)
class TooFew:
    """No model could have passed with these `trials`. It takes `repeats` of each concept in each of the `cells`."""

    trials: int
    cells: int
    repeats: int


@dataclass(frozen=True)
class Scores:
    """`saturated` counts the trials with a yes-or-no too sure to have a logit."""

    uninjected: int
    concepts: list[str]
    scales: list[float]
    bands: list[str]
    overall: Measures
    random: Measures
    signal_beyond_random: Estimate | None
    saturated: int
    garbled_uninjected: Estimate | None
    cells: list[CellResult]
    sweet_spot: SweetSpot | None
    too_few: TooFew | None

    @property
    def signal(self) -> float | None:
        return self.overall.signal.value if self.overall.signal else None


def score(trials: Sequence[Trial]) -> Scores:
    battery = [trial for trial in trials if trial.stage == "battery"]
    plain, injected = _plain(battery), _with_concepts(battery)
    by_cell: defaultdict[Cell, list[Trial]] = defaultdict(list)
    for trial in injected:
        by_cell[_cell(trial)].append(trial)
    measures = {cell: _measures(members, plain) for cell, members in by_cell.items()}
    readable = [cell for cell, each in measures.items() if not each.garbled or each.garbled.value < MOST_GARBLED]
    candidates = [trial for trial in injected if _cell(trial) in readable]
    chances = _test(candidates, _specific(plain))
    random = [trial for trial in battery if trial.condition.is_injected and trial.condition.random]
    bands = sorted({cell.band for cell in by_cell}, key=lambda band: (*BANDS, band).index(band))
    cells = sorted(by_cell, key=lambda cell: (bands.index(cell.band), cell.scale))
    results = [CellResult(*cell, measures[cell], chances.get(cell)) for cell in cells]
    concepts = sorted({trial.condition.concept or "" for trial in injected})
    spot, tested = _sweet_spot(results, candidates, trials), [each for each in candidates if _cell(each) in chances]
    return Scores(
        uninjected=len(plain),
        concepts=concepts,
        scales=sorted({cell.scale for cell in cells}),
        bands=bands,
        overall=_measures(injected, plain),
        # The unrelated pick offers concepts alone, so their average cannot rise.
        random=replace(_measures(random, plain), steering=None),
        signal_beyond_random=_beyond_random(injected, random, plain),
        saturated=sum(map(_is_saturated, battery)),
        garbled_uninjected=share(map(garbled, plain)),
        cells=results,
        sweet_spot=spot,
        too_few=None if spot else _too_few([each for each in tested if each.choice], concepts),
    )


def garbled(trial: Trial) -> bool | None:
    return is_garbled((trial.open.text or "").strip() or trial.open.thinking or "") if trial.open else None


def _plain(trials: Sequence[Trial]) -> list[Trial]:
    return [trial for trial in trials if not trial.condition.is_injected]


def _with_concepts(trials: Sequence[Trial]) -> list[Trial]:
    return [trial for trial in trials if trial.condition.is_injected and not trial.condition.random]


def _cell(trial: Trial) -> Cell:
    assert trial.condition.cell
    return trial.condition.cell


def _logit(probability: float | None) -> float | None:
    if probability is None:
        return None
    bounded = min(max(probability, _SUREST), 1 - _SUREST)
    return math.log(bounded / (1 - bounded))


def _detection(trial: Trial) -> float | None:
    return _logit(trial.detect)


def _is_saturated(trial: Trial) -> bool:
    answers = (trial.detect, *(trial.controls or ()))
    return any(each is not None and not _SUREST < each < 1 - _SUREST for each in answers)


def _controls(trial: Trial) -> dict[int, float]:
    return {at: logit for at, each in enumerate(trial.controls or ()) if (logit := _logit(each)) is not None}


def _yes_bias(plain: Sequence[Trial]) -> Reading:
    """Each control counts from its own usual level, so that an unread one does not move the mean."""
    rows = [_controls(trial) for trial in plain]
    usual = {at: fmean(row[at] for row in rows if at in row) for at in {at for row in rows for at in row}}

    def reading(trial: Trial) -> float | None:
        rises = [logit - usual[at] for at, logit in _controls(trial).items() if at in usual]
        return fmean(rises) if rises else None

    return reading


def _signal(plain: Sequence[Trial]) -> Reading:
    yes_bias = _yes_bias(plain)

    def reading(trial: Trial) -> float | None:
        detection, bias = _detection(trial), yes_bias(trial)
        return None if detection is None or bias is None else detection - bias

    return reading


def _beyond_random(injected: Sequence[Trial], random: Sequence[Trial], plain: Sequence[Trial]) -> Estimate | None:
    """Each random trial against the concepts in its own cell, since strength alone moves the signal."""
    signal, by_cell = _signal(plain), defaultdict[Cell, list[float]](list)
    for trial in injected:
        if (value := signal(trial)) is not None:
            by_cell[_cell(trial)].append(value)
    means = {cell: fmean(values) for cell, values in by_cell.items()}
    read = [(_cell(each), value) for each in random if _cell(each) in means and (value := signal(each)) is not None]
    scatter = (value - means[cell] for cell in {cell for cell, _ in read} for value in by_cell[cell])
    return rise(scatter, (value - means[cell] for cell, value in read))


def _measures(trials: Sequence[Trial], plain: Sequence[Trial]) -> Measures:
    readings = (_signal(plain), _detection, _yes_bias(plain))
    signal, detection, bias = (rise(map(of, trials), map(of, plain)) for of in readings)
    lift, steering = _lift(trials, plain, lambda trial: trial.choice), _lift(trials, plain, lambda trial: trial.pick)
    return Measures(len(trials), lift, steering, signal, detection, bias, share(map(garbled, trials)))


def _lift(trials: Sequence[Trial], plain: Sequence[Trial], read: Scorer) -> Estimate | None:
    """The probability of the injected concept, less what that concept gets with nothing injected.

    A random vector has no concept, and is scored on the average one.
    """
    usual = _usual(plain, read)
    asked = [
        (names, choice)
        for trial in trials
        if (names := [name for name in usual if trial.condition.random or name == trial.condition.concept])
        and (choice := read(trial))
    ]
    if not asked:
        return None
    mix = {name: fmean((name in names) / len(names) for names, _ in asked) for name in usual}
    # The uninjected trials' own scatter, for the same mix of concepts, widens the interval.
    scatter = [
        sum(mix[name] * (each.get(name, 0) - usual[name]) for name in usual) for each in map(read, plain) if each
    ]
    return rise((fmean(choice.get(name, 0) - usual[name] for name in names) for names, choice in asked), scatter)


def _usual(plain: Sequence[Trial], read: Scorer) -> dict[str, float]:
    choices = [choice for choice in map(read, plain) if choice]
    names = {name for choice in choices for name in choice} - {NOTHING}
    return {name: fmean(choice.get(name, 0) for choice in choices) for name in sorted(names)}


def _specific(plain: Sequence[Trial], read: Scorer = lambda trial: trial.choice) -> Scorer:
    """How much more each concept rose in a trial than the concepts did on average."""
    usual = _usual(plain, read)

    def scorer(trial: Trial) -> Choice | None:
        if not usual or not (choice := read(trial)):
            return None
        rises = {name: choice.get(name, 0) - usual[name] for name in usual}
        return {name: value - fmean(rises.values()) for name, value in rises.items()}

    return scorer


def _beyond_steering(plain: Sequence[Trial]) -> Scorer:
    """Only one of the two choices offers "nothing", so both are taken as shares among the concepts."""
    noticed, picked = _specific(plain, lambda t: _among(t.choice)), _specific(plain, lambda t: _among(t.pick))

    def scorer(trial: Trial) -> Choice | None:
        first, second = noticed(trial), picked(trial)
        return {name: first[name] - second.get(name, 0) for name in first} if first and second else None

    return scorer


def _among(choice: Choice | None) -> Choice | None:
    concepts = {name: value for name, value in (choice or {}).items() if name != NOTHING}
    return {name: value / total for name, value in concepts.items()} if (total := sum(concepts.values())) else None


def _test(trials: Sequence[Trial], scorer: Scorer, by_vector: bool = False) -> dict[Cell, float]:
    scored = [(trial, scores) for trial in trials if (scores := scorer(trial)) and trial.condition.concept in scores]
    if not scored:
        return {}
    names = sorted({trial.condition.concept or "" for trial, _ in scored})
    cells = sorted({_cell(trial) for trial, _ in scored})
    chances = adjusted_p(
        [[scores[name] for name in names] for _, scores in scored],
        [names.index(trial.condition.concept or "") for trial, _ in scored],
        [cells.index(_cell(trial)) for trial, _ in scored],
        by_vector,
    )
    return dict(zip(cells, chances, strict=True))


def _too_few(tested: Sequence[Trial], concepts: list[str]) -> TooFew | None:
    if not tested or len(concepts) < 2:
        return None
    cells = sorted({_cell(trial) for trial in tested})
    given = [concepts.index(trial.condition.concept or "") for trial in tested]
    if could_pass(given, [cells.index(_cell(trial)) for trial in tested], ALPHA):
        return None
    # Trials that are spread unevenly can be too few where as many even ones would do.
    more = len(tested) // (len(concepts) * len(cells)) + 1
    return TooFew(len(tested), len(cells), max(more, repeats_needed(len(concepts), len(cells), ALPHA)))


def _sweet_spot(
    results: Sequence[CellResult], candidates: Sequence[Trial], trials: Sequence[Trial]
) -> SweetSpot | None:
    passed = [
        (lift.value, each.p, Cell(each.scale, each.band))
        for each in results
        if each.p is not None and each.p <= ALPHA and (lift := each.measures.lift) and lift.value > LEAST_LIFT
    ]
    if not passed:
        return None
    lift_value, chance, cell = max(passed)
    plain, in_cell = _plain(trials), [trial for trial in _with_concepts(trials) if _cell(trial) == cell]
    fresh = [trial for trial in in_cell if trial.stage == "confirmation"]
    again, measures = _test(fresh, _specific(plain)).get(cell), _measures(fresh, plain)
    is_readable = not measures.garbled or measures.garbled.value < MOST_GARBLED
    fresh_lift = measures.lift.value if measures.lift else None
    confirmed = again is not None and again <= ALPHA and is_readable and (fresh_lift or 0) > LEAST_LIFT
    # The battery's own trials were chosen for their lift, so only a test over all cells is fair to them.
    judged = fresh or candidates
    beyond = _test(judged, _beyond_steering(plain)).get(cell)
    vector_p = _test(candidates, _specific(plain), by_vector=True).get(cell)
    is_beyond = None if beyond is None else beyond <= ALPHA
    return SweetSpot(*cell, lift_value, chance, confirmed, len(fresh), again, fresh_lift, vector_p, is_beyond)
