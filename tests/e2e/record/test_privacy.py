"""What is never stored, checked in the API and in the bytes of the data folder."""

import base64
import json
import random
import stat

import pytest

from tests.support.messages import CONVERSATION_APIS, assistant, result, system, user
from tests.support.script import Call, Reply, raw_json
from tests.support.tap import measured, spelled

conversation_apis = pytest.mark.parametrize("api", CONVERSATION_APIS)
CALL = Call("vault")


async def everything_kept(tap):
    """The files as they are, and every turn as the API unpacks it, since compressed text escapes a search."""
    await tap.restart()
    turns = [await tap.turn(summary) for summary in await tap.turns(kind="all", origin="all")]
    return tap.stored_bytes() + json.dumps(turns).encode()


@pytest.mark.parametrize(
    ("config", "options"),
    [
        ("", {"headers": {"X-Thinktap-Record": "off"}}),
        ("", {"headers": {"X-Thinktap-Record": "OFF"}}),
        ("[thoughts]\nenabled = false", {}),
        ("[agents.diary.thoughts]\nenabled = false", {"prefix": "/agent/diary"}),
    ],
    ids=["header", "header in capitals", "globally", "for one agent"],
)
async def test_recording_off_leaves_no_text(tap, upstream, caplog, config, options):
    caplog.set_level("DEBUG")
    tap.configure(config)
    upstream.queue(Reply("zebra answer", reasoning="zebra thought"), raw_json({"error": "zebra error"}, 500))
    for received in range(2):
        response = await tap.ask([system("zebra rules"), user("zebra question")], **options)
        assert upstream.asked[received].body == response.request.content
        assert response.content == upstream.asked[received].sent
    assert "zebra" not in (await tap.get("/metrics")).text + caplog.text
    assert b"zebra" not in await everything_kept(tap)


async def test_other_agents_are_still_recorded(tap):
    tap.configure("[agents.diary.thoughts]\nenabled = false")
    await tap.ask("zebra question", prefix="/agent/notes")
    assert b"zebra" in await everything_kept(tap)
    assert b"zebra" in tap.stored_bytes()


async def test_credentials_are_never_stored(tap):
    headers = {"Authorization": "Bearer zebra1", "X-Api-Key": "zebra2", "Cookie": "session=zebra3"}
    await tap.record(headers=headers, api_key="zebra4")
    remote_tools = {"type": "mcp", "server_label": "x", "authorization": "zebra5", "headers": {"X-Key": "zebra6"}}
    body = {"input": "Hello?", "tools": [remote_tools]}
    await tap.turn(await tap.http.post(tap.proxy_url + "/v1/responses?key=zebra7", json=body))
    servers = [{"type": "url", "name": "x", "authorization_token": "zebra8"}]
    await tap.record(api="messages", mcp_servers=servers)
    assert b"zebra" not in await everything_kept(tap)


PIXELS = base64.b64encode(random.Random(1).randbytes(3000)).decode()
PICTURES = {
    "chat": ("text", {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PIXELS}"}}),
    "responses": ("input_text", {"type": "input_image", "image_url": f"data:image/png;base64,{PIXELS}"}),
    "messages": ("text", {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXELS}}),
}


@pytest.mark.parametrize("api", PICTURES)
async def test_images_are_never_stored(tap, api):
    tap.configure("[thoughts]\nkeep_tool_results = true")
    text_type, picture = PICTURES[api]
    question = user([{"type": text_type, "text": "What is this?"}, picture])
    turn = await tap.record([question, assistant("", CALL), result(CALL, [picture])], api=api)
    assert "What is this?" in turn["user_text"]
    assert PIXELS[100:140].encode() not in await everything_kept(tap)


async def test_images_for_a_native_completion_are_never_stored(tap):
    await tap.record(api="native", prompt={"prompt_string": "What is this?", "multimodal_data": [PIXELS]})
    await tap.record(api="native", image_data=[{"id": 1, "data": PIXELS}])
    assert PIXELS[100:140].encode() not in await everything_kept(tap)


@conversation_apis
@pytest.mark.parametrize("keep", [False, True])
async def test_tool_results_are_kept_only_on_request(tap, upstream, api, keep):
    tap.configure("[thoughts]\nkeep_tool_results = true" if keep else "")
    upstream.queue(Reply(calls=[CALL]))
    messages = [user("Open it."), assistant("", CALL), result(CALL, "zebra"), assistant("Opened."), user("Thanks.")]
    _, turn, _ = [await tap.record(messages[:length], api=api) for length in (1, 3, 5)]
    assert turn["rounds"][0]["tool_calls"][0]["result"] == ("zebra" if keep else None)
    assert (b"zebra" in await everything_kept(tap)) == keep


async def test_the_context_is_kept_for_replay(tap, upstream):
    messages = [system("Be brief."), user("Bees?"), assistant("They hum."), user("Why?")]
    context = (await tap.record(messages, tools=["clock"]))["rounds"][0]["context"]
    assert context == {"system": messages[:1], "messages": messages[1:], "tools": upstream.asked[0].json["tools"]}


@conversation_apis
async def test_keep_context_off_keeps_the_turn_and_its_conversation_but_no_history(tap, upstream, api):
    tap.configure("[thoughts]\nkeep_context = false")
    upstream.queue(Reply("They hum."))
    messages = [system("zebra rules"), user("zebra past"), assistant("zebra reply"), user("Bees?")]
    first = await tap.record(messages, api=api, tools=["zebra_tool"])
    second = await tap.record([*messages, assistant("They hum."), user("Why?")], api=api)
    assert (first["user_text"], first["rounds"][0]["context"]) == ("Bees?", None)
    assert second["conversation"] == first["conversation"]
    assert b"zebra" not in await everything_kept(tap)


async def test_a_long_conversation_grows_linearly(tap):
    noise, messages = random.Random(2), []
    for _ in range(40):
        messages += [assistant(noise.randbytes(5000).hex()), user("Go on.")]
        await tap.ask(messages)
    await tap.restart()
    # The text is 0.4 MB. A copy of the history for each turn would be 4 MB even when compressed.
    assert len(tap.stored_bytes()) < 1_500_000
    assert (await tap.turn((await tap.turns())[0]))["rounds"][0]["context"]["messages"] == messages


async def test_files_are_private_to_the_user(tap):
    await tap.record()
    paths = [tap.data_dir, *tap.data_dir.rglob("*")]
    assert tap.data_dir / "thinktap.db" in paths
    assert [path.name for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o077] == []


@pytest.mark.parametrize("key", ["zebra", "sk-zebra-0123456789"])
@pytest.mark.parametrize(("header", "scheme"), [("Authorization", "Bearer "), ("X-Api-Key", "")])
async def test_a_key_that_an_error_repeats_is_not_stored(tap, upstream, header, scheme, key):
    upstream.queue(raw_json({"error": {"message": f"Invalid API key: {key}."}}, 401))
    response = await tap.ask(headers={header: scheme + key})
    assert key in response.text
    assert (await tap.turn(response))["rounds"][0]["error"] == "Invalid API key: [not stored]."


async def test_credentials_are_known_in_any_spelling(tap):
    secret = dict.fromkeys(["accessToken", "clientSecret", "openaiApiKey", "aws_secret_access_key"], "zebra")
    plain = {"eos_token": "</s>", "preserved_tokens": ["a"], "prompt_cache_key": "k", "x": {"token": {"$ref": "#/a"}}}
    turn = await tap.record(**secret, **plain, api_keys=["zebra"], credentials={"user": "zebra"})
    assert plain.items() <= turn["rounds"][0]["settings"].items()
    assert b"zebra" not in await everything_kept(tap)


@pytest.mark.parametrize("keep", [False, True])
async def test_tools_that_the_server_ran(tap, keep):
    tap.configure(f"[thoughts]\nkeep_tool_results = {str(keep).lower()}")
    items = [
        {"type": "image_generation_call", "result": "zebra"},
        {"type": "mcp_call", "output": "okapi"},
        {"type": "file_search_call", "results": [{"text": "okapi"}]},
    ]
    tools = [{"type": "mcp", "server_url": "https://me:zebra@tools.test/mcp?v=2&api_key=zebra"}]
    turn = await tap.turn(await tap.http.post(tap.proxy_url + "/v1/responses", json={"input": items, "tools": tools}))
    assert turn["rounds"][0]["context"]["tools"][0]["server_url"] == "https://tools.test/mcp?v=2&api_key=[not stored]"
    kept = await everything_kept(tap)
    assert (b"zebra" in kept, b"okapi" in kept) == (False, keep)


async def test_an_image_in_a_reply_is_not_stored(tap, upstream):
    pieces = ["See", " (data:image/png;", "base64,", PIXELS[:200], PIXELS[200:400] + ")", " here"]
    upstream.queue(Reply(pieces, reasoning=pieces))
    first = await tap.record("Draw.")
    (round_,) = first["rounds"]
    assert first["answer"] == spelled(round_, "answer") == "See ([image not stored]) here"
    assert list(measured(round_, "answer")) == ["See", " here"]
    second = await tap.record([user("Draw."), assistant("".join(pieces)), user("Again.")])
    assert second["conversation"] == first["conversation"]
    assert PIXELS[100:140].encode() not in await everything_kept(tap)


async def test_arguments_that_look_like_a_file_are_kept(tap):
    arguments = {"type": "file", "path": "a.txt", "content": [{"type": "image"}]}
    call = Call("make", json.dumps(arguments))
    turn = await tap.record([user("Go."), assistant("", call), result(call, "ok")], api="messages")
    assert turn["rounds"][0]["context"]["messages"][1]["content"][0]["input"] == arguments
