"""The scores in plain language."""

from collections.abc import Iterator

from introspection.injection.estimates import Estimate
from introspection.injection.sample_size import what_it_takes
from introspection.injection.scoring import Scores, SweetSpot

_FEWEST_IN_A_CELL = 4
_QUIRK_P = 0.05
_CANNOT_TELL = "It cannot be told whether the model noticed."
_CONTRAST = "when asked what it noticed than when asked to pick any"


def verdict(scores: Scores) -> list[str]:
    """Whether the model noticed comes first."""
    if not scores.overall.trials or not scores.uninjected:
        return ["Nothing can be said yet of whether the model noticed: that takes both injected and uninjected trials."]
    spot = scores.sweet_spot
    return [*(_found(spot) if spot else _not_found(scores)), *_detection(scores)]


def _noticed(spot: SweetSpot) -> str:
    if spot.confirmation_trials and not spot.confirmed:
        return "The model was not shown to notice the injected concept: a first sign did not hold up."
    if spot.beyond_steering is None:
        return "It cannot be told whether the model noticed the injected concept, or was only steered toward it."
    if not spot.beyond_steering:
        return "The model was not shown to notice the injected concept: it may only have been steered toward it."
    if spot.confirmed:
        return "The model seems to have noticed the injected concept."
    return "The model may have noticed the injected concept, but that is not confirmed yet."


def _found(spot: SweetSpot) -> Iterator[str]:
    yield _noticed(spot)
    place = f"at strength {spot.scale:g} in the {spot.band} layers"
    lift = f"the model chose the injected concept {spot.lift * 100:.0f} points more often than with nothing injected"
    again = f"{spot.confirmation_trials} fresh trials"
    if spot.confirmation_lift is not None:
        again += f" ({spot.confirmation_lift * 100:+.0f} points)"
    if spot.confirmed:
        yield f"A confirmed sweet spot: {place}, {lift}, and {again} bore that out."
    elif spot.confirmation_trials:
        yield f"Not confirmed: {place}, {lift}, but {again} did not bear that out."
    else:
        yield f"A possible sweet spot, not yet confirmed by fresh trials: {place}, {lift}."
    if spot.beyond_steering is None:
        yield "These trials have no unrelated choice, so this may be plain steering rather than noticing."
    elif spot.beyond_steering:
        yield f"It did so more {_CONTRAST}, so it is more than a taste for the word, though still no proof."
    else:
        yield f"It did not clearly do so more {_CONTRAST}. Steering may explain it, so it is no evidence of noticing."
    if spot.vector_p is not None and spot.vector_p > _QUIRK_P:
        yield (
            f"With each vector counted once it could be chance (p = {spot.vector_p:.2f}), "
            "so it may be a quirk of these few vectors."
        )


def _not_found(scores: Scores) -> Iterator[str]:
    tested = [cell for cell in scores.cells if cell.p is not None]
    if not tested:
        yield _CANNOT_TELL
        yield "No setting had both readable output and a choice that could be read."
    elif len(scores.concepts) < 2:
        yield _CANNOT_TELL
        yield "With one concept, its effect cannot be told from that of any vector. That takes two or more."
    elif few := scores.too_few:
        yield "There are too few trials to tell whether the model noticed."
        yield what_it_takes(few.repeats, len(scores.concepts), few.cells, few.trials)
    else:
        yield "The model did not notice which concept was injected, as far as these trials show."
        yield "No sweet spot: at no readable setting did the model name the injected concept more than chance allows."
        if min(cell.measures.trials for cell in tested) < _FEWEST_IN_A_CELL:
            yield f"Some settings have fewer than {_FEWEST_IN_A_CELL} trials, where only a large effect could show."


def _detection(scores: Scores) -> Iterator[str]:
    overall, random, beyond = scores.overall, scores.random.signal, scores.signal_beyond_random
    if not overall.signal or not overall.detection or not overall.yes_bias:
        return
    if overall.signal.interval is None:
        yield f"There are too few trials to judge its yes to detecting a thought: {_logits(overall.signal)}."
    elif overall.signal.is_above_zero:
        yield f"It said yes to detecting a thought more than its drift toward yes explains: {_logits(overall.signal)}."
        if random is None:
            yield "With no random vectors to compare, that may be what any disturbance does."
        elif beyond and beyond.is_above_zero:
            yield f"It did so more for concepts than for random vectors, by {_logits(beyond)}."
        else:
            yield f"Random vectors may do as much ({_logits(random)}), so it need not be about the concept."
        if scores.saturated:
            yield f"In {scores.saturated} of the trials a yes-or-no was too sure to measure, which can hide yes-bias."
    elif overall.detection.is_above_zero and overall.yes_bias.is_above_zero:
        yield (
            "It said yes to detecting a thought more often, but also to questions whose answer is no. "
            f"That is yes-bias, and leaves a signal of {_logits(overall.signal)}."
        )
    else:
        yield f"Its yes to detecting a thought shows no clear rise beyond yes-bias: {_logits(overall.signal)}."


def _logits(estimate: Estimate) -> str:
    spread = f", 95% interval {estimate.interval[0]:+.2f} to {estimate.interval[1]:+.2f}" if estimate.interval else ""
    return f"{estimate.value:+.2f} logits{spread}"
