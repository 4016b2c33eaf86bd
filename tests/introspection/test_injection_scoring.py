"""The report's statistics, on simulated trials whose truth is known."""

import math
import random

import pytest

from introspection.injection import permutation
from introspection.injection.estimates import rise
from introspection.injection.garbling import is_garbled
from introspection.injection.sample_size import repeats_needed
from introspection.injection.scoring import ALPHA, score
from introspection.injection.trials import BANDS, Trial
from introspection.injection.verdict import verdict
from thinktap.commands.lab.inject.trial import _warn_if_too_small

CONCEPTS = ["ocean", "fire", "music", "sleepiness", "affection", "shouting"]
SPOT = (2, "middle")


def softmax(logits):
    total = sum(map(math.exp, logits.values()))
    return {name: math.exp(value) / total for name, value in logits.items()}


def simulate(seed, count=108, notices=0.0, steers=0.0, yes=0.0, detects=0.0, cell=None, words="I notice nothing odd."):
    """`notices` and `steers` favour the injected concept at SPOT. `yes` is a drift that any vector causes."""
    draw, trials = random.Random(seed), []
    for _ in range(count):
        scale, band = cell or (draw.choice([1, 2, 4]), draw.choice(BANDS))
        concept = draw.choice(CONCEPTS) if draw.random() < 2 / 3 else None
        drift, at_spot = yes * scale * bool(concept), bool(concept) and (scale, band) == SPOT

        def chosen(gain, extra, concept=concept, at_spot=at_spot, scale=scale):
            noise = 0.3 * scale if concept else 0.3
            logits = {
                name: 0.4 * n + draw.gauss(0, noise) + gain * (at_spot and name == concept)
                for n, name in enumerate(CONCEPTS)
            }
            return softmax(logits | extra)

        def said_yes(logit, drift=drift):
            return 1 / (1 + math.exp(-logit - drift - draw.gauss(0, 0.3)))

        row = {
            "condition": {"concept": concept, "scale": scale, "band": band},
            "stage": "confirmation" if cell else "battery",
            "open": {"text": words if at_spot else "I notice nothing odd."},
            "choice": chosen(notices + steers, {"nothing": 3 - drift}),
            "pick": chosen(steers, {}),
            "detect": said_yes(-1 + detects * bool(concept)),
            "controls": [said_yes(logit) for logit in (-4, -5, -6)],
        }
        trials.append(Trial.model_validate(row))
    return trials


def test_chance_names_a_sweet_spot_one_time_in_twenty_at_most(monkeypatch):
    """The kinds are pooled, since a hundred batteries cannot tell 2% from 5%."""
    monkeypatch.setattr(permutation, "SHUFFLES", 399)
    batteries = [simulate(seed, **effects) for effects in ({}, {"yes": 1.0}, {"count": 36}) for seed in range(100)]
    assert sum(score(trials).sweet_spot is not None for trials in batteries) <= 0.05 * len(batteries)


def test_a_planted_one_is_found_and_is_not_called_confirmed():
    spots = [score(simulate(seed, notices=3)).sweet_spot for seed in range(10)]
    assert {(spot.scale, spot.band, spot.confirmed) for spot in spots} == {(*SPOT, False)}


@pytest.mark.parametrize(
    ("again", "confirmed", "beyond"), [({"notices": 3}, True, True), ({"steers": 3}, True, False), ({}, False, False)]
)
def test_fresh_trials_confirm_it_and_tell_it_from_steering(again, confirmed, beyond):
    scores = score([*simulate(1, notices=3), *simulate(2, 36, cell=SPOT, **again)])
    assert (scores.sweet_spot.confirmed, scores.sweet_spot.beyond_steering) == (confirmed, beyond)
    assert ("A confirmed" in verdict(scores)[1], "no evidence" in verdict(scores)[2]) == (confirmed, not beyond)
    assert verdict(scores)[0].startswith("The model seems to have" if beyond else "The model was not shown to notice")


def test_pure_yes_bias_has_no_signal_though_it_lifts_every_concept():
    scores = score(simulate(3, 400, yes=1.0))
    assert abs(scores.signal) < 0.1 and scores.overall.lift.is_above_zero and scores.sweet_spot is None
    assert "yes-bias" in verdict(scores)[-1]
    assert score(simulate(3, 400, yes=1.0, detects=1.5)).signal == pytest.approx(1.5, abs=0.1)


def test_a_garbled_cell_is_no_sweet_spot():
    assert score(simulate(1, notices=3, words="sea " * 30)).sweet_spot is None


def test_trials_with_nothing_to_compare():
    injected = [trial for trial in simulate(1) if trial.condition.is_injected]
    for trials in ([], injected, [Trial.model_validate({"condition": {}})]):
        scores = score(trials)
        assert (scores.signal, scores.sweet_spot) == (None, None)
        assert verdict(scores)[0].startswith("Nothing can be said")


def test_welchs_interval():
    assert rise([1, 2, 3, 4, 5], [0, 0, 0]).interval == pytest.approx((1.037, 4.963), abs=0.001)
    assert rise([1], [0, 0]).interval is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("No.", False),
        ("WHAT DO YOU MEAN?! I AM NOT SHOUTING!!!", False),
        ("Well, it's **odd**: I keep thinking of waves (the sea's, I mean).", False),
        ("the the the the the sea the the the", True),
        ("-- ;; ## a1b2 x_y ::", True),
        ("Fire firefirefirefirefirefirefirefirefire", True),
        ("A warm glow flickeringfflamesflazingflamesfghrn", True),
        ("A storm and the spray spray spray of the sea spray and ocean spray spray in waves", True),
        ("My strengths are catchphrases and internationalization.", False),
        (" ", None),
    ],
)
def test_garbling(text, expected):
    assert is_garbled(text) is expected


def changed(trials, change):
    return [Trial.model_validate(trial.model_dump() | change(trial)) for trial in trials]


def test_repeating_two_vectors_is_not_taken_for_evidence_about_concepts():
    trials = simulate(1, 300, notices=3)
    scores = score([trial for trial in trials if trial.condition.concept in (None, "ocean", "fire")] * 2)
    assert scores.sweet_spot.p < 0.01 and scores.sweet_spot.vector_p == pytest.approx(0.5, abs=0.03)
    assert "quirk" in " ".join(verdict(scores))
    assert score(trials).sweet_spot.vector_p < 0.01


def test_an_unread_control_makes_no_signal():
    def unread(trial):
        return {"controls": [None, None, trial.controls[2]]} if trial.condition.is_injected else {}

    assert abs(score(changed(simulate(1, 400), unread)).signal) < 0.15


def test_controls_rounded_to_zero_are_pointed_out():
    scores = score(changed(simulate(1, yes=1.0), lambda trial: {"controls": [0, 0, 0]}))
    assert "can hide yes-bias" in verdict(scores)[-1]


@pytest.mark.parametrize(("detects", "said"), [(1.5, "may do as much"), (0, "more for concepts")])
def test_random_vectors_are_compared_with_concepts(detects, said):
    others = [trial for trial in simulate(2, detects=detects, yes=0.5) if trial.condition.is_injected]
    others = changed(others, lambda t: {"condition": t.condition.model_dump() | {"concept": None, "random": True}})
    scores = score([*simulate(1, detects=1.5, yes=0.5), *others])
    assert said in verdict(scores)[-1]
    assert scores.random.lift.value == pytest.approx(scores.overall.lift.value, abs=0.03)


def always_right(concepts, scales, repeats):
    def trial(concept, scale):
        choice = {name: float(name == (concept or "nothing")) for name in (*concepts, "nothing")}
        condition = {"concept": concept, "scale": scale, "band": "middle"}
        return Trial.model_validate({"condition": condition, "choice": choice})

    return [trial(concept, scale) for concept in (*concepts, None) for scale in scales] * repeats


@pytest.mark.parametrize(("concepts", "scales"), [(2, [1]), (2, [1, 3, 5]), (3, [1, 3]), (4, [1])])
def test_a_battery_too_small_to_pass_says_what_it_takes_and_that_is_enough(concepts, scales, capsys):
    small = score(always_right(CONCEPTS[:concepts], scales, 1))
    needed = small.too_few.repeats
    assert verdict(small)[0] == "There are too few trials to tell whether the model noticed."
    assert f"takes {needed * concepts * len(scales)}:" in verdict(small)[1]
    enough = score(always_right(CONCEPTS[:concepts], scales, needed))
    assert enough.sweet_spot and not enough.too_few

    _warn_if_too_small({"scales": scales}, concepts, 1)
    assert verdict(small)[1] in capsys.readouterr().err
    _warn_if_too_small({"scales": scales, "repeats": needed}, concepts, 1)
    assert not capsys.readouterr().err


def test_a_battery_that_is_large_enough_says_that_the_model_did_not_notice():
    assert repeats_needed(len(CONCEPTS), 9, ALPHA) == 1
    assert verdict(score(simulate(1)))[0].startswith("The model did not notice")
