from dataclasses import replace

import pytest

from proxy.analysis.checks.registry import CHECKS, OWN_CHECKS, codes_in, flag_bits, register

RELEASED = """promised_tool guessed date_math leaked tool_failed bad_tool_call no_answer cut_off looped broke_character
low_confidence overconfident ungrounded no_trace"""


def test_released_bits_never_move():
    for bit, code in enumerate(RELEASED.split()):
        assert (flag_bits([code]), codes_in(1 << bit)) == (1 << bit, [code])
    assert (flag_bits(["mine", "yours"]), codes_in(1 << 62)) == (1 << 62, [OWN_CHECKS])


@pytest.mark.parametrize(("code", "bit"), [("guessed", 40), (OWN_CHECKS, 40), ("new", 1), ("new", 62), ("new", -1)])
def test_a_taken_code_or_bit_is_refused(code, bit):
    with pytest.raises(ValueError, match=code):
        register(replace(CHECKS["guessed"], code=code, bit=bit))
