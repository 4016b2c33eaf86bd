import pytest

from proxy.analysis.review import review
from proxy.config.schema import Config
from proxy.records import Flag, Round, ToolCall
from proxy.store.read.filters import TurnFilter
from proxy.store.read.turns import count_turns, load_turn
from proxy.store.write import rereview
from proxy.store.write.marks import dismiss_flag
from tests.support.turns import make_turn, store


@pytest.mark.parametrize("dismissed", [True, False])
def test_a_review_keeps_what_the_reader_decided_while_it_ran(db, monkeypatch, dismissed):
    flag = Flag("cut_off", evidence="Once upon a", dismissed=not dismissed)
    store(db, make_turn(id="a", rounds=[Round(answer="Once upon a", finish_reason="length")], flags=[flag]))

    def interrupted(case, on_failure):
        review(case, on_failure)
        dismiss_flag(db, "a", 0, dismissed)

    monkeypatch.setattr(rereview, "review", interrupted)
    assert rereview.review_again(db, TurnFilter(), Config(), lambda *_: None, pytest.fail).changed == 1
    assert [flag.dismissed for flag in load_turn(db, "a").flags] == [dismissed]
    assert count_turns(db, TurnFilter(flagged=not dismissed)) == 1


def test_a_loop_that_waits_for_tools_is_reviewed_and_goes_on_waiting(db):
    rounds = [Round(tool_calls=[ToolCall("read", "{not json")], finish_reason="tool_calls")]
    store(db, make_turn(id="a", rounds=rounds, status="awaiting_tools"))
    config = Config.model_validate({"receipts": {"mode": "hold"}})
    assert rereview.review_again(db, TurnFilter(), config, lambda *_: None, pytest.fail).reviewed == 1
    turn = load_turn(db, "a")
    assert (turn.status, turn.reviewed, turn.receipt) == ("awaiting_tools", True, None)
    assert "no_answer" not in [flag.code for flag in turn.flags]
