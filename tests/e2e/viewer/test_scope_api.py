"""The scope's routes."""

import json

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from proxy.records import Round
from proxy.store.database import opened
from tests.support.runs import foreign_run, telemetry, token, turn_of
from tests.support.turns import make_turn, store


def stored(tap, *turns):
    with opened(tap.data_dir / "thinktap.db") as db:
        return store(db, *turns)


async def read(tap, path, **query):
    return (await tap.get(f"/api/scope/{path}", **query)).raise_for_status().json()


async def send(tap, path, body, method="POST"):
    return await tap.http.request(method, f"{tap.viewer_url}/api/scope/{path}", json=body)


async def imported(tap, body):
    return (await send(tap, "import", body)).raise_for_status().json()["ids"]


@pytest.fixture
async def embedder(tap):
    """Counts letters. Gives the requests that it has had."""
    asked = []

    async def embed(request):
        if request.headers.get("Authorization") != "Bearer the-right-key":
            return web.Response(status=401, text=f"bad key {request.headers.get('Authorization')}")
        asked.append(texts := (await request.json())["input"])
        data = [{"index": n, "embedding": [1, *map(text.count, "aeiou")]} for n, text in enumerate(texts)]
        return web.json_response({"model": "letters", "data": data[::-1]})

    app = web.Application()
    app.router.add_post("/v1/embeddings", embed)
    async with TestServer(app) as server:
        tap.configure(f'[embeddings]\nurl = "{server.make_url("/v1")}"\napi_key = "the-right-key"')
        yield asked


async def test_a_run_holds_what_was_measured(tap):
    (turn_id,) = stored(tap, turn_of(token("Hm", part="thinking"), "It", token(" is", 0.2, [0.4, 0.3])))
    run = await read(tap, turn_id[:6])
    last = run["tokens"][2]
    assert [each["part"] for each in run["tokens"]] == ["thinking", "answer", "answer"]
    assert [each["alternative"] for each in last["topN"]] == [0, 1, None]
    assert last["decoder_risk"] == pytest.approx(sum(last["risk_terms"].values()), abs=1e-4)
    assert [last[name] for name in ("t", "velocity", "curvature", "embedding")] == [None] * 4
    assert run["summary"]["peak"]["index"] == run["analysis"]["decoder_alerts"][0]["index"] == 2
    assert "Probabilities for 3 of 3 tokens." in run["meta"]["provenance"]
    assert (await tap.get("/api/scope/nothing")).status_code == 404


async def test_a_turn_without_probabilities_gets_no_figures(tap):
    (turn_id,) = stored(tap, make_turn(rounds=[Round("Hm.", "Yes.", probs="refused")]))
    run = await read(tap, turn_id)
    assert [(t["text"], t["prob"], t["decoder_risk"], t["topN"]) for t in run["tokens"]] == [
        ("Hm.", None, None, []),
        ("Yes.", None, None, []),
    ]
    assert set(run["summary"].values()) == {None}
    assert "the server refused" in run["meta"]["provenance"][0]


async def test_bookmarks_are_replaced_and_must_be_on_a_token(tap):
    (turn_id,) = stored(tap, turn_of("a", "b"))
    for marks, status in (([{"index": 0}], 200), ([{"index": 1, "label": "<b>"}], 200), ([{"index": 2}], 400)):
        assert (await send(tap, f"{turn_id}/bookmarks", {"bookmarks": marks}, "PUT")).status_code == status
    assert [(mark["index"], mark["label"]) for mark in (await read(tap, turn_id))["bookmarks"]] == [(1, "<b>")]


async def test_no_server_gives_no_path(tap):
    (turn_id,) = stored(tap, turn_of("a", "b"))
    path = (await send(tap, "path", {"a": turn_id})).json()
    assert path["available"] is False
    assert "[embeddings]" in path["how"]


async def test_paths_are_sampled_and_cached_and_fill_the_run(tap, embedder):
    short, long = stored(tap, turn_of("a", " e", " io"), turn_of("a", *[" e", " uu", " o"] * 200))
    path = (await send(tap, "path", {"a": short, "b": long})).json()
    assert embedder[0] == ["a", "a e", "a e io"]
    assert [(run["indices"][-2:], run["sampled"]) for run in path["runs"]] == [([1, 2], False), ([597, 600], True)]
    assert path["runs"][0]["points"][0] == path["runs"][1]["points"][0]
    embedder.clear()
    assert (await send(tap, "path", {"a": short, "b": long})).json() == path
    assert embedder == []
    shown, exported = await read(tap, short), await read(tap, short, download=1)
    assert [each["velocity"] for each in shown["tokens"]] == path["runs"][0]["velocity"]
    assert shown["tokens"][0]["embedding"] is None
    assert exported["tokens"][0]["embedding"] == pytest.approx([0.5**0.5] * 2 + [0] * 4)
    assert (await read(tap, "diff", a=short, b=long))["embedding_distance"]["pairs"][0] == [0, 0, 0]


async def test_a_refusal_of_the_embeddings_server_is_told_without_the_key(tap, embedder):
    tap.configure(tap.config_path.read_text().replace("the-right-key", "a-wrong-secret"))
    response = await send(tap, "path", {"a": stored(tap, turn_of("a"))[0]})
    assert "answered 401" in response.json()["error"]["message"]
    assert "a-wrong-secret" not in response.text


async def test_an_export_comes_back_whole_and_never_twice(tap, start_tap, upstream, embedder):
    turn = turn_of(token("Hm", part="thinking"), token(" so", 0.2, [0.4, 0.3]), " it", " goes")
    turn.rounds += turn_of("Done", ".").rounds
    stored(tap, turn)
    await send(tap, "path", {"a": turn.id})
    await send(tap, f"{turn.id}/bookmarks", {"bookmarks": [{"index": 1, "label": "odd"}]}, "PUT")
    run, other = await read(tap, turn.id, download=1), await start_tap(upstream.url)
    assert (await send(tap, "import", run)).json() == {"ids": [turn.id], "added": 0, "problems": []}
    assert await imported(other, {"run": run}) == [turn.id]
    back = await read(other, turn.id, download=1)
    for before, after in zip(run["tokens"], back["tokens"], strict=True):
        assert after.pop("embedding") == pytest.approx(before.pop("embedding"), abs=1e-6)
    for each in (run, back):
        del each["meta"]["origin"], each["meta"]["provenance"]
    assert back == run


async def test_made_up_figures_are_not_imported(tap):
    run = await read(tap, *await imported(tap, foreign_run()), download=1)
    measured, invented = run["tokens"]
    assert (measured["t"], measured["prob_gap"]) == (12, pytest.approx(0.3, abs=1e-3))
    assert measured["decoder_risk"] < 0.99
    assert [invented[name] for name in ("prob", "entropy", "decoder_risk", "embedding")] == [None] * 4
    assert invented["topN"] == []
    assert run["bookmarks"][0]["label"] == "here"


async def test_branches_find_their_parents_in_any_order(tap):
    runs = [foreign_run("c", "b"), foreign_run("a"), foreign_run("b", "a")]
    c, a, b = await imported(tap, runs)
    tree = await read(tap, f"{c}/tree")
    assert tree["root"] == a
    assert {run["id"]: run["parent_id"] for run in tree["runs"]} == {a: None, b: a, c: b}
    assert {run["label"] for run in tree["runs"]} == {"Red sky"}
    circle = await imported(tap, [foreign_run("x", "y"), foreign_run("y", "x")])
    assert [(await tap.turn(each))["parent_id"] for each in circle].count(None) == 1


async def test_legacy_text_is_rebuilt_around_its_samples(tap):
    run = await read(tap, *await imported(tap, telemetry()))
    assert [(t["text"], t["entropy"], t.get("source_index"), t["decoder_risk"]) for t in run["tokens"]] == [
        ("On", 0.5, 0, None),
        (" the way to", None, None, None),
        (" the", 1.5, 4, None),
        (" sea", None, None, None),
        (" we sang.", None, None, None),
    ]


async def test_a_bad_import_names_its_cause(tap, monkeypatch):
    broken = foreign_run("broken") | {"tokens": [{"text": "a", "prob": 7}]}
    assert "run 1: tokens.0.prob" in (await send(tap, "import", broken)).json()["error"]["message"]
    partly = (await send(tap, "import", [broken, foreign_run() | {"padding": "x" * 2**21}])).json()
    assert (len(partly["ids"]), len(partly["problems"])) == (1, 1)
    assert "unknown format" in (await send(tap, "import", {"a": 1})).text
    as_form = await tap.http.post(f"{tap.viewer_url}/api/scope/import", content=json.dumps(foreign_run()))
    assert as_form.status_code == 400
    monkeypatch.setattr("viewer.lab.scope.LARGEST_FILE", 100)
    assert (await send(tap, "import", foreign_run())).status_code == 413
