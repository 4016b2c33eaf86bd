import pytest

from proxy.analysis.checks.date_math import date_math
from tests.proxy.analysis.checks.cases import calling, case, reply, severities

SUM = "Today is March 3. Adding 10 days gives March 13."


@pytest.mark.parametrize(
    "thinking",
    [
        SUM,
        "Today is Tuesday, so three days from now is Friday.",
        "From December 3 to December 25 is 22 days.",
        "2026-01-30 + 5 days = 2026-02-04.",
        "It's 3:15 pm now, plus 45 minutes makes 4:00 pm.",
        "June has 30 days, so 12 days are left.",
        "Today is the 3rd. Add two weeks. That gives the 17th.",
    ],
)
def test_a_date_worked_out(thinking):
    [flag] = date_math(case(reply("Soon.", thinking), tools=["get_datetime"]))
    assert (flag.severity, flag.basis) == ("warning", "account")


@pytest.mark.parametrize(
    "thinking",
    [
        "For a firm yolk add 5 minutes, so 11 minutes in all.",
        "The dough rests, and 2 days later it is 2 days old.",
        "The user asks what day is 10 days from today.",
        "Today is Monday and the trip is 3 days.",
        "Today is March 3, and I need the date in 10 days.",
    ],
)
def test_other_sums_and_questions(thinking):
    assert severities(date_math, reply("Soon.", thinking), tools=["get_datetime"]) == []


@pytest.mark.parametrize("name", ["clock", "time_until", "mcp__time__get_current_time", "getDate", "add_days_to_date"])
def test_date_tools_by_name(name):
    assert severities(date_math, reply("Soon.", SUM), tools=[name]) == ["warning"]


@pytest.mark.parametrize("name", ["update_file", "set_timer", "travel_time", "set_due_date", "almanac"])
def test_other_tools_count_only_if_listed(name):
    assert severities(date_math, reply("Soon.", SUM), tools=[name]) == []
    assert severities(date_math, reply("Soon.", SUM), tools=[name], review={"date_tools": [name]}) == ["warning"]


def test_the_tool_was_used():
    assert severities(date_math, calling("clock"), reply("Soon.", SUM), tools=["clock"]) == []
