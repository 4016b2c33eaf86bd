"""What a page may ask of a replay, and the order of blind votes."""

import httpx
import pytest

from tests.support.script import Reply, eventually


async def post(tap, path, **body):
    async with httpx.AsyncClient(trust_env=False) as http:
        return await http.post(tap.viewer_url + path, json=body)


async def test_a_page_names_no_file_and_only_servers_of_the_settings(tap, start_upstream):
    await tap.record()
    other = await start_upstream()
    for change in ({"upstream": other.url}, {"upstream": "nameless"}, {"system_file": "prompt.txt"}):
        for path, more in (("/api/jobs", {"kind": "replay"}), ("/api/replays/plan", {})):
            assert (await post(tap, path, params={"change": change}, **more)).status_code == 400
    assert (await tap.get("/api/jobs")).json()["jobs"] == other.asked == []
    [server] = (await tap.get("/api/replays/choices")).json()["servers"]
    assert (await post(tap, "/api/replays/plan", params={"change": {"upstream": server["name"]}})).json()["turns"] == 1


@pytest.mark.parametrize("path", ["/api/replays/gone", "/api/replays/gone/votes", "/api/replays/choices?system_of=x"])
async def test_what_is_not_stored_is_a_404(tap, path):
    async with httpx.AsyncClient(trust_env=False) as http:
        assert (await http.get(tap.viewer_url + path)).status_code == 404


async def test_pairs_come_once_each_in_any_order_and_on_either_side(tap, upstream):
    upstream.queue(*[Reply("Old.")] * 30, *[Reply("New.")] * 30)
    for number in range(30):
        turn = await tap.record(f"Question {number}?")
    job = (await post(tap, "/api/jobs", kind="replay", params={})).json()["id"]

    async def is_done():
        return (await tap.get(f"/api/jobs/{job}")).json()["status"] == "done"

    await eventually(is_done)
    before = (await tap.get(f"/api/replays/{job}")).json()
    path, seen = f"/api/replays/{job}/votes", {}
    state = (await tap.get(path)).json()
    while pair := state["next"]:
        assert pair["position"] not in seen
        seen[pair["position"]] = choice = "first" if "Old" in pair["first"]["html"] else "second"
        state = (await post(tap, path, position=pair["position"], choice=choice)).json()
    assert set(seen.values()) == {"first", "second"}
    assert list(seen) != sorted(seen)
    assert state == {"next": None, "votes": 30, "words": "There are enough votes to tell."}
    assert (await tap.get(f"/api/replays/{job}")).json()["tally"]["winner"] == "a"
    async with httpx.AsyncClient(trust_env=False) as http:
        await http.patch(f"{tap.viewer_url}/api/turns/{turn['id']}", json={"rating": "good"})
    assert (before["reference"], sum((await tap.get(f"/api/replays/{job}")).json()["reference"].values())) == (None, 1)
    assert (await post(tap, path, position=99, choice="tie")).status_code == 404
