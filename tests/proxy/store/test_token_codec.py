from hypothesis import given
from hypothesis import strategies as st

from proxy.records import Alternative, Token
from proxy.store.token_codec import decode, encode
from tests.support.properties import seeded

texts = st.text(st.characters(codec="utf-8"), max_size=4)
logprobs = st.integers(0, 10**6).map(lambda scaled: -scaled / 10_000)
ids = st.none() | st.integers(0, 2**40)
alternatives = st.lists(st.builds(Alternative, texts, logprobs, ids), max_size=3)
parts = st.sampled_from(["thinking", "answer", "tool_call", "other"])


@seeded
@given(
    st.lists(st.builds(Token, texts, parts, st.integers(0, 99), st.none() | logprobs, ids, alternatives, st.booleans()))
)
def test_tokens_come_back_as_they_were(tokens):
    assert decode(encode(tokens)) == tokens
