import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proxy.analysis.text.regex import Regex
from tests.support.properties import seeded

PIECES = ["cat", "cats", " ", "\n", "42", '"', "." * 3997, "x" * 590, "7" * 5000]


@pytest.mark.parametrize("pattern", [r"\bcat\b", r"\d+", r"(?m)^cats?$", r"(?<=\d)cat", r'"[^"]{0,400}"', r"\.\Z"])
@seeded
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join), st.integers(0, 5000), st.integers(0, 20_000))
def test_windows_find_what_one_search_finds(pattern, text, start, end):
    ours, plain = Regex(pattern), re.compile(pattern)
    assert [m.span() for m in ours.finditer(text, start, end)] == [m.span() for m in plain.finditer(text, start, end)]
    assert ours.sub("-", text) == plain.sub("-", text)
