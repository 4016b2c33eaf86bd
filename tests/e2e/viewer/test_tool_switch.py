import pytest

from tests.support.script import Reply
from tests.support.shop import offered

FILES = [
    "agents.voter.adaptive.enabled = false\n",
    "[agents.Voter]\r\ntools.rescue = true # keep\r\n",
    "agents = { voter = { tools = { rescue = true } } }\n",
]


async def switch(tap, agent, tool, enabled):
    change = {"agent": agent, "tool": tool, "enabled": enabled}
    response = await tap.http.patch(f"{tap.viewer_url}/api/tools", json=change)
    assert response.status_code == 200, response.text


async def sent(tap, upstream):
    upstream.queue(Reply("Yes."))
    await tap.ask("Well?", tools=["find", "send"], headers={"X-Thinktap-Agent": "voter"})
    return offered(upstream.asked[-1])


@pytest.mark.parametrize("text", FILES)
async def test_off_and_on_again_leaves_the_agent_under_the_list_for_everyone(tap, upstream, text):
    tap.config_path.write_bytes(text.encode())
    await switch(tap, "voter", "find", False)
    assert await sent(tap, upstream) == ["send"]
    await switch(tap, "voter", "find", True)
    assert tap.config_path.read_bytes() == text.encode()
    await switch(tap, "*", "send", False)
    assert await sent(tap, upstream) == ["find"]
    await switch(tap, "voter", "send", True)  # an exemption that is meant
    assert await sent(tap, upstream) == ["find", "send"]


async def test_the_only_setting_of_a_file_can_go(tap, upstream):
    tap.config_path.write_text("agents.voter.tools.disabled = ['find']\n")
    assert await sent(tap, upstream) == ["send"]
    await switch(tap, "voter", "find", True)
    assert await sent(tap, upstream) == ["find", "send"]
