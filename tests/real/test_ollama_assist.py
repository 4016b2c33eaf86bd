"""Assists and tool features on a real Ollama's `/api/chat`, heard through its official client."""

import pytest

from proxy.assist.prompts import NUDGE
from proxy.config.schema import GroundingConfig
from tests.support.clients import hear
from tests.support.messages import assistant, result, user
from tests.support.real_server import OLLAMA_MODEL, add_ollama_model
from tests.support.script import Call
from tests.support.shop import PRICE, SERVER, shop

__all__ = ["shop"]
pytestmark = [pytest.mark.real, pytest.mark.slow]
both_ways = pytest.mark.parametrize("stream", [True, False])
GREEDY = {"temperature": 0, "num_predict": 40}
# Ollama learns from it that the model takes tools, and how a call is written. The model is led by worked examples.
WITH_TOOLS = """{{- if .Tools }}<|im_start|>system
You have tools.<|im_end|>
{{ end }}{{- range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}{{ if .ToolCalls }}{{ range .ToolCalls }}<tool_call>
{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
</tool_call>{{ end }}{{ end }}<|im_end|>
{{ end }}<|im_start|>assistant
"""


@pytest.fixture(scope="module")
def caller(ollama_url, llama_model):
    add_ollama_model(ollama_url, "caller", llama_model, template=WITH_TOOLS)
    return {"model": "caller", "options": GREEDY}


async def ask_a_price(tap, stream):
    known = [
        user("Price of the lamp?"),
        assistant("It costs $12."),
        user("Price of the desk?"),
        assistant("It costs $85."),
    ]
    messages, options = [*known, user("Price of the sofa?")], GREEDY | {"stop": ["."]}
    return await hear(tap, "ollama_chat", stream, messages, model=OLLAMA_MODEL, options=options)


@both_ways
async def test_a_hedge(start_tap, ollama_url, stream):
    tap = await start_tap(ollama_url, config="grounding.mode = 'hedge'")
    heard = await ask_a_price(tap, stream)
    assert heard.text == f"{(await tap.only_turn())['answer']}\n\n{GroundingConfig().hedge_line}"


async def test_a_vote(start_tap, ollama_url):
    tap = await start_tap(ollama_url, config="adaptive = { enabled = true, always = true }")
    heard = await ask_a_price(tap, stream=True)
    turn = await tap.only_turn()
    assert turn["assists"][0]["outcome"] in ("held", "corrected", "unsure", "kept")
    assert heard.text == (turn["delivered"] or turn["answer"])
    votes = await tap.turns(parent_id=turn["id"])
    assert votes and all(vote["confidence"] for vote in votes)


@both_ways
async def test_follow_through(start_tap, ollama_url, caller, stream):
    tap = await start_tap(ollama_url, config="adaptive.follow_through = true")
    said, messages = "Let me check the time.", []
    for city in ("Tokyo", "Lima", "Oslo"):
        call = Call("get_time", f'{{"city": "{city}"}}')
        messages += [user(f"Time in {city}?"), assistant(said), user(NUDGE)]
        messages += [assistant("", call), result(call, "09:15"), assistant("It is 09:15.")]
    heard = await hear(tap, "ollama_chat", stream, [*messages, user("Time in Paris?")], tools=["get_time"], **caller)
    assert (heard.text.strip(), heard.calls) == (said, ["get_time"])


@both_ways
async def test_a_tool_that_thinktap_runs(start_tap, ollama_url, caller, shop, stream):
    tap = await start_tap(ollama_url, config=SERVER)
    messages = []
    for item, price in {"desk": "$85", "rug": "$40", "bed": "$310"}.items():
        call = Call(PRICE.name, f'{{"item": "{item}"}}')
        messages += [user(f"Price of the {item}?"), assistant("", call), result(call, f"It sells for {price}.")]
        messages.append(assistant(f"It costs {price}."))
    heard = await hear(tap, "ollama_chat", stream, [*messages, user("Price of the lamp?")], **caller)
    asking, answering = (await tap.only_turn())["rounds"]
    assert (shop, heard.calls) == (["lamp"], [])
    assert heard.text == answering["answer"].strip() != ""
    assert answering["usage"]["prompt_tokens"] > asking["usage"]["prompt_tokens"] + asking["usage"]["completion_tokens"]


async def test_a_model_without_tools_still_answers(start_tap, ollama_url, shop):
    tap = await start_tap(ollama_url, config=SERVER)
    heard = await hear(tap, "ollama_chat", True, "Hello?", model=OLLAMA_MODEL, options={"num_predict": 4})
    [assist] = (await tap.only_turn())["assists"]
    assert heard.text and assist["kind"] == "no_tools"
