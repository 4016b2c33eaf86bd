"""Totals that are remembered, or kept by triggers, equal those that are counted afresh."""

import random

from proxy.records import Flag, Round, Usage
from proxy.store.read.filters import TurnFilter
from proxy.store.read.totals import periods
from proxy.store.read.totals.facets import facets
from proxy.store.read.totals.stats import flag_rates, numbers
from proxy.store.read.totals.trends import trends
from proxy.store.read.turns import count_turns
from proxy.store.read.usage.totals import usage
from proxy.store.write.deletion import delete_turn
from proxy.store.write.marks import mark_turn
from tests.support.turns import make_turn, store


def totals(db, wanted):
    return flag_rates(db, wanted, "day"), trends(db, wanted, "model"), numbers(db, wanted), usage(db, wanted, "model")


def test_totals_follow_every_kind_of_change(db):
    rng, ids = random.Random(0), []
    # Every turn has this word, and a search is never remembered.
    everything, searched = TurnFilter(), TurnFilter(q="owl")
    for step in range(60):
        if step < 10 or rng.random() < 0.6:
            name = rng.choice(ids) if ids and rng.random() < 0.4 else f"turn{step}"
            ids += [name] * (name not in ids)
            ending = rng.choice(["stop", "length"])
            turn = make_turn(
                "An owl?",
                id=name,
                days_ago=rng.randrange(40),
                model=rng.choice("ab"),
                reviewed=True,
                duration_s=step / 4,
                confidence=rng.choice([None, 0.5]),
                flags=[Flag("guessed", rng.choice(["note", "warning"]))],
                rounds=[Round("Hm.", finish_reason=ending, usage=Usage(step, 5), duration_s=step / 4)],
            )
            store(db, turn)
        elif rng.random() < 0.5:
            mark_turn(db, rng.choice(ids), starred=True, rating=rng.choice(["good", "bad"]))
        else:
            delete_turn(db, ids.pop(rng.randrange(len(ids))))
        assert totals(db, everything) == totals(db, searched)
        counts = facets(db, everything)
        assert counts == facets(db, searched)
        for name in ("flagged", "starred", "measured"):
            assert counts[name] == count_turns(db, TurnFilter(**{name: True}))
        assert counts["ratings"]["bad"] == count_turns(db, TurnFilter(rating="bad"))
    assert db.execute("SELECT count(*) FROM tallies WHERE id NOT IN (SELECT tally FROM turns)").fetchone() == (0,)


def test_only_the_period_that_changed_is_read_again(db):
    store(db, *(make_turn(id=f"turn{days}", days_ago=days) for days in (0, 20, 40)))
    reads = []

    def starred(db, part):
        reads.append(part)
        return periods.selected(db, part, "t.starred", "")

    assert periods.by_period(db, TurnFilter().select(), starred) == [(0,), (0,), (0,)]
    mark_turn(db, "turn20", starred=True)
    assert periods.by_period(db, TurnFilter().select(), starred) == [(0,), (1,), (0,)]
    assert len(reads) == 4
