"""Tools that thinktap withdraws, runs and rescues, and the history that follows."""

import asyncio
import json

import pytest

from proxy.conversation.omissions import omission_fingerprint, set_omitted
from proxy.store.database import opened
from proxy.wire.dialects.base import RESULT_NOT_STORED
from tests.support.clients import hear
from tests.support.messages import CONVERSATION_APIS, assistant, result, system, user
from tests.support.script import Call, Gate, Reply, eventually, raw_json
from tests.support.shop import PRICE, SERVER, everywhere, offered, seen


@everywhere
async def test_a_client_with_no_tools_gets_the_answer_and_the_model_its_history(tap, upstream, shop, api, stream):
    upstream.queue(Reply("One moment.", "Hm.", [PRICE]), Reply("It costs $499.", "So."), Reply("Yes."))
    heard = await hear(tap, api, stream, "Price?")
    assert (heard.text, heard.calls, heard.ending) == ("One moment.\n\nIt costs $499.", [], "stop")
    turn = await tap.only_turn()
    assert (turn["status"], turn["flags"], turn["delivered"], shop) == ("complete", [], None, ["lamp"])
    assert [[call["proxied"] for call in round_["tool_calls"]] for round_ in turn["rounds"]] == [[True], []]
    await hear(tap, api, stream, [user("Price?"), assistant(heard.text), user("Sure?")])
    in_turn, later = seen(upstream.asked[1], api), seen(upstream.asked[2], api)
    assert in_turn[1] == ("assistant", "One moment.", [PRICE.name])
    assert "outside data" in in_turn[2][1] and "ZEBRA" in in_turn[2][1]
    assert later == [*in_turn, ("assistant", "It costs $499.", []), ("user", "Sure?", [])]
    await tap.stop()
    assert b"ZEBRA" not in tap.stored_bytes()


@pytest.mark.parametrize(("keep", "shown"), [("true", "ZEBRA"), ("false", RESULT_NOT_STORED)])
async def test_calls_outlive_a_restart_and_stay_in_their_conversation(tap, upstream, shop, keep, shown):
    tap.configure(f"thoughts.keep_tool_results = {keep}\n{SERVER}")
    upstream.queue(Reply(calls=[PRICE]), Reply("Dear."), Reply("Yes."), Reply("Yes."))
    await tap.record("Price?")
    await tap.restart()
    history = [user("Price?"), assistant("Dear."), user("Sure?")]
    await tap.ask(history)
    await tap.ask(history, headers={"X-Thinktap-Conversation": "another"})
    assert shown in seen(upstream.asked[2])[2][1]
    assert len(seen(upstream.asked[3])) == 3


async def test_the_round_after_a_tool_is_streamed_as_it_comes(tap, upstream, shop):
    upstream.queue(Reply(calls=[PRICE]), Reply(["It", " costs", gate := Gate(), " $499."], "Read it."))
    async with tap.asking() as live:
        await live.sees(b"costs")
        assert b"Read" in live.body
        gate.open()
        await live.sees(b"[DONE]")
    assert live.body.count(b"costs") == 1 and b"shop__" not in live.body


@everywhere
async def test_a_mixed_round_loses_neither(tap, upstream, shop, api, stream):
    theirs = Call("search", id="theirs_1")
    upstream.queue(Reply(calls=[PRICE, theirs]), Reply("Done."))
    heard = await hear(tap, api, stream, "Go", tools=["search"])
    assert (heard.calls, heard.ending) == (["search"], "tool_calls")
    await hear(tap, api, stream, [user("Go"), assistant("", theirs), result(theirs, "Error: down")], tools=["search"])
    shown = seen(upstream.asked[1], api)
    assert [calls for role, _, calls in shown if role == "assistant"] == [[PRICE.name], ["search"]]
    assert "ZEBRA" in shown[2][1] and shown[4][1] == "Error: down"
    turn = await tap.turn(await tap.only_turn(), "complete")
    assert [call["error"] for call in turn["rounds"][0]["tool_calls"]] == [None, "Error: down"]


@pytest.mark.parametrize(
    ("call", "told", "ran"),
    [
        (Call("shop__steal"), "no tool named 'shop__steal'", []),
        (Call("erase"), "no tool named 'erase'", []),
        (Call(PRICE.name, '{"item": 4}'), "not of type 'string'", []),
        (Call(PRICE.name, '{"item": "hang"}'), "no result within 0.1 seconds", ["hang"]),
        (Call(PRICE.name, '{"item": "gone"}'), "Error: no such item", ["gone"]),
        (Call(PRICE.name, '{"item": "flood"}'), "1,015 more characters", ["flood"]),
        (Call("shop__buy", PRICE.arguments), "nobody approved it in time", []),
    ],
)
async def test_what_goes_wrong_is_told_to_the_model(tap, upstream, shop, call, told, ran):
    tap.configure(f"tools = {{ disabled = ['erase'], timeout_s = 0.1, wait_s = 0.1 }}\n{SERVER}")
    upstream.queue(Reply(calls=[call]), Reply("Sorry."))
    heard = await hear(tap, "chat", True, "Go", tools=["erase", "search"])
    assert (heard.text, heard.calls, shop) == ("Sorry.", [], ran)
    assert offered(upstream.asked[0]) == ["search", PRICE.name, "shop__buy"]
    assert told in (text := seen(upstream.asked[1])[-1][1]) and text.count("</outside_data>") <= 1
    [stored] = (await tap.only_turn())["rounds"][0]["tool_calls"]
    assert bool(stored["error"]) == (ran != ["flood"] and not stored["decision"])


async def decide(tap, choice):
    async def waiting():
        return (await tap.get("/api/approvals")).json()["approvals"]

    [approval] = await eventually(waiting)
    await tap.http.post(f"{tap.viewer_url}/api/approvals/{approval['id']}", json={"choice": choice})
    return approval


@pytest.mark.parametrize(("choice", "ran"), [("run", ["lamp"]), ("reject", [])])
async def test_an_outside_tool_waits_for_approval(tap, upstream, shop, choice, ran):
    upstream.queue(Reply(calls=[Call("shop__buy", PRICE.arguments)]), Reply("Right."))
    heard, approval = await asyncio.gather(hear(tap, "chat", True, "Buy it"), decide(tap, choice))
    assert approval["options"][0]["calls"] == [{"name": "shop__buy", "arguments": PRICE.arguments}]
    assert (heard.text, shop) == ("Right.", ran)


async def test_a_held_reply_runs_no_outside_tool_unseen(tap, upstream, shop):
    tap.configure(f"receipts.mode = 'hold'\n{SERVER}")
    upstream.queue(Reply(calls=[PRICE]), Reply("I could not.", "It was declined."))
    heard, _ = await asyncio.gather(hear(tap, "chat", True, "Price?"), decide(tap, "reject"))
    assert (heard.text, shop) == ("I could not.", [])


async def test_the_limit_of_rounds(tap, upstream, shop):
    tap.configure(f"tools.max_rounds = 2\n{SERVER}")
    upstream.queue(*[Reply(calls=[PRICE])] * 4)
    heard = await hear(tap, "chat", True, "Go", tool_choice="required")
    assert len(shop) == 2 and "limit of rounds" in heard.text and heard.calls == []
    assert [asked.json.get("tool_choice") for asked in upstream.asked] == ["required", None, "none", "none"]


@pytest.mark.parametrize("api", CONVERSATION_APIS)
async def test_an_answer_that_is_cut_off_says_so(tap, upstream, shop, api):
    upstream.queue(Reply(calls=[PRICE]), Reply("It costs", cut_off=True))
    limit = {"max_output_tokens": 2} if api == "responses" else {}
    assert (await hear(tap, api, True, "Go", **limit)).ending == "length"


async def test_a_server_that_fails_after_a_tool_gives_an_error(tap, upstream, shop):
    upstream.queue(Reply(calls=[PRICE]), raw_json({"error": {"message": "out of memory"}}, 500))
    response = await tap.ask(stream=False)
    assert response.status_code == 424 and "out of memory" in response.text
    assert (await tap.turn(response))["status"] == "error"


async def test_a_nudged_call_to_our_tool_is_run(tap, upstream, shop):
    tap.configure(f"adaptive.follow_through = true\n{SERVER}")
    upstream.queue(Reply("Let me check the price."), Reply(calls=[PRICE]), Reply("It costs $499."))
    heard = await hear(tap, "chat", True, "Price?")
    assert (heard.text, heard.calls) == ("Let me check the price.\n\nIt costs $499.", [])
    assert (await tap.only_turn())["reviewed"]


@pytest.mark.parametrize("fields", [{"headers": {"X-Thinktap-Kind": "background"}}, {"n": 2}, {"tool_choice": "none"}])
async def test_requests_that_are_offered_nothing(tap, upstream, shop, fields):
    upstream.queue(Reply("Hi."))
    await tap.ask(**fields)
    assert "tools" not in upstream.asked[0].json


async def test_disabling_the_last_tool_takes_its_choice_along(tap, upstream):
    tap.configure("tools.disabled = ['erase']")
    upstream.queue(Reply("Hi."))
    await tap.ask(tools=["erase"], tool_choice="required")
    assert not {"tools", "tool_choice"} & upstream.asked[0].json.keys()


WRITTEN = [
    ["Sure. ", "<", "tool", '_call>\n{"name": "search", ', '"arguments": {"q": 1}}\n', "</tool_call>"],
    ["Sure.\n", "```", "json\n", "{\n", '"name": "search", "arguments": {"q": 1}}', "\n```"],
    ["Sure. <function=search>", '{"q": 1}</function>'],
]


@everywhere
@pytest.mark.parametrize("pieces", WRITTEN, ids=["tags", "fence", "xml"])
async def test_a_written_call_is_rescued(tap, upstream, api, stream, pieces):
    tap.configure("tools.rescue = true")
    upstream.queue(Reply(pieces))
    heard = await hear(tap, api, stream, "Find it", tools=["search"])
    assert (heard.text.strip(), heard.calls, heard.ending) == ("Sure.", ["search"], "tool_calls")
    turn = await tap.only_turn()
    [call] = turn["rounds"][0]["tool_calls"]
    assert (turn["answer"], call["rescued"], json.loads(call["arguments"])) == ("".join(pieces), True, {"q": 1})


@pytest.mark.parametrize(
    "text",
    [
        '<tool_call>{"name": "erase", "arguments": {}}</tool_call>',
        '<tool_call>{"name": "search", "arguments": {"q": </tool_call>',
        'For example, you could send {"name": "search", "arguments": {}} to it.',
        "So a < b, and `{x}` [1].",
    ],
)
async def test_what_is_not_rescued_arrives_as_it_was_sent(tap, upstream, text):
    upstream.queue(*[Reply(list(text))] * 2)
    plain = await tap.ask(tools=["search"])
    tap.configure("tools.rescue = true")
    assert (await tap.ask(tools=["search"])).content.count(b"data:") == plain.content.count(b"data:")
    upstream.queue(Reply(list(text)))
    heard = await hear(tap, "chat", True, "Go", tools=["search"])
    assert (heard.text, heard.calls) == (text, [])


async def test_a_call_stranded_in_the_thinking_is_rescued_and_put_back(tap, upstream):
    tap.configure("tools.rescue = true")
    upstream.queue(Reply("", "<tool_call><function=clock></function></tool_call>"), *[Reply("Noon.")] * 3)
    [made] = (await tap.record("Time?", tools=["clock"]))["rounds"][0]["tool_calls"]
    call = Call("clock", "{}", made["id"])
    loop = [user("Time?"), assistant("", call), result(call, "12:00")]
    await tap.record(loop, tools=["clock"])
    for history in (loop, loop[:1]):
        await tap.record([*history, assistant("Noon."), user("Thanks")], tools=["clock"])
    assert upstream.asked[2].json["messages"] == upstream.asked[3].json["messages"]
    assert len(upstream.asked[2].json["messages"]) == 5


@pytest.mark.parametrize("api", CONVERSATION_APIS)
async def test_the_example_goes_ahead_until_there_is_a_real_call(tap, upstream, api):
    tap.configure("tools.example = true")
    upstream.queue(*[Reply("Hi.")] * 3)
    call, tools = Call("erase"), ["erase", "get_time"]
    await tap.ask([system("Be brief."), user("Hello")], api=api, tools=tools)
    await tap.ask([user("Go"), assistant("", call), result(call, "ok")], api=api, tools=tools)
    await tap.ask("No tools", api=api)
    shown = seen(upstream.asked[0], api)
    assert [role for role, *_ in shown] == ["system", "user", "assistant", "tool", "assistant", "user"]
    assert shown[2][2] == ["get_time"]
    assert [len(seen(asked, api)) for asked in upstream.asked[1:]] == [3, 1]


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (400, "library/gemma:2b does not support tools"),
        (500, "tools param requires --jinja flag"),
        (404, "No endpoints found that support tool use."),
    ],
)
async def test_a_server_that_rejects_tools(tap, upstream, status, message):
    rejection = raw_json({"error": {"message": message}}, status)
    tap.configure("tools.fallback = true")
    upstream.queue(rejection, Reply("In words."))
    turn = await tap.record(tools=["search"])
    assert (turn["answer"], offered(upstream.asked[1])) == ("In words.", [])
    assert turn["assists"][0]["kind"] == "no_tools" and message in turn["assists"][0]["summary"]


async def test_another_error_is_not_taken_for_that(tap, upstream):
    tap.configure("tools = { fallback = true, disabled = ['erase'] }")
    upstream.queue(*[raw_json({"error": {"message": "the context is full"}}, 400)] * 2)
    assert (await tap.ask(tools=["search", "erase"])).status_code == 400
    assert [offered(asked) for asked in upstream.asked] == [["search"]] * 2


@pytest.mark.parametrize("api", CONVERSATION_APIS)
async def test_an_omitted_exchange_leaves_the_history_at_once(tap, upstream, api):
    upstream.queue(Reply("Ok."))
    with opened(tap.data_dir / "thinktap.db") as db:
        set_omitted(db, tap.data_dir, [omission_fingerprint("a", "Remind me", "Done, it is set!")], True)
    history = [user("Hi"), assistant("Hello."), user("Remind me"), assistant("Done, it is set!\n"), user("Again")]
    await tap.ask(history, api=api, prefix="/agent/a")
    assert [text for _, text, _ in seen(upstream.asked[0], api)] == ["Hi", "Hello.", "Again"]
