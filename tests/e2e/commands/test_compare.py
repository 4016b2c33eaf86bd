"""compare, and the API behind its page."""

import asyncio
import json

import pytest

from introspection.replay.comparison import comparison
from tests.support.personalities import LlamaServer
from tests.support.script import Reply, raw_json
from tests.support.turns import make_turn

ASKED = "When was the bridge built?"
DOUBT = "I'm not sure whether the flood came first."


@pytest.fixture
def compare(run):
    return lambda *words, **options: asyncio.to_thread(run, "compare", *words, **options)


def models(*names):
    return [word for name in names for word in ("--model", name)]


async def test_one_name_on_two_servers_makes_a_stored_pair(compare, tap, upstream, start_upstream):
    second = await start_upstream()
    upstream.queue(Reply("It was built in 1874. It is made of iron.", DOUBT))
    second.queue(Reply("It was built in 1902. It is made of iron.", "Easy."))
    options = ("--upstream", upstream.url, "--upstream", second.url, "--system", "Be short.", "--max-tokens", 50)
    ran = await compare(ASKED, *models("tiny", "tiny"), *options, "--json", data_dir=tap.data_dir)
    result = json.loads(ran.stdout)
    a, b = result["a"], result["b"]
    assert (result["verdict"], a["upstream"], b["upstream"]) == ("different", upstream.url, second.url)
    assert [[each["text"] for each in a[key]] for key in ("sentences", "specifics", "raised")] == [
        ["It was built in 1874."],
        ["1874"],
        [DOUBT],
    ]
    assert b["raised"] == []
    for server in (upstream, second):
        [sent] = server.asked
        assert ([each["content"] for each in sent.json["messages"]], sent.json["max_tokens"]) == (
            ["Be short.", ASKED],
            50,
        )
    stored = {turn["id"]: turn["parent_id"] for turn in await tap.turns(origin="compare")}
    assert stored == {a["id"]: None, b["id"]: a["id"]}
    query = f"?a={a['id']}&b={b['id']}"
    assert result.pop("link").endswith(f"/compare/{query}")
    assert (await tap.get("/api/compare", a=a["id"], b=b["id"])).json() == result
    assert (await tap.get("/api/compare", a=a["id"], b="gone")).status_code == 404
    assert (await tap.get("/api/compare", a=a["id"])).status_code == 400


async def test_named_servers_route_by_model_and_keep_their_keys(compare, start_upstream, tmp_path):
    small, large = [await start_upstream(LlamaServer(name)) for name in ("small", "large")]
    large.queue(Reply("In 1874.\x1b[2J", DOUBT))
    small.queue(Reply("It was built in 1874."))
    config = tmp_path / "two.toml"
    config.write_text(f'[upstreams.s]\nurl = "{small.url}"\napi_key = "k"\n[upstreams.l]\nurl = "{large.url}"\n')
    printed = (await compare(ASKED, *models("large", "small"), "--config", config)).stdout
    assert all(each in printed for each in (f"A: large · {large.url}", f"doubt: {DOUBT}", "/compare/?a="))
    assert "\x1b" not in printed
    config.write_text(config.read_text() + "[thoughts]\nenabled = false\n")
    ran = await compare(ASKED, *models("x", "y"), "--config", config, "--upstream", small.url, "--upstream", large.url)
    assert "The answers agree.\nRecording is off" in ran.stdout
    keys = [[sent.headers.get("Authorization") for sent in server.asked] for server in (small, large)]
    assert keys == [["Bearer k"] * 2, [None] * 2]


async def test_errors_name_their_cause(compare, upstream, start_upstream):
    down = await start_upstream()
    await down.stop()
    one, pair = ("--upstream", upstream.url), models("tiny", "tiny")
    for words, cause in [
        ((ASKED, *models("tiny"), *one), "give --model twice"),
        ((" ", *pair, *one), "the prompt is empty"),
        (("\udcff", *pair, *one), "must be UTF-8"),
        ((ASKED, *pair, *one * 3), "give --upstream once"),
        ((ASKED, *pair, "--upstream", "not an address"), "not an HTTP address"),
        ((ASKED, *models("tiny", "huge"), *one), "has no model 'huge'. It lists tiny."),
        ((ASKED, *pair, *one, "--upstream", down.url), f"no model server answers at {down.url}"),
    ]:
        ran = await compare(*words)
        assert ran.exit_code
        assert cause in ran.stderr
    assert upstream.asked == []
    upstream.queue(Reply("Fine."), raw_json({"error": {"message": "out of memory"}}, 500))
    assert "out of memory" in (await compare(ASKED, *pair, *one)).stderr


@pytest.mark.parametrize(
    ("asked", "first", "second", "only_first"),
    [
        ("Is it safe?", "Yes.", "No.", ["Yes."]),
        (
            "Tell me about it.",
            "It is old. The deck is safe.",
            "It is old. The deck is not safe.",
            ["The deck is safe."],
        ),
        ("How long is it?", "It is 2 km long.", "It is 2,000 m long.", []),
        ("Is 1874 right?", "It is iron, from 1874.", "It is iron.", []),
        ("Who built it?", "Eiffel built it.", "", ["Eiffel built it."]),
    ],
)
def test_sentences_that_differ(asked, first, second, only_first):
    result = comparison(make_turn(asked, first), make_turn(asked, second))
    assert [each.text for each in result.a.sentences] == only_first
