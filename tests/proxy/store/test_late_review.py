from dataclasses import replace

import pytest

from proxy.records import Fact, Flag, Round
from proxy.store.database import counter, transaction
from proxy.store.read.filters import TurnFilter
from proxy.store.read.totals.facets import facets
from proxy.store.read.totals.stats import flag_rates
from proxy.store.read.turns import count_turns, load_turn
from proxy.store.write.deletion import delete_turn
from proxy.store.write.marks import dismiss_flag, mark_turn, rule_on_receipt
from proxy.store.write.turns import save_review
from tests.support.turns import make_turn, store

FINDINGS = {
    "flags": [Flag("tool_failed", evidence="No such file")],
    "specifics": [Fact("1905", "year", 0, 0, 4)],
    "names": [Fact("Bern", "name", 0, 8, 12)],
    "highlight": "It was 1905.",
    "fact_confidence": 0.25,
    "reviewed": True,
    "receipt": "tainted",
}


@pytest.fixture
def turn(db):
    turn = make_turn(status="awaiting_tools")
    store(db, turn)
    return turn


def review_late(db, turn, **other):
    with transaction(db):
        save_review(db, replace(turn, **FINDINGS | other))


def test_only_the_findings_are_stored_and_a_waiting_turn_counts_with_them(db, turn):
    mark_turn(db, turn.id, starred=True, note="Mine.")
    changes = counter(db, "changes")
    review_late(db, turn, status="error", answer="Stale.")
    assert load_turn(db, turn.id) == replace(turn, **FINDINGS, starred=True, note="Mine.")
    assert counter(db, "changes") == changes + 1
    assert count_turns(db, TurnFilter(flagged=True)) == facets(db, TurnFilter())["flagged"] == 1
    assert flag_rates(db, TurnFilter(), "model")["flag_rate"] == 1


def test_a_turn_that_has_gone_or_grown_is_left_alone(db, turn):
    grown = replace(turn, rounds=[*turn.rounds, Round(answer="More.")])
    store(db, grown)
    review_late(db, turn)
    assert load_turn(db, turn.id) == grown
    delete_turn(db, turn.id)
    review_late(db, grown)
    assert load_turn(db, turn.id) is None


def test_what_a_person_decided_outlasts_the_next_round_and_its_review(db, turn):
    review_late(db, turn)
    dismiss_flag(db, turn.id, 0, True)
    rule_on_receipt(db, turn.id, "approved")
    grown = replace(turn, rounds=[*turn.rounds, Round(answer="More.")])
    store(db, grown)
    review_late(db, grown)
    stored = load_turn(db, turn.id)
    assert ([flag.dismissed for flag in stored.flags], stored.receipt) == ([True], "approved")
