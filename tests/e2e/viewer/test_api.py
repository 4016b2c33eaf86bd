"""The side port: health, the list of turns, one turn, and metrics."""

import pytest

from tests.support.personalities import LlamaServer
from tests.support.script import Gate, Reply, raw_json

AWKWARD_NAME = 'a"b\\n{}'


async def listed(tap, **filters):
    return [turn["user_text"] for turn in await tap.turns(**filters)]


async def test_health_does_not_depend_on_the_model_server(tap, upstream):
    await upstream.stop()
    assert (await tap.get("/healthz")).status_code == 200


async def test_an_empty_list(tap):
    response = await tap.get("/api/turns")
    assert response.json() == {"turns": [], "next": None, "terms": []}
    assert response.headers["Content-Type"].startswith("application/json")


async def test_a_turn_has_the_public_fields(tap):
    turn = await tap.record()
    public = {"id", "started_at", "agent", "conversation", "model", "kind", "origin", "parent_id", "status"}
    public |= {"user_text", "answer", "confidence"}
    assert turn.keys() >= public | {"delivered", "fact_confidence", "flags", "starred", "note", "rounds"}
    assert turn["rounds"][0].keys() >= {"reasoning", "answer", "finish_reason", "tool_calls", "tokens", "context"}
    assert turn["started_at"].endswith("Z")
    (summary,) = await tap.turns()
    assert {key: summary[key] for key in public} == {key: turn[key] for key in public}


@pytest.mark.parametrize("turn_id", ["0123456789abcdef", "%27%20OR%201=1", "%00", "%FF"])
async def test_an_unknown_turn_is_a_404(tap, turn_id):
    await tap.record()
    response = await tap.http.get(f"{tap.viewer_url}/api/turns/{turn_id}")
    assert response.status_code == 404
    assert "error" in response.json()


async def test_pages_run_newest_first_and_are_not_shifted_by_new_turns(tap):
    for number in range(4):
        await tap.record(str(number))
    first = (await tap.get("/api/turns", limit=2)).json()
    await tap.record("new")
    second = (await tap.get("/api/turns", limit=2, cursor=first["next"])).json()
    assert [turn["user_text"] for turn in first["turns"] + second["turns"]] == ["3", "2", "1", "0"]
    assert second["next"] is None


async def test_filters(tap, upstream):
    upstream.queue(Reply("They hum.", reasoning="Wings beat."), Reply("東京です"), Reply("Bee talk"))
    await tap.record("Bees?", prefix="/agent/luna", headers={"X-Thinktap-Conversation": "hive"})
    await tap.record("Café?", headers={"X-Thinktap-Kind": "agent"})
    await tap.record("Title?", prefix="/agent/luna", headers={"X-Thinktap-Kind": "background"})
    upstream.personality = LlamaServer("larger")
    await tap.record("Owls?", model="larger")
    expected = [
        ({}, ["Owls?", "Café?", "Bees?"]),
        ({"q": "", "agent": "", "kind": "", "cursor": "", "limit": ""}, ["Owls?", "Café?", "Bees?"]),
        ({"kind": "all"}, ["Owls?", "Title?", "Café?", "Bees?"]),
        ({"kind": "background"}, ["Title?"]),
        ({"kind": "agent"}, ["Café?"]),
        ({"agent": "luna"}, ["Bees?"]),
        ({"agent": "luna", "kind": "all"}, ["Title?", "Bees?"]),
        ({"agent": "' OR 1=1 --"}, []),
        ({"model": "larger"}, ["Owls?"]),
        ({"conversation": "hive"}, ["Bees?"]),
        ({"origin": "vote"}, []),
        ({"q": "bees"}, ["Bees?"]),
        ({"q": "hum"}, ["Bees?"]),
        ({"q": "wings beat"}, ["Bees?"]),
        ({"q": "café"}, ["Café?"]),
        ({"q": "東京"}, ["Café?"]),
        ({"q": "hum", "model": "larger"}, []),
    ]
    assert [(filters, await listed(tap, **filters)) for filters, _ in expected] == expected


async def test_search_syntax_is_only_text(tap):
    await tap.record("Bees?")
    for query in ('"zebra', "zebra OR bees", "NEAR(zebra", "answer:zebra", "zebra*", "-zebra", "zebra\0"):
        assert await listed(tap, q=query) == [], query


async def test_a_bad_parameter_is_a_400_that_names_it(tap):
    for name, value in [("limit", "many"), ("limit", "-1"), ("cursor", "?"), ("cursor", "9" * 30), ("kind", "odd")]:
        response = await tap.get("/api/turns", **{name: value})
        assert (response.status_code, name in response.text) == (400, True), (name, value)


async def test_metrics_count_turns_and_requests_in_flight(tap, upstream):
    gate = Gate()
    upstream.queue(Reply([gate, "Hi"]), raw_json({"error": "no"}, 500))
    async with tap.asking() as live:
        await gate.reached()
        assert await tap.metric("thinktap_requests_in_flight") == 1
        gate.open()
        await live.task
    await tap.record(headers={"X-Thinktap-Agent": AWKWARD_NAME})
    assert await tap.metric("thinktap_requests_in_flight") == 0
    assert await tap.metric("thinktap_turns_total") == 2
    assert await tap.metric("thinktap_turns_total", agent=AWKWARD_NAME) == 1
    assert await tap.metric("thinktap_upstream_up") == 1
    assert await tap.metric("thinktap_recording_failures_total") == 0
