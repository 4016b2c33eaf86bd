"""The parts of the converter. The real-server tests load what it makes."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from introspection.launcher.convert import interleave_rotary, read_tensors
from proxy.errors import UserError


def write_safetensors(path, tensors, dtype="BF16"):
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, weights in tensors.items():
        packed = (weights.view(np.uint32) >> 16).astype("<u2").tobytes()
        header[name] = {"dtype": dtype, "shape": weights.shape, "data_offsets": [len(data), len(data) + len(packed)]}
        data += packed
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)
    return path


# Eight significant bits are all that bfloat16 keeps.
exact = st.builds(lambda digits, power: digits * 2.0**power, st.integers(-255, 255), st.integers(-30, 30))


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.lists(st.tuples(exact, exact), min_size=1, max_size=4), max_size=3))
def test_bfloat16_is_read_exactly(tmp_path_factory, matrices):
    tensors = {f"layer.{i}": np.array(rows, np.float32) for i, rows in enumerate(matrices)}
    path = write_safetensors(tmp_path_factory.mktemp("model") / "model.safetensors", tensors)
    assert {name: weights.tolist() for name, weights in read_tensors(path)} == {
        name: weights.tolist() for name, weights in tensors.items()
    }


def test_another_number_format_is_refused(tmp_path):
    path = write_safetensors(tmp_path / "model.safetensors", {"norm": np.ones(2, np.float32)}, dtype="F16")
    with pytest.raises(UserError, match="norm is F16"):
        list(read_tensors(path))


def test_rotary_halves_are_paired_within_each_head():
    rows = np.arange(8, dtype=np.float32).reshape(8, 1)
    assert interleave_rotary(rows, heads=2).ravel().tolist() == [0, 2, 1, 3, 4, 6, 5, 7]
