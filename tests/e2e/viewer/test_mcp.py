"""The MCP tools, called by the SDK's own client."""

import re
import sys

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from proxy.config.loader import ConfigFile
from tests.support.messages import assistant, result, user
from tests.support.script import Call, Reply
from tests.support.turns import make_turn, store
from thinktap.commands.filter_options import open_store
from thinktap.runtime.app import viewing

TOOLS = {"introspect", "recent_thoughts", "new_thoughts", "search_thoughts", "conversation_trace"}
BRIDGE = Reply("It opened in 1932.", "The user asks about a bridge. So the answer is 1932.", probs={"1932.": 0.2})


async def call(client, tool, error=False, **arguments):
    outcome = await client.call_tool(tool, arguments)
    (content,) = outcome.content
    assert outcome.is_error == error, content.text
    return content.text


@pytest.mark.parametrize("transport", ["http", "http with a handshake", "stdio"])
async def test_every_tool_is_called_and_confined(tap, upstream, transport):
    async def ask(agent, question, reply):
        upstream.queue(reply)
        headers = {"X-Thinktap-Conversation": "talk", "X-Thinktap-Meta": '{"mood": "calm"}'}
        return await tap.record(question, prefix=f"/agent/{agent}", headers=headers)

    own = await ask("ada", "When did the bridge open?", BRIDGE)
    foreign = await ask("bob", "The bridge's secret?", Reply("A secret.", "So it is a secret."))
    command = ["-m", "thinktap", "mcp", "--agent", "ada", "--data-dir", str(tap.data_dir)]
    server = StdioServerParameters(command=sys.executable, args=command)
    mode = "legacy" if "handshake" in transport else "auto"
    async with Client(server if transport == "stdio" else f"{tap.viewer_url}/mcp?agent=ada", mode=mode) as client:
        tools = (await client.list_tools()).tools
        assert {tool.name for tool in tools if tool.annotations.read_only_hint} == TOOLS
        said = {tool: await call(client, tool, **{"query": "bridge"} if "search" in tool else {}) for tool in TOOLS}
        for tool, text in said.items():
            assert own["id"] in text and "secret" not in text and foreign["id"] not in text
            assert tool == "introspect" or "So the answer is 1932." in text
        assert f"Confidence: {own['confidence']:.0%}" in said["introspect"]
        assert "- '1932.' 20% after 'It opened in'; runners-up: '" in said["introspect"]
        assert '{"mood":"calm"}' in said["introspect"]
        assert "turns 1 to 1 of 1" in said["conversation_trace"]
        assert await call(client, "search_thoughts", query="secret") == "No turn matches."
        refusal = await call(client, "introspect", error=True, turn_id=foreign["id"])
        assert refusal.replace(foreign["id"], "x") == await call(client, "introspect", error=True, turn_id="x")
        refusal = await call(client, "recent_thoughts", error=True, limit=0)
        assert refusal == "limit: Input should be greater than or equal to 1"
        cursor = re.search(r"Next cursor: (\S+)", said["new_thoughts"])[1]
        assert "Nothing new" in await call(client, "new_thoughts", cursor=cursor)
        later = await ask("ada", "And the tunnel?", Reply("Later."))
        news = await call(client, "new_thoughts", cursor=cursor)
        assert later["id"] in news and own["id"] not in news


async def test_a_model_reads_its_last_turn_from_inside_the_next(tap, upstream):
    look = Call("mcp__thinktap__introspect")
    upstream.queue(BRIDGE, Reply("Other."), Reply(calls=[look]), Reply("Not very."))
    first = await tap.record("When?", prefix="/agent/ada")
    await tap.record("Something else?", prefix="/agent/bob")
    messages = [user("When?"), assistant(BRIDGE.answer), user("How sure were you?")]
    await tap.record(messages, prefix="/agent/ada", tools=[look.name])
    async with Client(f"{tap.viewer_url}/mcp") as client:
        text = await call(client, "introspect")
        assert text.startswith(f"Turn {first['id']}")
        await tap.record([*messages, assistant("", look), result(look, text)], prefix="/agent/ada", tools=[look.name])
        assert f"Tools called: {look.name}" in await call(client, "introspect")


async def test_the_viewer_alone_confines_by_path_and_header(tmp_path):
    with open_store(tmp_path) as db:
        store(db, make_turn("Mine?", agent="a b"), make_turn("Theirs?", agent="bob"))
    config = ConfigFile(tmp_path / "config.toml", {"viewer.port": 0})
    async with viewing(config, tmp_path) as url, httpx2.AsyncClient(headers={"X-Thinktap-Agent": "a b"}) as http:
        for server in (f"{url}/agent/a%20b/mcp", streamable_http_client(f"{url}/mcp", http_client=http)):
            async with Client(server) as client:
                text = await call(client, "recent_thoughts")
            assert "Mine?" in text and "Theirs?" not in text


@pytest.mark.parametrize(
    ("path", "headers", "status", "cause"),
    [
        ("/mcp?agent=", {}, 400, "empty"),
        ("/mcp?agnet=ada", {}, 400, "agnet"),
        ("/agent/ada/mcp?agent=bob", {}, 400, "more than one"),
        ("/mcp?agent=ada", {"X-Thinktap-Agent": "bob"}, 400, "more than one"),
        ("/mcp", {"Origin": "https://example.org"}, 403, "foreign"),
        ("/mcp", {"Content-Type": "application/json"}, 400, "Parse error"),
    ],
)
async def test_a_bad_request_is_refused(tap, path, headers, status, cause):
    response = await tap.http.post(tap.viewer_url + path, headers=headers, content=b"{")
    assert response.status_code == status
    assert cause in response.json()["error"]["message"]
