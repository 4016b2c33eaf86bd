import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proxy.analysis.thinking.omitted_thoughts import MOST_POINTS, raised, unsaid
from proxy.records import Round
from tests.support.turns import make_turn

ASKED, SAID = "When was the Millau bridge opened?", "It opened in 2004."
DOUBT = "I'm not sure whether the ceremony came a year later."
OTHER = "Or perhaps they mean the medieval crossing downstream."
QUESTION = "Did heavy lorries have to wait until spring?"


def left_out(reasoning, answer=SAID):
    return [(point.kind, point.text) for point in unsaid(make_turn(ASKED, answer, reasoning))]


def test_points_are_quoted_best_first_with_their_round():
    rounds = [Round(f"💜 Good. {QUESTION} {OTHER}"), Round(f"Hm. {DOUBT}", SAID)]
    turn = make_turn(ASKED, rounds=rounds)
    assert [(p.kind, p.round, p.text) for p in unsaid(turn)] == [
        ("doubt", 1, DOUBT),
        ("alternative", 0, OTHER),
        ("question", 0, QUESTION),
    ]
    assert [rounds[p.round].reasoning[p.start : p.end] for p in raised(turn)] == [QUESTION, OTHER, DOUBT]


@pytest.mark.parametrize(
    "reasoning",
    [
        f"{DOUBT} No, it was that December.",
        "Was the Millau bridge opened?",
        "I'm not sure whether bullet points would suit this.",
        "Maybe the user is unsure about French geography.",
        "Alternatively, maybe there's a different approach.",
        "Or perhaps the tunnel was meant, but that seems unlikely.",
        "Hmm, but I'm not sure about that.",
        "Or maybe they're curious about French motorways.",
        "If we assume four years of building, it fits.",
        'They wrote "I am not sure about the ceremony" earlier.',
        "```\n# I'm not sure about the ceremony\n```",
    ],
)
def test_noise_is_not_raised(reasoning):
    assert left_out(reasoning) == []


def test_what_the_answer_takes_up_was_said():
    assert left_out(OTHER, f"{SAID} The medieval crossing downstream is far older.") == []
    assert left_out(DOUBT, f"{SAID} The ceremony probably came a year later.") == []
    assert left_out(DOUBT, "") == []


def test_a_doubt_stated_as_fact_is_still_unsaid():
    assert left_out(DOUBT, f"{SAID} The ceremony came a year later.") == [("doubt", DOUBT)]


def test_repeats_count_once_and_only_a_few_are_given():
    assert len(left_out(f"{DOUBT} I am unsure if the ceremony came later. " * 50)) == 1
    many = " ".join(f"I'm not sure about the {part}." for part in ("piers", "deck", "tolls", "masts", "cables"))
    assert len(left_out(many)) == MOST_POINTS


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.sampled_from([DOUBT, OTHER, QUESTION, " ", "\n", "`", '"']) | st.text(max_size=8)).map("".join))
def test_every_point_is_an_exact_quote(reasoning):
    turn = make_turn(ASKED, SAID, reasoning)
    assert all(reasoning[point.start : point.end] == point.text for point in raised(turn))
    assert set(unsaid(turn)) <= set(raised(turn))
