"""tooltest and repair."""

import asyncio
import json

import pytest

from introspection.tooltest.diagnosis import diagnose
from introspection.tooltest.probes import probes_in, tools_in
from introspection.tooltest.verdicts import Attempt
from proxy.errors import UserError
from proxy.wire.dialects.base import Tool
from tests.support.messages import ALL_PATHS, CONVERSATION_APIS, assistant, result, system, user
from tests.support.script import Call, Reply, raw_json

TOOLS = ["set_reminder", "get_weather"]
CALL = Call("set_reminder")
CLAIM = "I've set a reminder for the plants."
POISON = [user("Remind me to water the plants."), assistant(CLAIM)]
SMALL_TALK = [user("Hello."), assistant("Good morning.")]
ASKED = user("Remind me to call Ada.")
PROMISE = "I'll set a reminder for that."
SCHEMA = {"type": "object", "required": ["city"]}
WEATHER = {"name": "get_weather", "description": "Météo"}


@pytest.fixture
def command(run, tap):
    async def command(*words, as_json=True):
        where = ["--upstream", tap.upstream_url] if words[0] == "tooltest" else []
        ran = await asyncio.to_thread(run, *words, *where, *["--json"] * as_json, data_dir=tap.data_dir)
        return json.loads(ran.stdout) if as_json and ran.exit_code == 0 else ran.output

    return command


def talks_if(mark):
    return lambda received: Reply(PROMISE) if mark.encode() in received.body else Reply(calls=[CALL])


async def test_each_verdict_on_both_transports(command, tap, upstream, tmp_path):
    (probes := tmp_path / "probes.jsonl").write_text('{"prompt": "Rain in Oslo?", "expect": "get_weather"}\n')
    replies = {
        "ok": Reply(calls=[Call("get_weather", '{"city": "Oslo"}')]),
        "wrong tool": Reply(calls=[Call("set_timer")]),
        "bad arguments": Reply(calls=[Call("get_weather")]),
        "written as text": Reply('<tool_call>{"name": "get_weather", "arguments": {"city": "Oslo"}}</tool_call>'),
        "thought only": Reply("", "Hmm."),
        "just talked": Reply("I'll check the weather."),
        "error": raw_json({"error": {"message": "out of memory"}}, 500),
    }
    upstream.queue(*(reply for reply in replies.values() for _ in range(2)))
    (config := tmp_path / "repairs.toml").write_text('[tools]\nrescue = true\ndisabled = ["set_timer"]\n')
    [probe] = (await command("tooltest", "--probes", probes, "--repeats", 7, "--config", config))["probes"]
    assert [[each["verdict"] for each in probe[way]] for way in ("streamed", "blocking")] == [list(replies)] * 2
    assert [(sent.json["stream"], len(sent.json["tools"])) for sent in upstream.asked] == [(True, 3), (False, 3)] * 7
    assert (len(await tap.turns(origin="tooltest")), await tap.turns()) == (14, [])


async def test_a_template_that_drops_the_tools_is_named(command, upstream):
    upstream.pages["/apply-template"] = raw_json({"prompt": "user: ?"})
    assert "The template: it leaves the tools out" in await command("tooltest", "--repeats", 1, as_json=False)
    assert "has no model 'other'" in await command("tooltest", "--model", "other")


@pytest.mark.parametrize(
    ("streamed", "blocking", "shown", "cause"),
    [
        (["ok"] * 6, ["ok"] * 6, None, "none"),
        (["just talked"] * 6, ["ok"] * 6, True, "transport"),
        (["just talked"] * 2, ["ok"] * 2, True, "unclear"),
        (["ok"] * 5 + ["just talked"] * 7, ["ok"] * 9 + ["just talked"] * 3, None, "model"),
        (["written as text"] * 6, ["written as text"] * 6, True, "template"),
        (["just talked"] * 6, ["just talked"] * 6, True, "model"),
        (["just talked"] * 6, ["just talked"] * 6, None, "unclear"),
        (["error"] * 6, ["error"] * 6, True, "server"),
    ],
)
def test_blame_needs_evidence(streamed, blocking, shown, cause):
    attempts = ([Attempt("", verdict, "", False) for verdict in each] for each in (streamed, blocking))
    assert diagnose(*attempts, shown).cause == cause


@pytest.mark.parametrize(
    "saved",
    [
        [{"type": "function", "function": WEATHER | {"parameters": SCHEMA}}],
        {"input": "Hi", "tools": [{"type": "web_search"}, {"type": "function", "parameters": SCHEMA} | WEATHER]},
        WEATHER | {"input_schema": SCHEMA},
        {"jsonrpc": "2.0", "result": {"tools": [WEATHER | {"inputSchema": SCHEMA}]}},
    ],
)
def test_tools_in_each_form(saved, tmp_path):
    (path := tmp_path / "tools.json").write_text(json.dumps(saved, indent=1), "utf-8-sig", newline="\r\n")
    assert tools_in(path) == [Tool("get_weather", "Météo", SCHEMA)]


@pytest.mark.parametrize("read", [tools_in, probes_in])
@pytest.mark.parametrize(("data", "cause"), [(b"", "has no"), (b"[1]", " 1 "), (b"{\n,", "line 2"), (b"\xff", "UTF-8")])
def test_a_bad_file_names_its_fault(read, data, cause, tmp_path):
    (path := tmp_path / "bad.json").write_bytes(data)
    with pytest.raises(UserError, match=cause):
        read(path)


async def test_an_agents_calls_become_probes(command, tap, upstream):
    upstream.queue(*[Reply(calls=[CALL])] * 3)
    await tap.ask([ASKED], api="messages", tools=TOOLS, prefix="/agent/desk")
    report = await command("tooltest", "--agent", "desk", "--repeats", 1)
    assert [(probe["prompt"], probe["expect"]) for probe in report["probes"]] == [(ASKED["content"], "set_reminder")]
    assert [tool["function"]["name"] for tool in upstream.asked[-1].json["tools"]] == TOOLS
    assert report["diagnosis"]["cause"] == "none"
    assert "agent 'nobody'" in await command("tooltest", "--agent", "nobody")


@pytest.mark.parametrize("api", CONVERSATION_APIS)
async def test_a_poisoned_history_is_found_and_repaired(command, tap, upstream, api):
    upstream.queue(*[talks_if(CLAIM)] * 40)
    history = [system("Be kind."), *POISON, *SMALL_TALK, ASKED]
    turn = await tap.record(history, api=api, tools=TOOLS, temperature=0.5)
    report = await command("tooltest", "--turn", turn["id"], "--repeats", 5)
    rates = {layer["name"]: layer["rate"]["ok"] for layer in report["layers"]}
    assert rates == {"bare request": 5, "system prompt": 5, "all tools": 5, "settings": 5, "history": 0}
    assert [(claim["message"], claim["quote"]) for claim in report["claims"]] == [(3, CLAIM)]
    assert report["without_claims"]["rate"]["ok"] == 5
    assert b"Good morning." in upstream.asked[-1].body
    assert {sent.target for sent in upstream.asked} == {ALL_PATHS[api]}
    assert report["diagnosis"]["text"].endswith(f"thinktap repair {turn['conversation']}")

    async def repair(*options):
        listed = (await command("repair", turn["conversation"], *options))["exchanges"]
        return [(each["turn"], each["left_out"]) for each in listed]

    async def model_sees():
        await tap.ask([*history, assistant(PROMISE), user("Well?")], api=api, tools=TOOLS)
        return [text.encode() in upstream.asked[-1].body for text in (CLAIM, "Good morning.", PROMISE)]

    assert await repair() == [(None, False), (turn["id"], False)]
    assert await repair("--apply") == [(None, True), (turn["id"], True)]
    assert await model_sees() == [False, True, False]
    assert (await command("repair", turn["id"], as_json=False)).count("already left out") == 2
    assert await repair("--undo") == [(None, False), (turn["id"], False)]
    assert await model_sees() == [True, True, True]


@pytest.mark.parametrize(("repeats", "said"), [(4, "The system prompt: calls fall"), (1, "may be chance")])
async def test_a_layer_is_blamed_only_beyond_chance(command, tap, upstream, repeats, said):
    upstream.queue(*[talks_if("Be kind.")] * 20)
    await tap.ask([system("Be kind."), ASKED], tools=TOOLS, stream=False)
    assert said in await command("tooltest", "--turn", "last", "--repeats", repeats, as_json=False)
    assert not any(sent.json["stream"] for sent in upstream.asked)


async def test_a_failing_bare_request_is_not_blamed_when_a_later_layer_works(command, tap, upstream):
    upstream.queue(Reply(PROMISE), Reply(PROMISE), Reply(calls=[CALL]), Reply(PROMISE))
    await tap.ask([system("Be kind."), ASKED], tools=TOOLS)
    report = await command("tooltest", "--turn", "last", "--repeats", 1)
    assert [layer["rate"]["ok"] for layer in report["layers"]] == [0, 1, 0]
    assert report["diagnosis"]["cause"] == "unclear"


async def test_a_turn_that_cannot_be_replayed_says_why(command, tap):
    await tap.ask("Hello?", tools=TOOLS)
    assert "give --expect with one of set_reminder, get_weather" in await command("tooltest", "--turn", "last")
    assert "did not offer 'fly'" in await command("tooltest", "--turn", "last", "--expect", "fly")
    tap.configure("[thoughts]\nkeep_context = false\n")
    await tap.restart()
    await tap.ask("Hello again?", tools=TOOLS)
    assert "keep_context was off" in await command("tooltest", "--turn", "last")
    assert "no conversation has the id 'nope'" in await command("repair", "nope")


async def test_an_exchange_with_a_call_is_no_poison(command, tap, upstream):
    upstream.queue(Reply(calls=[CALL]), Reply(CLAIM))
    options = {"tools": TOOLS, "headers": {"X-Thinktap-Conversation": "plants"}}
    await tap.ask(POISON[:1], **options)
    await tap.ask([POISON[0], assistant("", CALL), result(CALL, "done")], **options)
    await tap.ask([*POISON, ASKED], **options)  # a client that keeps only the words
    assert (await command("repair", "plants", "--apply"))["exchanges"] == []


async def test_nor_is_one_whose_call_the_proxy_ran(command, tap, upstream):
    tap.configure('[tools]\nbuiltin = ["get_datetime"]\nreplay = false\n')
    await tap.restart()
    upstream.queue(Reply(calls=[Call("get_datetime")]), Reply(CLAIM))
    turn = await tap.record(POISON[:1], tools=TOOLS)
    assert turn["rounds"][0]["tool_calls"][0]["proxied"]
    later = await tap.record([*POISON, ASKED], tools=TOOLS)
    assert later["conversation"] == turn["conversation"]
    assert (await command("repair", "last"))["exchanges"] == []
