"""The tool loop with servers, replies and settings that are out of the ordinary."""

import pytest

from proxy.wire.think_tags import without_thinking
from tests.support.clients import hear
from tests.support.messages import CONVERSATION_APIS, assistant, result, user
from tests.support.script import Call, Raw, Reply, event, raw_json
from tests.support.shop import PRICE, SERVER, everywhere, offered, seen
from tests.support.tap import payloads

pytestmark = pytest.mark.usefixtures("shop")


@pytest.mark.parametrize(
    ("setting", "headers"), [("thoughts.enabled = false", {}), ("", {"X-Thinktap-Record": "off"})], ids=["all", "one"]
)
async def test_tools_work_off_the_record(tap, upstream, setting, headers):
    tap.configure(f"{setting}\ntools.disabled = ['erase']\n{SERVER}")
    upstream.queue(Reply(calls=[PRICE]), Reply("Dear."), Reply("Yes."))
    assert b"Dear." in (await tap.ask("Price?", tools=["erase"], headers=headers)).content
    await tap.ask([user("Price?"), assistant("Dear."), user("Sure?")], headers=headers)
    assert "erase" not in offered(upstream.asked[0]) and "ZEBRA" in seen(upstream.asked[2])[2][1]
    await tap.stop()
    assert b"lamp" not in tap.stored_bytes()


@pytest.mark.parametrize("api", CONVERSATION_APIS)
async def test_a_steps_words_are_shown_once_and_touch_no_other_reply(tap, upstream, api):
    theirs = Call("search", id="theirs_1")
    upstream.queue(Reply("One moment.", calls=[PRICE]), Reply(calls=[theirs]), Reply("Done."), Reply("Hi."))
    await tap.ask("Go", api=api, tools=["search"])
    await tap.ask([user("Go"), assistant("One moment.", theirs), result(theirs, "ok")], api=api, tools=["search"])
    await tap.ask([user("Wait"), assistant("One moment."), user("Well?")], api=api)
    for asked, said in zip(upstream.asked[2:], (["One moment.", ""], ["One moment."]), strict=True):
        assert [text for role, text, _ in seen(asked, api) if role == "assistant"] == said


@pytest.mark.parametrize("call_id", ["call_0", ""])
async def test_calls_that_share_an_id_keep_their_own_results(tap, upstream, call_id):
    lamp, gone = (Call(PRICE.name, f'{{"item": "{item}"}}', call_id) for item in ("lamp", "gone"))
    upstream.queue(Reply(calls=[lamp]), Reply(calls=[gone, lamp]), Reply("Dear."), Reply("Yes."))
    await tap.ask("Price?", stream=False)
    await tap.ask([user("Price?"), assistant("Dear."), user("Sure?")])
    in_turn, later = (asked.json["messages"] for asked in upstream.asked[2:])
    assert later[:-2] == in_turn and len({each["tool_call_id"] for each in in_turn if each["role"] == "tool"}) == 3


async def test_giving_up_leaves_the_last_words_in_the_history_once(tap, upstream):
    tap.configure(f"tools.max_rounds = 1\n{SERVER}")
    upstream.queue(*(Reply(said, calls=[PRICE]) for said in ("One.", "Two.", "Three.")), Reply("Yes."))
    heard = await hear(tap, "chat", True, "Go")
    await hear(tap, "chat", True, [user("Go"), assistant(heard.text), user("Well?")])
    assert "".join(text for role, text, _ in seen(upstream.asked[3]) if role == "assistant") == "One.Two.Three."


@pytest.mark.parametrize(("api", "stream"), [(api, stream) for api in ("chat", "messages") for stream in (True, False)])
async def test_our_call_that_was_cut_off_stays_with_us(tap, upstream, shop, api, stream):
    upstream.queue(Reply("Let me see.", calls=[PRICE], cut_off=True))
    heard = await hear(tap, api, stream, "Price?")
    assert (heard.text, heard.calls, heard.ending, shop) == ("Let me see.", [], "length", [])


@everywhere
async def test_a_call_from_inside_a_think_block_does_not_bury_the_answer(tap, upstream, api, stream):
    upstream.queue(Reply("<think>I will look.", calls=[PRICE]), Reply("<think>So.</think>It is dear."))
    heard = await hear(tap, api, stream, "Price?")
    assert without_thinking(heard.text, (("<think>", "</think>"),)) == "It is dear."
    assert heard.text.count("<think>") == heard.text.count("</think>")


async def test_broken_arguments_are_not_sent_back_to_the_server(tap, upstream):
    upstream.queue(Reply(calls=[Call(PRICE.name, '{"item": ')]), Reply("Sorry."))
    await tap.ask()
    _, asking, told = upstream.asked[1].json["messages"]
    assert asking["tool_calls"][0]["function"]["arguments"] == "{}" and "not a JSON object" in told["content"]


@pytest.mark.parametrize("stream", [True, False])
async def test_a_mixed_round_keeps_the_kind_and_namespace_of_the_clients_calls(tap, upstream, stream):
    theirs = [
        {"type": "custom_tool_call", "call_id": "a", "name": "patch", "input": "+x"},
        {"type": "function_call", "call_id": "b", "name": "find", "arguments": "{}", "namespace": "files"},
    ]
    ours = {"type": "function_call", "call_id": "c", "name": PRICE.name, "arguments": PRICE.arguments}
    output = [ours, *theirs, {"type": "reasoning", "summary": []}]
    whole = {"id": "r", "status": "completed", "output": output}
    items = (event("response.output_item.added", output_index=at, item=item) for at, item in enumerate(output))
    upstream.queue(Raw(*items, event("response.completed", response=whole)) if stream else raw_json(whole))
    tools = [
        {"type": "custom", "name": "patch"},
        {"type": "namespace", "name": "files", "tools": [{"type": "function", "name": "find"}]},
    ]
    body = {"input": "Go", "tools": tools, "stream": stream}
    *events, last = payloads((await tap.http.post(f"{tap.proxy_url}/v1/responses", json=body)).content)
    calls = [item for item in last.get("response", last)["output"] if "call_id" in item]
    assert [{key: call[key] for key in call.keys() - {"id", "status"}} for call in calls] == theirs
    added = [each["output_index"] for each in events if each["type"] == "response.output_item.added"]
    assert added == [0, 1, 2] * stream
