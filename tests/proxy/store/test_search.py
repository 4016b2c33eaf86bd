import pytest
from hypothesis import given
from hypothesis import strategies as st

from proxy.store.read.filters import TurnFilter
from proxy.store.read.turns import list_turns
from tests.support.properties import seeded
from tests.support.turns import make_turn, store


@pytest.fixture
def found(db):
    store(
        db,
        make_turn("Where is the café?", "In Paris.", "They mean the famous one", id="cafe"),
        make_turn("東京の天気は?", "今日は晴れです。", id="tokyo"),
        make_turn("Is C++ 50% faster?", "a -> b OR NOT c", id="code", note="benchmark it"),
        make_turn("And C?", "In 50 ways. 💜", id="heart"),
    )
    return lambda typed: [turn["id"] for turn in list_turns(db, TurnFilter(q=typed), 10).turns]


@pytest.mark.parametrize(
    ("typed", "ids"),
    [
        ("CAFE", ["cafe"]),
        ("famo paris", ["cafe"]),
        ('"famous one"', ["cafe"]),
        ('"one famous"', []),
        ("benchmark", ["code"]),
        ("天気", ["tokyo"]),
        ("気天", []),
        ("c++", ["code"]),
        ("50%", ["code"]),
        ("->", ["code"]),
        ("OR NOT", ["code"]),
        ("💜", ["heart"]),
        ("text:paris", []),
    ],
)
def test_search(found, typed, ids):
    assert found(typed) == ids


def test_no_query_is_a_syntax_error(found):
    @seeded
    @given(st.text(st.sampled_from("\"'*^:(){}-+,.%_\\ \0aN天\u0e31²"), max_size=12))
    def check(typed):
        assert set(found(typed)) <= {"cafe", "tokyo", "code", "heart"}

    check()
