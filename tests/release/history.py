"""Uses a release as a person would, so that it stores some of everything."""

import asyncio
import json
from contextlib import suppress

import httpx

from tests.support.messages import PATHS, assistant, request_body, result, system, user
from tests.support.script import DROP, Call, Reply, eventually, raw_json

SETTINGS = """\
[thoughts]
keep_tool_results = true
[review]
patterns = [
  { code = "apologised", pattern = 'I apologise', label = "Apologised" },
  { code = "promised", pattern = 'never again', severity = "note" },
]
[agents.voter.adaptive]
enabled = true
[agents.careful.grounding]
mode = "hedge"
remind = true
[agents.clock.tools]
builtin = ["get_datetime"]
[agents.audited.receipts]
mode = "flag"
[agents.gated.receipts]
mode = "hold"
"""
TEMPLATE = {"title": "Plain", "system_initial": "Be brief.", "reflection": "{question} You said: {answer} Think again."}
TOOLS = ["get_weather", "send_email", "get_datetime"]
WEATHER = Call("get_weather", '{"city": "Oslo"}', "call_weather")
LAB_ROUTES = {
    "/apply-template": raw_json({"prompt": "<user>What is the capital?<assistant><think>"}),
    "/tokenize": raw_json({"tokens": [1, 2, 3]}),
    "/detokenize": raw_json({"content": "text"}),
}


def city(name, chance=0.95):
    return Reply(f"It is surely {name}", "Recall the map.", probs={name: chance})


async def chat(product, messages, *replies, agent="desk", api="chat", headers=None, stream=True, **fields):
    body = request_body(api, messages, stream=stream, **fields)
    return await product.ask(body, *replies, path=f"/agent/{agent}{PATHS[api]}", headers=headers)


async def waiting_approval(product):
    async def listed():
        return (await product.read("/api/approvals"))["approvals"]

    return (await eventually(listed))[0]


async def write_history(product):
    """Gives the ids of some turns and jobs by name, and requests that go on from what was stored."""
    product.config_path.write_text(SETTINGS)
    product.upstream.pages |= LAB_ROUTES
    async with product.serving():
        ids, sequels = {}, {}
        for part in (_chats, _tool_loops, _assists, _flags, _imports, _lab, _marks):
            await part(product, ids, sequels)
    return {"ids": ids, "sequels": sequels}


def _sequel(agent, messages, turn, **fields):
    body = request_body("chat", messages, stream=True, **fields)
    return {"path": f"/agent/{agent}{PATHS['chat']}", "body": body, "follows": turn["id"]}


async def _chats(product, ids, sequels):
    messages = [system("Be brief."), user("When did the harbour bridge open?")]
    reply = Reply("The bridge opened in 1932.", "An arch of steel. So the answer is 1932.", probs={"1932.": 0.2})
    first = await chat(product, messages, reply, temperature=0.3, seed=7)
    messages += [assistant(first["answer"]), user("Und auf Deutsch? 橋 🌉")]
    second = await chat(product, messages, Reply("Die Brücke 🌉 wurde 1932 eröffnet.", "Übersetzen."), stream=False)
    sequels["conversation"] = _sequel("desk", [*messages, assistant(second["answer"]), user("Thanks.")], second)
    ids |= {"chat": first["id"], "second": second["id"]}

    headers = {"X-Thinktap-Conversation": "kitchen", "X-Thinktap-Label": "voice", "X-Thinktap-Meta": '{"mood": "calm"}'}
    messages = [user("The kettle holds 2 litres. How much is that?")]
    await chat(product, messages, Reply("It holds 2 litres.", "As given."), headers=headers)
    for api in ("responses", "messages", "completions", "native"):
        await chat(product, f"Name a colour, by {api}.", Reply("Teal is one.", "Any will do."), api=api)
    await chat(product, "A title, please.", Reply("Bridges"), headers={"X-Thinktap-Kind": "background"})
    await chat(product, "As JSON.", Reply('{"year": 1932}'), response_format={"type": "json_object"})
    await chat(product, "Are you there?", raw_json({"error": {"message": "out of memory"}}, 500))
    with suppress(httpx.RemoteProtocolError):
        await chat(product, "Go on.", Reply(["It", " was", " going", DROP]))


async def _tool_loops(product, ids, sequels):
    messages, calling = [user("Is it raining in Oslo?")], Reply("", "Look it up.", [WEATHER])
    await chat(product, messages, calling, agent="helper", tools=TOOLS)
    messages += [assistant("", WEATHER), result(WEATHER, "Rain, 4 °C")]
    loop = await chat(product, messages, Reply("Yes, at 4 °C.", "It says rain."), agent="helper", tools=TOOLS)

    call = Call("get_weather", '{"city": "Lima"}', "call_waiting")
    messages = [user("And in Lima?")]
    waiting = await chat(product, messages, Reply("", "Ask again.", [call]), agent="helper", tools=TOOLS)
    messages += [assistant("", call), result(call, "Dry")]
    sequels["tool loop"] = _sequel("helper", messages, waiting, tools=TOOLS)

    messages = [user("What day is it?")]
    ran = await chat(product, messages, Reply("", "Ask.", [Call("get_datetime")]), Reply("A weekday."), agent="clock")
    sequels["call that thinktap ran"] = _sequel("clock", [*messages, assistant("A weekday."), user("Sure?")], ran)

    messages = [user("Email the report to the office.")]
    claim = await chat(product, messages, Reply("I have sent the email."), agent="helper", tools=TOOLS)
    assert json.loads(await product.run("repair", claim["id"], "--apply", "--json"))["changed"] == 1
    messages += [assistant(claim["answer"]), user("Now the invoice.")]
    sequels["omission"] = _sequel("helper", messages, claim, tools=TOOLS)
    ids |= {"loop": loop["id"], "claim": claim["id"]}


async def _assists(product, ids, sequels):
    messages, replies = [user("What is the capital of Australia?")], [city("Sydney", 0.1), *[city("Canberra")] * 2]
    vote = await chat(product, messages, *replies, agent="voter")
    sequels["correction"] = _sequel("voter", [*messages, assistant(vote["delivered"]), user("Why?")], vote)

    messages = [user("What does the lamp cost?")]
    hedged = await chat(product, messages, Reply("It costs $499 at https://lamps.example/shop."), agent="careful")
    sequels["hedge"] = _sequel("careful", [*messages, assistant(hedged["delivered"]), user("Really?")], hedged)

    tainted = await chat(product, "Is the build green?", Reply("It is."), agent="audited")
    asking = asyncio.create_task(chat(product, "Ship it?", Reply("Yes."), Reply("Not yet.", "Check."), agent="gated"))
    approval = await waiting_approval(product)
    await product.call("POST", f"/api/approvals/{approval['id']}", {"choice": approval["options"][1]["id"]})
    await asking
    ids |= {"vote": vote["id"], "hedged": hedged["id"], "tainted": tainted["id"]}


async def _flags(product, ids, sequels):
    """With the turns before, every flag is stored at least once."""
    for question, call, outcome in (
        ("Weather in Bern?", WEATHER, "Error: connection refused"),
        ("Weather in Graz?", Call("get_wether", "{}", "call_bad"), "Sunny"),
    ):
        messages = [user(question), assistant("", call), result(call, outcome)]
        await chat(product, messages[:1], Reply(calls=[call]), agent="helper", tools=TOOLS)
        await chat(product, messages, Reply("It is sunny."), agent="helper", tools=TOOLS)
    unsure = Reply("It opened in 1987.", probs=dict.fromkeys(("It", "opened", "in", "1987."), 0.2))
    for messages, reply, tools in (
        ("When was the tower built?", Reply("In 1987.", "I have no idea. I'll just guess."), ()),
        ("When is it due?", Reply("Soon.", "From December 3 to December 25 is 22 days."), TOOLS),
        ("A recipe?", Reply("Okay, the user wants a recipe. I should keep it short."), ()),
        ("Well?", Reply("", "Nothing to say."), ()),
        ("Tell me all.", Reply("It all began with", cut_off=True), ()),
        ("List the steps.", Reply("Then stir the pot and wait for it. " * 14, cut_off=True), ()),
        ([system("You are a grumpy pirate."), user("Like rum?")], Reply("As an AI, I can't taste."), ()),
        ("When did the tunnel open?", unsure, ()),
        ("That was wrong.", Reply("I apologise, and never again."), ()),
    ):
        await chat(product, messages, reply, tools=tools)


def trials():
    """An injection battery's, as a file holds them."""
    for number in range(4):
        concept = ("rain", None, "ocean", None)[number]
        yield {
            "trial": number,
            "condition": concept and {"concept": concept, "scale": 2, "band": "middle"},
            "open": {"text": f"I notice {concept or 'nothing'}."},
            "choice": {"rain": 0.5, "ocean": 0.3 + number / 20},
            "detect": 0.6 if concept else 0.2,
            "controls": [0.1],
        }


async def _imports(product, ids, sequels):
    rounds = [{"reasoning": "Count the legs.", "answer": "A spider has eight."}]
    turn = {"started_at": "2025-03-01T10:00:00Z", "user_text": "How many legs?", "rounds": rounds, "model": "older"}
    await product.run("import", product.write_lines("old.jsonl", turn))
    battery = await product.run("inject", "report", product.write_lines("trials.jsonl", *trials()), "--json")
    ids["battery"] = json.loads(battery)["id"]


async def _lab(product, ids, sequels):
    (await product.call("PUT", "/api/reflect/templates/plain", TEMPLATE)).raise_for_status()
    product.upstream.queue(city("Sydney"), city("Canberra"))
    loop = await product.run("reflect", "Which city is the capital?", "--iterations", 2, "--json")
    product.upstream.queue(Reply("1932"), Reply("1923"))
    claims = await product.run("claims", ids["chat"], "--samples", 2, "--most", 1, "--json")
    product.upstream.queue(raw_json({"error": {"message": "out of memory"}}, 500))
    await product.attempt("generate", "Name a river.")
    ids |= {"reflection": json.loads(loop)["id"], "claims": json.loads(claims)["id"]}
    ids["stopped"] = (await product.read("/api/jobs?kind=generate"))["jobs"][0]["id"]


async def _marks(product, ids, sequels):
    for target, body in (
        (ids["chat"], {"starred": True, "note": "Checked against the almanac.", "rating": "good", "read": True}),
        (ids["vote"], {"rating": "bad"}),
        (ids["tainted"], {"receipt": "approved"}),
        (f"{ids['hedged']}/flags/0", {"dismissed": True}),
    ):
        (await product.call("PATCH", f"/api/turns/{target}", body)).raise_for_status()
    await product.run("scope", ids["chat"], "--bookmark", "1=the start")
