"""Instability, regime markers, diffs and the geometry of paths."""

import math
import random

import pytest

from introspection.scope.diagnostics import ALERT_RISK, MEDIUM_RISK, WEIGHTS, alerts, diagnose
from introspection.scope.diffing import diff
from introspection.scope.regimes import regime_markers
from introspection.scope.subject import Subject
from introspection.scope.vectors import Vectors, project
from proxy.records import Token
from proxy.store.lab.scopes import Kept
from tests.support.runs import token, turn_of


def flat(text):
    return token(text, 1 / 6, [1 / 6] * 4)


def compared(a, b):
    return diff(Subject(turn_of(*a), Kept([], {})), Subject(turn_of(*b), Kept([], {})))


def test_steady_maximal_uncertainty_alerts():
    readings = diagnose([flat(f" w{n}") for n in range(9)])
    assert all(each.decoder_risk >= ALERT_RISK and each.uncertainty == pytest.approx(1) for each in readings)
    assert [alert.at for alert in alerts(readings)] == [0, 3, 6]


@pytest.mark.parametrize("others", [[0.5], [0.5, 1e-9, 1e-9, 1e-9], [0.5, *[1e-9] * 4]])
def test_an_even_fork_after_a_sure_token_alerts(others):
    (alert,) = alerts(diagnose([token("a"), token("b", 0.5, others)]))
    assert alert.at == 1
    assert {"weak_choice_gap", "uncertainty_jump"} <= set(alert.reasons)


def test_a_sure_token_after_a_flat_one_is_no_risk():
    sure = diagnose([flat("a"), token("b")])[1]
    assert sure.entropy_delta > 1
    assert sure.decoder_risk < MEDIUM_RISK / 10


def test_an_unlikely_choice_is_riskier_than_the_likeliest():
    likely, unlikely = (diagnose([token("a", *shares)])[0] for shares in ((0.9, [0.05]), (0.05, [0.9])))
    assert unlikely.decoder_risk - likely.decoder_risk == pytest.approx(0.85 * WEIGHTS["surprise"])


def test_no_risk_without_the_figures_for_it():
    forced = token("c")
    forced.forced = True
    assert [each.decoder_risk for each in diagnose([Token("a", "answer"), token("b", 0.3, []), forced])] == [None] * 3


def test_markers_stand_apart_and_a_constant_series_has_none():
    series = dict.fromkeys(range(40), 0.1)
    assert regime_markers(spike=series) == []
    assert regime_markers(spike=series | {10: 5, 11: 5, 30: None}) == [{"index": 10, "reasons": ["spike"]}]


def test_a_diff_finds_its_way_back_after_an_insertion():
    result = compared(["A", " red", " hat"], ["A", " very", " very", " red", token(" hat", 0.5, [0.4])])
    assert [block["op"] for block in result["blocks"]] == ["equal", "insert", "equal"]
    assert [pair[:2] for pair in result["pairs"]] == [(0, 0), (1, 3), (2, 4)]
    assert result["first_divergence"] == {"a": 1, "b": 1}
    largest = result["largest_difference"]
    assert (largest["a"], largest["b"]) == (2, 4)
    assert result["mean_difference"] == pytest.approx(largest["value"] / 3, abs=1e-4)


def test_the_same_text_in_other_tokens_does_not_diverge():
    result = compared([Token("A red hat", "answer")], ["A", " red", " hat"])
    assert result["blocks"] == [{"op": "equal", "a": [0, 1], "b": [0, 3]}]
    assert result["first_divergence"] is result["mean_difference"] is None


def test_blocks_cover_both_runs_whatever_their_lengths():
    chance = random.Random(1)
    for _ in range(200):
        a, b = (chance.choices("abc", k=chance.randrange(8)) for _ in "ab")
        result = compared(a, b)
        for name, side in (("a", a), ("b", b)):
            assert [at for block in result["blocks"] for at in range(*block[name])] == list(range(len(side)))
        assert all((x["op"] == "equal") == (a[slice(*x["a"])] == b[slice(*x["b"])]) for x in result["blocks"])
        assert (result["first_divergence"] is None) == (a == b)


def test_motion_comes_from_every_dimension():
    rows = [[0] * 30 + tail for tail in ([2, 0], [0, 3], [-1, 0], [-1, 0])]
    vectors = Vectors.of("m", [0, 1, 2, 3], rows)
    assert vectors.velocity() == pytest.approx([None, math.sqrt(2), math.sqrt(2), 0], abs=1e-4)
    assert vectors.curvature() == pytest.approx([None, None, math.pi / 2, None], abs=1e-4)


def test_the_frame_is_the_same_whichever_run_comes_first():
    chance = random.Random(2)
    a, b = (Vectors.of("m", [*range(n)], [[chance.gauss() for _ in range(8)] for _ in range(n)]) for n in (5, 9))
    shares, (points, _) = project([a, b])
    assert project([b, a])[1][1] == [pytest.approx(point, abs=1e-4) for point in points]
    assert shares == sorted(shares, reverse=True)
    assert project([Vectors.of("m", [0], [[1, 2]])]) == ([0, 0, 0], [[[0, 0, 0]]])
