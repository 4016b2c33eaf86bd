import json
import tomllib

import pytest

from proxy.records import Context, Flag, Round, ToolCall
from proxy.store import database
from tests.support.mcp_server import settings
from tests.support.turns import make_turn, store

AGENT = 'my "app".v2'


def turn(names, calls=(), **fields):
    tools = [{"type": "function", "function": {"name": name, "description": name * 20}} for name in names]
    rounds = [Round(tool_calls=list(calls), context=Context(tools=tools))]
    return make_turn(rounds=rounds, **{"agent": AGENT, "context_size": 1000} | fields)


@pytest.fixture
def tools(run, tmp_path):
    config = tmp_path / "config.toml"
    config.write_text("upstream.ports = []\n")

    def tools(*arguments, turns=()):
        with database.opened(database.prepare(tmp_path / "data")) as db:
            store(db, *turns)
        output = run("tools", "--config", config, *arguments).stdout
        return json.loads(output) if "--json" in arguments else output

    tools.config = config
    return tools


def rows(agent):
    return {row["name"]: row for group in agent["groups"] for row in group["tools"]}


def test_groups_calls_and_failures(tools):
    calls = [ToolCall("ls"), ToolCall("ls", error="denied"), ToolCall("ls"), ToolCall("search")]
    flags = [Flag("bad_tool_call", part="tool_call", start=2)]
    turns = [turn(["gone"]), turn(["ls", "search", "mcp__files__read"], calls, flags=flags), turn([], agent="plain")]
    [agent] = tools("--json", turns=turns)["agents"]
    assert [(group["name"], [row["name"] for row in group["tools"]]) for group in agent["groups"]] == [
        ("Client: files", ["mcp__files__read"]),
        ("Client", ["search", "gone", "ls"]),
    ]
    assert (rows(agent)["ls"]["calls"], rows(agent)["ls"]["failures"], rows(agent)["search"]["failures"]) == (3, 2, 0)
    assert agent["tokens"] == sum(row["tokens"] for name, row in rows(agent).items() if name != "gone")
    assert f"~{agent['tokens']} tokens in every prompt" in tools() and "of a context of 1,000" in tools()


def test_a_tool_that_is_off_keeps_its_cost_and_comes_back(tools, monkeypatch):
    monkeypatch.setattr("proxy.store.read.tool_usage.TURNS_PER_AGENT", 1)
    [before] = tools("--json", turns=[turn(["ls", 'a."b'], days_ago=2)])["agents"]
    tools("--agent", AGENT, "--disable", 'a."b')
    assert tomllib.loads(tools.config.read_text())["agents"] == {AGENT: {"tools": {"disabled": ['a."b']}}}
    [off] = tools("--json", turns=[turn(["ls"], days_ago=1)])["agents"]
    assert off["tokens"] + rows(off)['a."b']["tokens"] == before["tokens"] and not rows(off)['a."b']["enabled"]
    [on] = tools("--json", "--agent", AGENT.upper(), "--enable", 'a."b')["agents"]
    assert on["tokens"] == before["tokens"]
    assert tomllib.loads(tools.config.read_text()).get("agents") is None


def test_own_tools_and_servers(tools):
    assert "No tools have been recorded" in tools()
    servers = settings(tools=["echo"]) + settings("idle", agents=[])
    tools.config.write_text("upstream.ports = []\ntools.builtin = ['time_until']\n" + servers)
    said = tools("--disable", "time_until")
    assert all(each in said for each in ("Any other agent", "off time_until", "on  kit__echo", "mcp-kit.log"))
    assert "idle: up, offered to no agent" in said
