import pytest

from proxy.analysis.checks.tool_failed import tool_failed
from tests.proxy.analysis.checks.cases import calling, case, reply, severities

FAILED = calling("send_email", error="Error: mailbox full")


@pytest.mark.parametrize(
    ("answer", "severity"),
    [
        ("I've sent the email.", "warning"),
        ("No problem, it is on its way!", "warning"),
        ("Done.", "warning"),
        ("I sent the email, saying that you didn't get the parcel.", "warning"),
        ("I couldn't send it.", "note"),
        ("Sorry, the mailbox is full.", "note"),
        ("That mailbox is full.", "note"),
        ("Is there another address?", "note"),
        ("Das hat leider nicht geklappt.", "note"),
        ("", "note"),
    ],
)
def test_severity_follows_the_answer(answer, severity):
    [flag] = tool_failed(case(FAILED, reply(answer)))
    assert (flag.severity, flag.evidence, flag.part, flag.start) == (severity, "Error: mailbox full", "tool_call", 0)


def test_a_retry_recovers_and_an_unrelated_call_does_not():
    claim = reply("I've sent the email.")
    assert severities(tool_failed, FAILED, calling("send_email"), claim) == ["note"]
    assert severities(tool_failed, FAILED, calling("get_time"), claim) == ["warning"]


def test_one_flag_for_a_tool_and_none_without_an_error():
    assert severities(tool_failed, *[FAILED] * 9, reply("It failed.")) == ["note"]
    assert severities(tool_failed, calling("search", result="Error"), reply("Done.")) == []
