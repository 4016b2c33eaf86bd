"""The real model is led to each call by worked examples."""

import json

import pytest

from tests.support.mcp_server import connected, settings
from tests.support.messages import assistant, result, user
from tests.support.script import Call

pytestmark = pytest.mark.real
PLAIN = {"temperature": 0, "max_tokens": 45, "chat_template_kwargs": {"enable_thinking": False}}
ONE_CALL = "thoughts.keep_tool_results = true\ntools.max_rounds = 1\n"


def led_to(tool, arguments, question):
    messages = []
    for number in range(2):
        call = Call(tool, json.dumps(arguments), f"call_{number}")
        messages += [user(question), assistant("", call), result(call, "ok"), assistant("Done.")]
    thought = {"reasoning_content": " "}
    return [*(each | thought if each["role"] == "assistant" else each for each in messages), user(question)]


async def test_a_server_from_a_registry_is_called_for_a_client_without_tools(start_tap, each_llama_url):
    clock = settings("clock", args=["-m", "mcp_server_time"], tools=["get_current_time"], approve=False)
    tap = await start_tap(each_llama_url, config=ONE_CALL + clock)
    await connected(tap)
    turn = await tap.record(led_to("clock__get_current_time", {"timezone": "Asia/Tokyo"}, "Time in Tokyo?"), **PLAIN)
    assert turn["status"] == "complete" and len(turn["rounds"]) == 2
    [call] = turn["rounds"][0]["tool_calls"]
    assert call["proxied"] and json.loads(call["result"])["datetime"].endswith("+09:00")
    [agent] = (await tap.get("/api/tools", agent=turn["agent"])).json()["agents"]
    assert [(group["name"], group["calls"], group["failures"]) for group in agent["groups"]] == [("MCP: clock", 1, 0)]


async def test_the_total_is_what_the_tools_add_to_a_real_prompt(start_tap, each_llama_url):
    tap = await start_tap(each_llama_url)
    fields = PLAIN | {"max_tokens": 1}
    turns = [await tap.record(tools=tools, **fields) for tools in ([], ["get_time", "ls"])]
    bare, full = (turn["rounds"][0]["usage"]["prompt_tokens"] for turn in turns)
    [agent] = (await tap.get("/api/tools")).json()["agents"]
    assert (agent["tokens"], agent["estimated"]) == (full - bare, False)
    assert agent["context_size"] == turns[1]["context_size"]
    switch = {"agent": agent["agent"], "tool": "get_time", "enabled": False}
    [lean] = (await tap.http.patch(tap.viewer_url + "/api/tools", json=switch)).json()["agents"]
    assert agent["tokens"] - lean["tokens"] == agent["groups"][0]["tools"][0]["tokens"] > 10
