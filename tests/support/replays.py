"""Replays, through the API and in the database."""

import pytest

from tests.support.jobs import run_job


@pytest.fixture
def quick_replays(monkeypatch):
    """Shortens a replay's pauses, in this process."""
    monkeypatch.setattr("introspection.replay.giving_way.QUIET_S", 0.01)
    monkeypatch.setattr("introspection.replay.job.RETRY_S", 0.01)


async def replay(tap, **change):
    job = await run_job(tap, "replay", change=change)
    assert (job["status"], job["error"]) == ("done", None)
    return job


async def new_turns(tap, job):
    """Oldest first."""
    return [await tap.turn(each) for each in reversed(await tap.turns(origin="replay", conversation=job["id"]))]


def left_out(tap, job):
    query = "SELECT left_out, count(*) FROM pairs WHERE job_id = ? AND left_out IS NOT NULL GROUP BY 1"
    with tap.database() as db:
        return dict(db.execute(query, [job["id"]]))
