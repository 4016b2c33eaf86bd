"""Property tests are seeded and quick."""

from itertools import pairwise

from hypothesis import settings
from hypothesis import strategies as st

seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)
cut_points = st.lists(st.integers(0, 10_000), max_size=30)


def cut(data, points):
    """`data` in pieces, none of them empty."""
    edges = sorted({0, len(data), *(point % (len(data) + 1) for point in points)})
    return [data[start:end] for start, end in pairwise(edges)]
