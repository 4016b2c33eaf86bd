from contextlib import closing
from datetime import UTC, datetime

import pytest

from introspection.tools.builtin import builtin_tools, get_datetime, time_until
from proxy.store import database
from proxy.store.pool import Readers
from proxy.tools.own_tool import ToolFailedError
from tests.support.turns import make_turn, store

# Noon in Paris, on the day before its clocks go forward.
NOW = datetime(2026, 3, 28, 11, tzinfo=UTC)


def test_the_time_in_a_zone():
    assert get_datetime({"timezone": "Asia/Tokyo"}, NOW) == "Saturday 2026-03-28T20:00:00+09:00 (JST)"
    assert datetime.fromisoformat(get_datetime({}, NOW).split()[1]) == NOW


@pytest.mark.parametrize(
    ("when", "said"),
    [
        ("2026-03-29T12:00", "+02:00 (CEST) is in 23 hours. By the calendar that is 1 day."),
        ("9:30", "2026-03-29T09:30:00+02:00 (CEST) is in 20 hours, 30 minutes."),
        ("12:01", "is in 1 minute."),
        ("2026-03-26", "was 2 days, 12 hours ago. By the calendar that is 2 days."),
        ("2026-03-28T13:00Z", "is in 2 hours."),
    ],
)
def test_time_until(when, said):
    assert said in time_until({"when": when, "timezone": "Europe/Paris"}, NOW)


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ({"when": "2026-03-29T02:30", "timezone": "Europe/Paris"}, "clocks go forward"),
        ({"when": "soon"}, "when must be like"),
        ({}, "when must be like"),
        ({"when": "0001-01-01", "timezone": "Asia/Tokyo"}, "when must be like"),
        ({"when": 5}, "when must be text"),
        *(({"when": "12:00", "timezone": zone}, "no time zone") for zone in ("Mars", "Europe", "../x", "\0")),
    ],
)
def test_bad_arguments_are_named(arguments, problem):
    with pytest.raises(ToolFailedError, match=problem):
        time_until(arguments, NOW)


@pytest.mark.parametrize("agent", ["me", ""])
async def test_introspect_sees_only_its_own_agent(tmp_path, agent):
    path, foreign = database.prepare(tmp_path), make_turn("Secret?", agent="other", conversation="here")
    mine = [make_turn(f"Asked {place}?", agent=agent, conversation=place) for place in ("here", "elsewhere")]
    with database.opened(path) as db:
        store(db, *mine, foreign)
    with closing(Readers(path, 1)) as readers:
        run, caller = builtin_tools(readers)[0].run, make_turn(agent=agent, conversation="here")
        assert "Asked here?" in await run({}, caller)
        assert "Asked elsewhere?" in await run({"turn_id": mine[1].id}, caller)
        with pytest.raises(ToolFailedError, match="no turn has the id"):
            await run({"turn_id": foreign.id}, caller)
