"""Each cause of a lost cache that a real server can be made to show, and chats that keep theirs."""

import asyncio
from contextlib import ExitStack

import pytest

from introspection.launcher.server import running
from proxy.analysis.time_split import PARTS
from tests.support.ports import spare_port
from tests.support.real_server import OLLAMA_MODEL, THINKING

pytestmark = [pytest.mark.real, pytest.mark.slow]

TOOLS = "{% for tool in tools or [] %}{{ tool | tojson }}\n{% endfor %}"
# Like a template that shows the model its earlier thinking.
MESSAGES = """{% for message in messages %}<|im_start|>{{ message.role }}
{{ message.reasoning_content or '' }}{{ message.content }}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""


def prose(topic, lines=20):
    return "\n".join(f"Rule {number} of the {topic} is to keep shelf {number * 7} tidy." for number in range(lines))


def tool(name):
    return {"type": "function", "function": {"name": name, "description": prose(name, 8), "parameters": {}}}


def user(text):
    return {"role": "user", "content": text}


class Chat:
    is_alone = True

    def __init__(self, tap, topic, route="/v1/chat/completions", **fields):
        self.tap, self.route, self.fields = tap, route, fields
        self.headers = {"X-Thinktap-Agent": topic}
        self.messages = [{"role": "system", "content": prose(topic)}]

    async def say(self, text="Go on.", **fields):
        self.messages.append(user(text))
        body = {"messages": self.messages, "stream": True, "max_tokens": 6, "temperature": 0} | self.fields | fields
        response = await self.tap.http.post(
            self.tap.proxy_url + self.route, json=body, headers=self.headers, timeout=200
        )
        turn = await self.tap.turn(response)
        self.messages.append({"role": "assistant", "content": turn["answer"]})
        [self.round] = turn["rounds"]
        time, whole, self.loss = self.round["time"], self.round["duration_s"], self.round["cache_loss"]
        if self.round["timings"] and self.is_alone:  # without the two parts that are remainders
            given = sum(time[name] for name in PARTS if name not in ("waiting_s", "other_s"))
            assert given == pytest.approx(whole, rel=0.05, abs=0.5)
        return self.loss and self.loss["cause"]


@pytest.fixture(autouse=True)
def _fit_for_any_machine(monkeypatch):
    monkeypatch.setattr("proxy.analysis.cache.loss.LEAST_SECONDS", 0.01)
    monkeypatch.setattr("proxy.middleware.observe.lost_cache._PROPS_S", 30)
    monkeypatch.setattr("proxy.middleware.observe.lost_cache._COMPARING_S", 30)


@pytest.fixture
async def tap(start_tap, start_current_llama, tmp_path):
    (template := tmp_path / "template.jinja").write_text(TOOLS + MESSAGES)
    options = ("--parallel", 1, "--cache-ram", 0)
    return await start_tap(start_current_llama(*options, template=["--chat-template-file", template]))


async def test_changes_to_the_prompt_are_named(tap):
    chat = Chat(tap, "library")
    chat.messages[0]["content"] = f"Current time: 10:00:01\n{prose('library')}"
    assert [await chat.say(), await chat.say(prose("long question")), await chat.say(stream=False)] == [None] * 3
    await tap.restart()
    chat.messages[0]["content"] = chat.messages[0]["content"].replace("10:00:01", "10:00:09")
    assert await chat.say() == "system_line"
    assert (chat.loss["was"], chat.loss["line"]) == ("Current time: 10:00:01", "Current time: 10:00:09")
    assert chat.loss["seconds"] == pytest.approx(chat.round["timings"]["prompt_ms"] / 1000, rel=0.15)
    chat.messages[1] = user("Begin.")
    assert await chat.say() == "history_rewritten"
    del chat.messages[1:3]
    assert await chat.say() == "history_compacted"
    chat.messages[1:1] = [user("Well?"), {"role": "assistant", "content": "Yes.", "reasoning_content": "Hmm."}]
    await chat.say()
    del chat.messages[2]["reasoning_content"]
    assert await chat.say() == "thinking_dropped"


async def test_changes_to_the_tools_are_named(tap):
    chat = Chat(tap, "kitchen")
    assert await chat.say(tools=[tool("oven"), tool("sink")]) is None
    assert await chat.say(tools=[tool("sink"), tool("oven")]) == "tools_reordered"
    assert await chat.say(tools=[tool("oven")]) == "tools_changed"


async def test_whoever_took_the_slot_is_named(tap, start_tap):
    chat, other = Chat(tap, "garden"), Chat(tap, "harbour")
    await chat.say()
    other.messages = []
    assert await other.say("Hello.") is None
    assert await chat.say() == "other_client"
    await tap.record("Give this chat a title.", headers={"X-Thinktap-Kind": "background"}, max_tokens=2)
    assert await chat.say() == "background"
    assert await chat.say(cache_prompt=False) == "cache_off"
    upstream = (await tap.turn((await tap.turns())[0]["id"]))["upstream"]
    await tap.http.post(f"{upstream}/completion", json={"prompt": "Unseen", "n_predict": 1}, timeout=60)
    assert await chat.say() == "unknown"


async def test_the_wait_for_a_busy_slot_is_told_from_the_reading(tap):
    chats = [Chat(tap, "attic"), Chat(tap, "cellar")]
    for chat in chats:
        chat.is_alone = False
    await asyncio.gather(*(chat.say() for chat in chats))
    first, second = sorted((chat.round for chat in chats), key=lambda each: each["duration_s"])
    assert second["time"]["waiting_s"] == pytest.approx(first["duration_s"], rel=0.1, abs=0.5)


async def test_a_restarted_server_is_named(start_tap, current_llama_program, llama_model, tmp_path):
    url = f"http://127.0.0.1:{(port := spare_port())}"
    command = [*current_llama_program, "--model", llama_model, *THINKING, "--host", "127.0.0.1", "--port", str(port)]
    with ExitStack() as stack:

        def start():
            stack.close()
            stack.enter_context(running("llama-server", command, f"{url}/health", log=tmp_path / "log", timeout_s=120))

        start()
        chat = Chat(await start_tap(url), "station")
        await chat.say()
        start()
        assert [await chat.say(), await chat.say()] == ["reloaded", None]


@pytest.mark.parametrize("route", ["/api/chat", "/v1/chat/completions"])
async def test_a_loss_is_inferred_on_ollama(start_tap, ollama_url, route):
    chat = Chat(await start_tap(ollama_url), route, route, model=OLLAMA_MODEL, options={"num_predict": 6})
    chat.messages[0]["content"] = f"Current time: 10:00:01\n{prose(route)}"
    assert [await chat.say(), await chat.say(prose("long question"))] == [None, None]
    chat.messages[0]["content"] = chat.messages[0]["content"].replace("10:00:01", "10:00:09")
    assert (await chat.say(), chat.loss["inferred"]) == ("system_line", True)
    if route == "/api/chat":
        await chat.tap.http.post(f"{ollama_url}/api/generate", json={"model": OLLAMA_MODEL, "keep_alive": 0})
        assert await chat.say() == "reloaded"
        await Chat(chat.tap, "harbour", route, **chat.fields).say()
        assert await chat.say() == "other_client"
