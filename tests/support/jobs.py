"""The lab's jobs, through the API."""

from dataclasses import asdict

from introspection.replay.judging import replay_result
from tests.support.script import eventually
from thinktap.commands.filter_options import open_store


async def run_job(tap, kind, **params):
    """Gives the job once it has ended."""
    started = await tap.http.post(f"{tap.viewer_url}/api/jobs", json={"kind": kind, "params": params})

    async def ended():
        job = (await tap.get(f"/api/jobs/{started.raise_for_status().json()['id']}")).json()
        return job["status"] != "running" and job

    return await eventually(ended)


def parting_for(tap, job):
    """A finished replay's token-by-token scores."""
    assert job["error"] is None
    with open_store(tap.data_dir) as db:
        return asdict(replay_result(db, job["id"]))["parting"]
