import asyncio
import json
import socket

import pytest

from introspection.doctor import trial
from introspection.doctor.cost import compare
from proxy.store import database
from tests.proxy.store.test_corruption import spoil
from tests.support.personalities import Generic, LlamaServer, LMStudio, Ollama
from tests.support.process import thinktap
from tests.support.script import Call, Gate, Raw, Reply, raw_json
from tests.support.tap import Tap

LONG = "one two three four five six seven eight nine ten " * 2


def able(received):
    body = received.json
    if "tools" in body:
        return Reply(calls=[Call("get_weather", '{"city": "Oslo"}')])
    return Reply("At noon.", reasoning="Hm." if "thinking_budget_tokens" in body else LONG)


def by_check(sections):
    return {finding["check"]: finding for section in sections for finding in section["findings"]}


async def from_viewer(tap):
    response = await tap.http.post(tap.viewer_url + "/api/doctor", json={})
    return by_check(response.raise_for_status().json()["sections"])


@pytest.fixture
async def stopped(tmp_path):
    tap = Tap(tmp_path)
    yield tap
    await tap.close()


async def doctor(tap, *arguments):
    result = await thinktap(tap, "doctor", "--json", "--port", 0, "--viewer-port", 0, *arguments)
    return result, by_check(json.loads(result.out)["sections"])


async def test_a_server_that_gives_everything(tap, upstream):
    upstream.queue(*[able] * 20)
    upstream.pages["/v1/embeddings"] = raw_json({"data": [{"embedding": [0.1, 0.2]}]})
    found = await from_viewer(tap)
    abilities = ["reasoning", "probabilities", "thinking budget", "tools", "embeddings", "context"]
    assert [found[check]["status"] for check in abilities] == ["ok"] * 6
    assert "ms a token" in found["cost of probabilities"]["detail"]
    assert all(asked.json["stream"] and asked.json["max_tokens"] <= 256 for asked in upstream.asked)
    assert await tap.turns(kind="all", origin="all") == []


async def test_a_refusal_is_told_from_a_model_that_did_not(tap, upstream):
    upstream.queue(*[Reply("At noon.")] * 20)
    found = await from_viewer(tap)
    assert [found[check]["cause"] for check in ("reasoning", "tools", "embeddings")] == ["model", "model", "refused"]
    assert found["thinking budget"]["status"] == found["cost of probabilities"]["status"] == "untested"
    upstream.personality.refusal = lambda api, body: "tools need --jinja" if "tools" in body else None
    tools = (await from_viewer(tap))["tools"]
    assert (tools["cause"], "tools need --jinja" in tools["detail"]) == ("refused", True)


@pytest.mark.parametrize("personality", [Ollama()])
async def test_a_small_context_and_probabilities_that_are_refused_beside_tools(tap, upstream):
    upstream.pages["/api/ps"] = raw_json({"models": [{"name": "tiny", "context_length": 4096}]})
    upstream.personality.refusal = lambda api, body: (
        "not with tools" if "tools" in body and "logprobs" in body else None
    )
    found = await from_viewer(tap)
    assert (found["probabilities"]["status"], found["probabilities with tools"]["cause"]) == ("ok", "refused")
    assert (found["context"]["status"], "num_ctx" in found["context"]["fix"]) == ("gap", True)


@pytest.mark.parametrize("personality", [LMStudio()])
async def test_gaps_have_the_server_s_own_fixes_and_are_no_fault(stopped, upstream):
    upstream.queue(*[Reply("At noon.", reasoning=LONG)] * 20)
    result, found = await doctor(stopped, "--upstream", upstream.url)
    assert result.code == 0
    assert found["probabilities"]["cause"] == found["thinking budget"]["cause"] == "ignored"
    assert "LM Studio" in found["probabilities"]["fix"]
    assert not any("embeddings" in request.target for request in upstream.requests)
    assert not stopped.data_dir.exists()


@pytest.mark.parametrize(
    ("personality", "path", "listing"),
    [
        (LlamaServer(), "/v1/models", {"data": [{"id": "tiny", "status": {"value": "unloaded"}}]}),
        (LMStudio(), "/api/v0/models", {"data": [{"id": "tiny", "state": "not-loaded"}]}),
        (Ollama(), "/api/ps", {"models": []}),
        (Generic(), "/v1/models", {"data": [{"id": "tiny"}, {"id": "huge"}]}),
    ],
)
async def test_no_model_is_loaded_unasked(tap, upstream, path, listing):
    upstream.pages[path] = raw_json(listing)
    assert "--model" in (await from_viewer(tap))["model"]["fix"]
    assert [request for request in upstream.requests if request.method != "GET"] == []


@pytest.mark.parametrize("personality", [Ollama()])
async def test_a_named_server_gets_its_own_key_and_the_chosen_model(stopped, upstream, start_upstream):
    other = await start_upstream(Generic("other"))
    stopped.configure(f'[upstreams.big]\nurl = "{upstream.url}"\napi_key = "sesame"')
    result, _ = await doctor(stopped, "--upstream", other.url, "--model", "tiny")
    assert (result.code, "may have to load it" in result.err, "sesame" in result.out) == (0, True, False)
    assert upstream.asked
    assert {request.headers.get("Authorization") for request in upstream.requests} == {"Bearer sesame"}
    assert {request.headers.get("Authorization") for request in other.requests} == {None}
    assert not other.asked


async def test_a_server_that_hangs_is_left(tap, upstream, monkeypatch):
    monkeypatch.setattr(trial, "PATIENCE_S", 0.2)
    upstream.queue(Raw(Gate()))
    chat = (await from_viewer(tap))["chat"]
    assert (chat["status"], "in time" in chat["detail"]) == ("untested", True)


async def test_a_slow_start_outlasts_the_http_client_s_own_five_seconds(tap, upstream):
    gate = Gate()
    upstream.queue(Reply("At noon.", reasoning=[gate, "Hm."]))
    testing = asyncio.create_task(from_viewer(tap))
    await gate.reached()
    await asyncio.sleep(5.5)
    gate.open()
    assert (await testing)["reasoning"]["status"] == "ok"


async def test_a_broken_config_and_a_damaged_database_are_findings(stopped):
    stopped.configure("[proxy]\nprot = 1")
    spoil(database.prepare(stopped.data_dir), "rounds")
    before = stopped.stored_bytes()
    result, found = await doctor(stopped)
    assert (result.code, found["config"]["status"], found["database"]["status"]) == (1, "fault", "fault")
    assert "proxy.port" in found["config"]["detail"]
    assert stopped.stored_bytes() == before


async def test_its_own_ports_are_told_from_another_program_s(tap, upstream):
    await upstream.stop()
    proxy, viewer = (url.rpartition(":")[2] for url in (tap.proxy_url, tap.viewer_url))
    _, found = await doctor(tap, "--quick", "--upstream", upstream.url, "--port", proxy, "--viewer-port", viewer)
    assert all("thinktap is running" in found[check]["detail"] for check in ("proxy port", "viewer port"))
    assert (found["server"]["status"], "connection refused" in found["server"]["detail"]) == ("fault", True)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = await thinktap(tap, "doctor", "--port", taken.getsockname()[1], "--viewer-port", viewer)
    assert (result.code, "is taken" in result.out, "No model server" in result.out) == (1, True, True)


async def test_only_a_json_post_runs_the_model(tap, upstream):
    assert by_check((await tap.get("/api/doctor")).json()["sections"])["server"]["status"] == "ok"
    assert (await tap.http.post(tap.viewer_url + "/api/doctor", data={"a": "b"})).status_code == 415
    assert not upstream.asked


def test_a_cost_is_told_from_noise():
    assert compare([20] * 5, [30, 12, 25, 15, 28]).detail.startswith("Within noise: +2.0 ± 10.0 ms")
    clear = compare([20] * 5, [25, 26, 24, 25, 25])
    assert clear.detail.startswith("+25%: +5.0 ± 0.9 ms")
    assert "token_probs" in clear.fix
