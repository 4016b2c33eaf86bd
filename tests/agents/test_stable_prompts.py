"""What `[cache] stabilize` does for the real agents, judged by the requests that reach the scripted server."""

import json
from itertools import pairwise

import pytest

from tests.support.script import Call, Reply

pytestmark = pytest.mark.slow
CALLS = {
    "opencode": Call("read", json.dumps({"filePath": "notes.txt"})),
    "codex": Call("exec_command", json.dumps({"cmd": "cat notes.txt"})),
}


def prompt_parts(body):
    history = body.get("messages") or body["input"]
    return [body.get("instructions"), body["tools"], *history]


@pytest.fixture
def agent(request, name):
    return request.getfixturevalue(name)


@pytest.mark.parametrize(
    ("name", "stabilize", "kept"),
    [("opencode", False, False), ("opencode", True, True), ("codex", False, True), ("codex", True, True)],
)
async def test_a_session_that_passes_midnight(tap, upstream, outside, agent, name, stabilize, kept):
    tap.configure(f"[cache]\nstabilize = {json.dumps(stabilize)}")
    agent.commit({"notes.txt": "The gate code is 4417.\n"})
    agent.script(Reply(calls=[CALLS[name]]), Reply("It is 4417."), Reply("That is all."), Reply("Good morning."))
    # These two zones never have the same date.
    agent.env["TZ"] = "Etc/GMT+12"
    await agent.say("What is the gate code in notes.txt?")
    await agent.say("Is that all?")
    agent.env["TZ"] = "Etc/GMT-14"
    await agent.say("Hello again.")

    bodies = [each.json for each in upstream.requests if each.method == "POST" and each.json.get("tools")]
    prompts = list(map(prompt_parts, bodies))
    extended = [later[: len(earlier)] == earlier for earlier, later in pairwise(prompts)]
    assert extended == [True, True, kept]
