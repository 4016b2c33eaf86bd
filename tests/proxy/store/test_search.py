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


@pytest.mark.parametrize(
    ("typed", "ids"),
    [
        ("doesn't", ["curly", "straight"]),
        ("doesn’t", ["curly", "straight"]),
        ("'tis", ["curly", "straight"]),
        ("d[‘key’]", ["curly", "straight"]),
        ("“it fly”", ["curly", "straight"]),
        ("“fly it”", []),
        ("why doesn't it fly?", ["curly", "straight"]),
        ('"it fly?"', ["curly", "straight"]),
        ("fly ?", ["curly", "straight"]),
        ("?", ["straight"]),
        ("fly??", []),
    ],
)
def test_the_shape_of_quotes_and_a_closing_question_mark_do_not_matter(db, typed, ids):
    store(db, make_turn("Why doesn't it fly?", "'Tis d['key'].", id="straight"))
    store(
        db, make_turn("Why doesn’t it fly", "’Tis d[‘key’].", id="curly"), make_turn("Does it", "Tis d[key].", id="no")
    )
    turns = list_turns(db, TurnFilter(q=typed), 10).turns
    assert sorted(turn["id"] for turn in turns if turn["match"]) == ids == sorted(turn["id"] for turn in turns)


def test_no_query_is_a_syntax_error(found):
    @seeded
    @given(st.text(st.sampled_from("\"'*^:(){}-+,.%_\\ \0aN天\u0e31²"), max_size=12))
    def check(typed):
        assert set(found(typed)) <= {"cafe", "tokyo", "code", "heart"}

    check()
