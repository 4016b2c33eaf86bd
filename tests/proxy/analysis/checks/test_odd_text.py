from importlib import import_module

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proxy.analysis.thinking.highlight import highlight
from proxy.analysis.tool_use.errors import error_line
from proxy.wire.dialects.base import Tool
from tests.proxy.analysis.checks.cases import calling, case, reply
from tests.support.properties import seeded

CODES = """promised_tool guessed date_math leaked tool_failed bad_tool_call no_answer cut_off looped broke_character
garbled bad_format wrong_language thinking_cut"""
CHECKS = {code: getattr(import_module(f"proxy.analysis.checks.{code}"), code) for code in CODES.split()}
PIECES = [
    *(" ", "\n", ". ", "a", "1", '"', "“", "`", "```", "{", "[", "İ", "Okay, ", "the user wants ", "</think>"),
    *("I'll call ", "clock ", "I've sent ", "the email ", "I don't know ", "in 3 days ", "is Friday", "As an AI, I "),
    *("<tool_call>", '{"name":', '"clock"', "}", "<function=clock>", "<parameter=a>", "Error: ", '{"error":'),
    *("<|im_end|>", "user\n", "\nUser: ", "aя ", "层"),
]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=30).map("".join)


def review(thinking, answer, finish="stop"):
    rounds = [calling("send_email", answer, error=error_line(answer))] if finish == "length" else []
    rounds.append(reply(answer, thinking, finish))
    whole = case(*rounds, tools=["clock", Tool("send_email", schema={"type": "object"})], system="You are Mara.")
    for code, check in CHECKS.items():
        flags = list(check(whole))
        assert len(flags) <= 3
        for flag in flags:
            assert flag.code == code
            if flag.part in ("thinking", "answer"):
                assert flag.evidence == {"thinking": thinking, "answer": answer}[flag.part][flag.start : flag.end] != ""
    assert len(highlight(rounds)) <= 200
    assert len(error_line(answer) or "") <= 200


@seeded
@given(texts, texts, st.sampled_from(["stop", "length"]))
def test_every_flag_quotes_its_place(thinking, answer, finish):
    review(thinking, answer, finish)


@pytest.mark.parametrize("piece", PIECES)
def test_long_runs_of_one_piece(piece):
    text = piece * (20_000 // len(piece))
    review(text, text)
