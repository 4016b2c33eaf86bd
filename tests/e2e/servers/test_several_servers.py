import pytest

from tests.support.personalities import LMStudio
from tests.support.script import Reply, raw_json


@pytest.fixture
async def studio(start_upstream):
    studio = await start_upstream(LMStudio())
    studio.pages["/v1/models"] = raw_json({"data": [{"id": "big", "owned_by": "me"}, {"id": "tiny"}]})
    return studio


@pytest.fixture
async def tap(start_tap, upstream, studio):
    config = (
        f"upstreams.llama.url = '{upstream.url}'\nupstreams.studio = {{ url = '{studio.url}/v1', api_key = 'own' }}"
    )
    return await start_tap(config=config)


async def test_one_list_of_models(tap):
    listed = (await tap.http.get(f"{tap.proxy_url}/v1/models")).json()["data"]
    assert ([model["id"] for model in listed], listed[1]["owned_by"]) == (["tiny", "big"], "me")


async def test_a_request_goes_to_the_server_with_its_model_and_into_one_log(tap, upstream, studio):
    for model, server in (("big", studio), ("tiny", upstream), ("unheard-of", upstream)):
        turn = await tap.record(model=model, headers={"Authorization": "Bearer theirs"})
        assert (turn["upstream"], server.asked[-1].json["model"]) == (server.url, model)
    assert [server.asked[0].headers["Authorization"] for server in (studio, upstream)] == [
        "Bearer own",
        "Bearer theirs",
    ]
    assert len(await tap.turns()) == 3
    await tap.http.post(f"{tap.proxy_url}/v1/embeddings", json={"model": "big"})
    assert "/v1/embeddings" in [request.target for request in studio.requests]


async def test_a_model_whose_server_is_down_is_not_answered_by_another(tap, upstream, studio):
    await studio.stop()
    for _ in range(2):
        response = await tap.ask(model="big")
        assert (response.status_code, studio.url in response.text, upstream.asked) == (502, True, [])
    assert [await tap.metric("thinktap_upstream_up", upstream=name) for name in ("llama", "studio")] == [1, 0]
    assert [model["id"] for model in (await tap.http.get(f"{tap.proxy_url}/v1/models")).json()["data"]] == ["tiny"]


async def test_votes_go_to_the_same_server(tap, upstream, studio):
    tap.configure(tap.config_path.read_text() + "\nadaptive = { enabled = true, always = true }")
    studio.queue(*[Reply("It is Lima.")] * 2)
    await tap.ask(model="big")
    assert (len(studio.asked), upstream.asked) == (2, [])
