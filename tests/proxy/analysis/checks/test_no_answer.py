import pytest

from proxy.analysis.checks.no_answer import no_answer
from tests.proxy.analysis.checks.cases import calling, case, reply, severities


@pytest.mark.parametrize("finish", ["length", "stop"])
def test_thinking_used_everything(finish):
    [flag] = no_answer(case(reply(" \n", "still going", finish)))
    assert (flag.severity, flag.evidence) == ("warning", "still going")


def test_nothing_after_a_tool():
    rounds = calling("search", answer="Looking."), reply()
    assert severities(no_answer, *rounds) == ["warning"]
    assert severities(no_answer, *rounds, kind="agent") == ["note"]


def test_a_completion_with_nothing_to_add_is_a_note():
    assert severities(no_answer, reply(api="completions"), kind="structured") == ["note"]
    assert severities(no_answer, reply(), kind="structured") == ["warning"]


@pytest.mark.parametrize(
    ("answer", "expected"),
    [("I lost my thread!", ["warning"]), ("I lost my thread. Again?", ["warning"]), ("Sorry, it is 4.", []), ("4", [])],
)
def test_fallback_lines(answer, expected):
    assert (
        severities(no_answer, reply(answer), review={"fallback_lines": ["i lost my thread", "Sorry", ""]}) == expected
    )


def test_other_endings_are_not_missing_answers():
    assert severities(no_answer, calling("search"), status="interrupted") == []
    assert severities(no_answer, reply("", "So", None), status="cancelled") == []
    assert severities(no_answer, reply(finish=None, error="HTTP 500"), status="error") == []
