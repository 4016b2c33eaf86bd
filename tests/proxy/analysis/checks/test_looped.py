import pytest

from proxy.analysis.checks.cut_off import cut_off
from proxy.analysis.checks.looped import looped
from proxy.wire.dialects.base import Message
from tests.proxy.analysis.checks.cases import calling, case, reply, severities


@pytest.mark.parametrize(
    "text",
    [
        "Right. " + "I need to check again. " * 8,
        "the " * 100,
        "我需要再检查一下这个问题。" * 20,
        "".join(f"{n}. The museum is open on Sundays.\n" for n in range(1, 9)),
        "".join(f"Maybe {n}. Wait, that cannot be the right answer here. " for n in range(9)),
    ],
)
def test_text_that_repeats(text):
    for round_, part in ((reply(text), "answer"), (reply("Four.", text), "thinking")):
        [flag] = looped(case(round_))
        assert (flag.severity, flag.part) == ("warning", part)
        assert text.count(flag.evidence[3:]) >= 4


@pytest.mark.parametrize(
    "text",
    [
        "=" * 400,
        "| yes | no |\n" * 40,
        "```\n" + "print('hello there')\n" * 30 + "```",
        "".join(f"Seven times {n} is equal to {7 * n} exactly.\n" for n in range(30)),
    ],
)
def test_rules_tables_code_and_lists(text):
    assert severities(looped, reply(text)) == []


def test_repeats_are_excused_unless_they_run_until_stopped():
    text = "I will not be late again. " * 20
    for fields in ({"user": "Write it 20 times."}, {"kind": "structured"}):
        assert severities(looped, reply(text), **fields) == []
        assert severities(looped, reply(text, finish="length"), **fields) == ["warning"]


def test_the_same_call_again_and_again():
    same = calling("search", '{"a":1,"b":2}'), calling("search", '{"b": 2, "a": 1}')
    assert severities(looped, *same, reply("No.")) == []
    assert severities(looped, *same, same[0], reply("No.")) == ["warning"]
    assert severities(looped, *[calling("a"), calling("b")] * 3, reply("No.")) == ["warning"]


def test_progress_is_no_loop():
    edits = [round_ for n in range(8) for round_ in (calling("edit", str(n)), calling("test"))]
    assert severities(looped, *edits, reply("Fixed.")) == []
    results = [Message("tool", state) for state in ("queued", "running", "done")]
    assert severities(looped, *[calling("status")] * 3, reply("Built."), history=results) == []


def test_a_loop_that_reached_the_limit_is_not_advised_a_higher_one():
    [flag] = cut_off(case(reply("", "Hold on, that cannot be it. " * 30, finish="length")))
    assert "circles" in flag.detail and "stop_loops" in flag.detail
