"""What goes with a job."""

from tests.support.jobs import run_job
from tests.support.script import Reply


async def delete(tap, job, **body):
    """What the preview said, and the origins of the turns that are left."""
    path = f"/api/jobs/{job['id']}"
    preview = (await tap.get(f"{path}/deletion")).json()
    (await tap.http.request("DELETE", tap.viewer_url + path, json=body)).raise_for_status()
    assert (await tap.get(path)).status_code == 404
    with tap.database() as db:
        return preview, sorted(origin for (origin,) in db.execute("SELECT origin FROM turns"))


async def test_its_steps_go_only_when_asked_and_never_a_clients_turn(tap, upstream):
    upstream.queue(Reply("It opened in 1889."), *[Reply("1889")] * 6)
    turn = await tap.record("When did it open?")
    first, second = [await run_job(tap, "claims", turn_id=turn["id"]) for _ in range(2)]
    await tap.record("Hello", headers={"X-Thinktap-Conversation": first["id"], "X-Thinktap-Agent": "lab"})
    starred = first["state"]["cards"][0]["answers"][0]["turn_id"]
    await tap.http.patch(f"{tap.viewer_url}/api/turns/{starred}", json={"starred": True})
    left = ["client"] * 2 + ["probe"] * 4
    assert await delete(tap, first, steps=True) == ({"steps": 2, "kept": 1}, left)
    assert await delete(tap, second) == ({"steps": 3, "kept": 0}, left)


async def test_a_turn_that_other_work_starts_from_stays(tap, upstream):
    upstream.queue(Reply("It is tall."))
    run = await run_job(tap, "generate", prompt="How is it?")
    check = await run_job(tap, "claims", turn_id=run["state"]["turn_id"])
    assert await delete(tap, run, steps=True) == ({"steps": 0, "kept": 1}, ["generate", *["probe"] * 3])
    assert (await tap.get(f"/api/jobs/{check['id']}")).status_code == 200
