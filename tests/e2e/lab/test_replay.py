"""What a replay sends, what it leaves out, and what it stores."""

import pytest

from tests.support.jobs import run_job
from tests.support.messages import ALL_PATHS, CONVERSATION_APIS, assistant, result, system, user
from tests.support.personalities import LlamaServer, LMStudio
from tests.support.process import thinktap
from tests.support.replays import left_out, new_turns, replay
from tests.support.script import Call, Reply, raw_json

pytestmark = pytest.mark.usefixtures("quick_replays")
CALL = Call("read_file", '{"path":"a.py"}')


async def tool_loop(tap, upstream):
    upstream.queue(Reply(calls=[CALL]), Reply("It prints a greeting."))
    await tap.ask("What does a.py do?", tools=["read_file"])
    history = [user("What does a.py do?"), assistant("", CALL), result(CALL, "print('hello')")]
    return await tap.record(history, tools=["read_file"])


@pytest.mark.parametrize("api", [*CONVERSATION_APIS, "completions", "native"])
async def test_a_request_is_sent_again_as_it_was(tap, upstream, api):
    messages = [system("Be short."), user("Hello?"), assistant("Hello."), user("Which capital?")]
    tools = {"tools": ["search"]} if api in CONVERSATION_APIS else {}
    turn = await tap.record(messages, api=api, temperature=0.3, stop=["END"], **tools)
    [child] = await new_turns(tap, await replay(tap))
    first, second = upstream.asked
    assert (second.target, second.json) == (ALL_PATHS[api], without(first.json, "return_progress"))
    assert (child["origin"], child["parent_id"], child["answer"]) == ("replay", turn["id"], turn["answer"])
    assert [each["id"] for each in await tap.turns()] == [turn["id"]]
    assert (await tap.get("/api/stats")).json()["turns"] == 1


def without(body, *names):
    return {name: value for name, value in body.items() if name not in names}


@pytest.mark.parametrize("api", CONVERSATION_APIS)
@pytest.mark.parametrize("had_one", [True, False])
async def test_a_system_prompt_is_replaced_added_or_removed(tap, upstream, api, had_one):
    await tap.ask([*[system("Be short.")] * had_one, user("Which capital?")], api=api)
    await replay(tap, system="Be kind.")
    await replay(tap, system="")
    _, changed, removed = (sent.body.decode() for sent in upstream.asked)
    assert ("Be short." in changed, changed.count("Be kind."), "Which capital?" in changed) == (False, 1, True)
    assert not any(word in removed for word in ("Be short.", "system", "instructions"))


@pytest.mark.parametrize(
    ("api", "change", "differs"),
    [
        ("chat", {"temperature": 0, "top_k": 5}, {"temperature": 0, "top_k": 5}),
        ("chat", {"thinking": False}, {"chat_template_kwargs": {"enable_thinking": False}}),
        ("chat", {"thinking": True}, {"chat_template_kwargs": {"enable_thinking": True}}),
        ("responses", {"max_tokens": 9}, {"max_output_tokens": 9}),
        ("ollama_chat", {"seed": 1, "max_tokens": 9}, {"options": {"seed": 1, "num_predict": 9}}),
        ("ollama_chat", {"thinking": False}, {"think": False}),
    ],
)
async def test_only_the_setting_changes(tap, upstream, api, change, differs):
    await tap.ask(api=api)
    await replay(tap, **change)
    assert upstream.asked[1].json == without(upstream.asked[0].json, "return_progress") | differs


async def test_a_thinking_budget_goes_only_where_it_is_obeyed(tap, upstream, start_upstream):
    await tap.ask()
    await replay(tap, thinking_budget=64)
    assert upstream.asked[1].json["thinking_budget_tokens"] == 64
    deaf = await start_upstream(LMStudio())
    tap.configure(f'[upstreams.deaf]\nurl = "{deaf.url}"\n')
    for change, cause in [({"thinking_budget": 64}, "takes no thinking budget"), ({"thinking": False}, "ignores")]:
        assert cause in (await run_job(tap, "replay", change=change | {"upstream": "deaf"}))["error"]
    assert deaf.asked == []


async def test_the_newest_matching_turns_are_sent_oldest_first(tap, upstream):
    for number in range(5):
        await tap.ask(f"Question {number}?", prefix=f"/agent/{'odd' if number % 2 else 'even'}")
    upstream.forget()
    job = await run_job(tap, "replay", filter={"agent": "even"}, limit=2)
    assert (job["done"], job["total"]) == (2, 2)
    assert [sent.json["messages"][0]["content"] for sent in upstream.asked] == ["Question 2?", "Question 4?"]
    assert "no recorded turn matches" in (await run_job(tap, "replay", filter={"starred": True}))["error"]


async def test_each_round_of_a_loop_is_replayed_alone_with_no_help(tap, upstream):
    tap.configure("[thoughts]\nkeep_tool_results = true\n")
    turn = await tool_loop(tap, upstream)
    recorded = [sent.json["messages"] for sent in upstream.asked]
    tap.configure("[adaptive]\nenabled = true\nwarn = true\nfollow_through = true\n[tools]\nbuiltin = true\n")
    upstream.forget()
    upstream.queue(Reply(calls=[Call("introspect")]), Reply("I will read it in 1874.", probs={"1874.": 0.01}))
    children = await new_turns(tap, await replay(tap))
    assert [sent.json["messages"] for sent in upstream.asked] == recorded
    assert [(len(each["rounds"]), each["assists"], each["parent_id"]) for each in children] == [(1, [], turn["id"])] * 2
    assert children[0]["rounds"][0]["tool_calls"][0]["result"] is None


async def test_a_step_that_is_written_as_text_is_read(tap, upstream):
    step = Reply("<read_file>\n<path>a.py</path>\n</read_file>")
    upstream.queue(step, step)
    await tap.ask([system("You are Cline.\n## read_file\n<attempt_completion>"), user("<task>\nRead a.py\n</task>")])
    [child] = await new_turns(tap, await replay(tap))
    assert ([call["name"] for call in child["rounds"][0]["tool_calls"]], child["status"]) == (["read_file"], "complete")


async def test_what_cannot_be_sent_faithfully_is_left_out_and_counted(tap, upstream):
    await tool_loop(tap, upstream)
    await tap.ask([user([{"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}])])
    await tap.ask([user("And this?") | {"images": ["AAAA"]}])
    await tap.ask(api="responses", previous_response_id="resp_1")
    upstream.queue(raw_json({"error": {"message": "out of memory"}}, 500))
    await tap.ask("Too much?")
    tap.configure("[thoughts]\nkeep_context = false\n")
    await tap.ask("Unkept?")
    upstream.forget()
    job = await replay(tap)
    assert left_out(tap, job) == {"tool_results": 1, "images": 2, "server_state": 1, "unfinished": 1, "no_request": 1}
    assert len(upstream.asked) == job["total"] == 1
    nothing = await run_job(tap, "replay", filter={"q": "Unkept"})
    assert "1 request was left out because the request was not stored (`thoughts.keep_context" in nothing["error"]


async def test_a_server_that_could_run_a_tool_is_not_offered_it(tap, upstream, start_upstream):
    body = {"model": "tiny", "input": "Book it.", "tools": [{"type": "mcp", "server_label": "shop"}]}
    await tap.http.post(f"{tap.proxy_url}/v1/responses", json=body)
    await tap.only_turn()
    other = await start_upstream(LMStudio())
    tap.configure(f'[upstreams.other]\nurl = "{other.url}"\n')
    assert "would run tools" in (await run_job(tap, "replay", change={"upstream": "other"}))["error"]
    assert other.asked == []


async def test_a_model_is_never_silently_compared_with_another_than_was_meant(tap, upstream):
    await tap.ask()
    assert "has no model 'huge'. It lists tiny." in (await run_job(tap, "replay", change={"model": "huge"}))["error"]
    upstream.personality = LlamaServer("huge")
    swapped = await run_job(tap, "replay", change={"temperature": 0})
    assert "recorded with tiny.gguf" in swapped["error"]
    assert len(upstream.asked) == 1
    await tap.ask(model="huge")
    assert left_out(tap, await replay(tap, temperature=0)) == {"model_gone": 1}
    assert (await replay(tap, model="huge"))["done"] == 2


async def test_a_key_goes_only_to_its_own_server(start_tap, upstream, start_upstream):
    named, other = await start_upstream(LlamaServer("named")), await start_upstream(LlamaServer("other"))
    servers = {"usual": (upstream, "usual-key"), "second": (named, "second-key")}
    tables = [f'[upstreams.{name}]\nurl = "{at.url}"\napi_key = "{key}"\n' for name, (at, key) in servers.items()]
    tap = await start_tap(config="".join(tables))
    await tap.ask(headers={"Authorization": "Bearer client-key"}, api_key="body-key", extra={"token": "deep-key"})
    # Only the command takes an address that the settings lack.
    assert (await thinktap(tap, "replay", "--with-upstream", other.url)).code == 0
    await replay(tap, upstream="second")
    await replay(tap, model="named")
    assert [(sent.headers["Authorization"], sent.json["model"]) for sent in named.asked] == [
        ("Bearer second-key", "named")
    ] * 2
    assert other.asked[0].json["model"] == "other"
    for sent in other.requests:
        assert not any(word in f"{dict(sent.headers)} {sent.body}" for word in ("-key", "not stored"))


async def test_a_prompt_that_does_not_fit_is_a_result_and_a_broken_server_is_not(tap, upstream):
    for number in range(6):
        await tap.ask(f"Question {number}?")
    # It is asked a second time without the fields that thinktap adds.
    upstream.queue(*[raw_json({"error": {"message": "request exceeds the available context size"}}, 400)] * 2)
    children = await new_turns(tap, await replay(tap))
    assert [each["status"] for each in children] == ["error", *["complete"] * 5]
    upstream.queue(*[raw_json({"error": {"message": "Invalid API key"}}, 401)] * 15)
    broken = await run_job(tap, "replay")
    assert ("Invalid API key" in broken["error"], await new_turns(tap, broken)) == (True, [])
