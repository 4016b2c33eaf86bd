"""The runner, with a kind of the test's own."""

import pytest

from introspection import jobs
from introspection.injection.battery import Inject, _Battery
from introspection.injection.scoring import garbled
from introspection.injection.trials import Condition
from introspection.jobs import JobKind, Params
from proxy.store.database import opened
from proxy.store.lab.jobs import ask_to_cancel
from tests.support.script import Gate, Raw, Reply, content, data, eventually, raw_json


class Count(Params):
    steps: int


async def count(job, params):
    said = job.state.setdefault("said", [])
    while len(said) < params.steps:
        turn = await job.ask({"messages": [{"role": "user", "content": "Next"}]}, "count", job.record.turn_id)
        said.append(turn.answer)
        await job.save("Counting", len(said), params.steps)


@pytest.fixture(autouse=True)
def _kind(monkeypatch):
    monkeypatch.setattr(jobs, "kind_named", lambda name: JobKind(Count, lambda params: "A count", count))


async def post(tap, path, **body):
    return await tap.http.post(f"{tap.viewer_url}/api/jobs{path}", json=body)


async def start(tap, steps=2):
    return (await post(tap, "", kind="count", params={"steps": steps})).raise_for_status().json()["id"]


async def reaching(tap, job_id, test):
    async def read():
        job = (await tap.get(f"/api/jobs/{job_id}")).json()
        return test(job) and job

    return await eventually(read)


@pytest.mark.parametrize("how", ["api", "another process", "restart", "failure"])
async def test_a_job_that_ends_early_keeps_its_steps_and_resumes(tap, upstream, how):
    second = raw_json({"error": "out of memory"}, 500) if how == "failure" else Reply(["Tw", Gate(), "o"])
    upstream.queue(Reply("One"), second, Reply("Two"))
    job_id = await start(tap)
    if how != "failure":
        await reaching(tap, job_id, lambda job: job["arriving"] and job["arriving"]["text"] == "Tw")
        assert (await post(tap, f"/{job_id}/resume")).status_code == 400
    if how == "api":
        await post(tap, f"/{job_id}/cancel")
    elif how == "restart":
        await tap.restart()
    elif how == "another process":
        with opened(tap.data_dir / "thinktap.db") as db:
            ask_to_cancel(db, job_id)
    job = await reaching(tap, job_id, lambda job: job["status"] != "running")
    assert job["status"] == {"restart": "interrupted", "failure": "error"}.get(how, "cancelled")
    assert (job["state"], job["done"], job["total"]) == ({"said": ["One"]}, 1, 2)
    await post(tap, f"/{job_id}/resume")
    job = await reaching(tap, job_id, lambda job: job["status"] == "done")
    assert (job["state"], job["calls"], job["error"]) == ({"said": ["One", "Two"]}, 3, None)


async def test_deleting_its_turn_deletes_a_job(tap, upstream):
    upstream.queue(Reply("One"))
    job = await reaching(tap, await start(tap, 1), lambda job: job["status"] == "done")
    assert [each["id"] for each in (await tap.get("/api/jobs", turn=job["turn_id"])).json()["jobs"]] == [job["id"]]
    assert (await tap.get("/api/jobs", kind="other")).json() == {"jobs": []}
    await tap.http.delete(f"{tap.viewer_url}/api/turns/{job['turn_id']}")
    assert (await tap.get(f"/api/jobs/{job['id']}")).status_code == 404


async def test_a_job_whose_process_was_killed_counts_as_interrupted(tap, upstream):
    upstream.queue(Reply("One"))
    job = await reaching(tap, await start(tap, 1), lambda job: job["status"] == "done")
    with tap.database() as db:
        db.execute("UPDATE jobs SET status = 'running', alive_at = alive_at - 60")
    assert (await tap.get(f"/api/jobs/{job['id']}")).json()["status"] == "interrupted"


async def test_refusals(tap):
    assert "steps" in (await post(tap, "", kind="count", params={"steps": "many"})).json()["error"]["message"]
    tap.configure("thoughts.enabled = false")
    assert "recording is off" in (await post(tap, "", kind="count", params={"steps": 1})).text


async def test_a_job_can_be_stopped_while_the_database_is_locked(tap, upstream, monkeypatch):
    monkeypatch.setattr(jobs, "_LOCK_PATIENCE_S", 0.05)
    upstream.queue(Reply(["On", gate := Gate(), "e"]))
    job_id = await start(tap)
    await gate.reached()
    with tap.database() as db:
        db.execute("BEGIN IMMEDIATE")
        assert (await post(tap, f"/{job_id}/cancel")).status_code == 200
        db.execute("ROLLBACK")
    assert (await reaching(tap, job_id, lambda job: job["status"] != "running"))["status"] == "cancelled"


async def test_bytes_that_are_no_text_do_not_end_an_injection_trial(tap, upstream, monkeypatch):
    async def one_trial(job, params):
        settings = Inject(model="m", data_dir="d", concepts=["fire", "ocean"], units={"middle": 1})
        trial = await _Battery(job, settings, None, None)._trial(job.runtime.upstream, Condition(), 1, "battery")
        job.state.update(text=trial.open.text, garbled=garbled(trial))

    monkeypatch.setattr(jobs, "kind_named", lambda name: JobKind(Count, lambda params: "A trial", one_trial))
    upstream.pages["/apply-template"] = raw_json({"prompt": "Asked"})
    upstream.queue(Raw(content("The "), data({"error": {"message": "Failed to parse input at pos 2: The s\ufffda"}})))
    job = await reaching(tap, await start(tap), lambda job: job["status"] != "running")
    assert (job["error"], job["state"]) == (None, {"text": "The s\ufffda", "garbled": True})
