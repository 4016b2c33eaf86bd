"""The real model is led by worked examples, since a grammar would make the turn one that is never assisted."""

import pytest

from proxy.assist.prompts import NUDGE
from proxy.config.schema import GroundingConfig
from tests.support.clients import hear
from tests.support.messages import assistant as any_assistant
from tests.support.messages import result, user
from tests.support.script import Call

pytestmark = pytest.mark.real
# The model is as likely to open a tag as to follow the examples, and each build's rounding tips it another way.
NO_THINKING = {"chat_template_kwargs": {"enable_thinking": False}, "logit_bias": [["<", -1]]}
PLAIN = {"temperature": 0, "max_tokens": 40, "extra_body": NO_THINKING}


def assistant(text, *calls):
    """Begins as the template begins a new reply, with an empty think block."""
    return any_assistant(text, *calls) | {"reasoning_content": " "}


def example(question, answer):
    return [user(question), assistant(answer)]


async def assert_cache_survived(tap, first, messages, **fields):
    """The next request finds at least the first one's prompt in the cache, less its opening of the reply."""
    tap.configure("grounding.remind = true")
    await hear(tap, "chat", True, messages, **PLAIN | {"max_tokens": 2} | fields)
    latest = await tap.turn((await tap.turns())[0])
    assert latest["rounds"][-1]["timings"]["cache_n"] >= first["rounds"][0]["usage"]["prompt_tokens"] - 12 > 40


async def test_a_vote(start_tap, each_llama_url):
    tap = await start_tap(each_llama_url, config="adaptive = { enabled = true, rethink_below = 1 }")
    known = {"Peru": "Lima", "Japan": "Tokyo", "Kenya": "Nairobi"}
    messages = [each for land, city in known.items() for each in example(f"Capital of {land}?", f"It is {city}.")]
    messages.append(user("Capital of France?"))
    heard = await hear(tap, "chat", True, messages, **PLAIN, stop=["."])
    turn = await tap.only_turn()
    votes = [await tap.turn(vote) for vote in await tap.turns(parent_id=turn["id"])]
    assert turn["assists"][0]["outcome"] in ("held", "corrected", "unsure", "kept")
    assert heard.text == (turn["delivered"] or turn["answer"])
    assert votes and all(vote["rounds"][0]["timings"]["prompt_n"] <= 2 for vote in votes)
    await assert_cache_survived(tap, turn, [*messages, assistant(heard.text), user("And Italy?")])


async def test_a_vote_on_one_fact(start_tap, each_llama_url):
    tap = await start_tap(each_llama_url, config="adaptive = { enabled = true, always = true, mode = 'fact' }")
    messages = [*example("Price of the lamp?", "It costs $12."), *example("Price of the desk?", "It costs $85.")]
    heard = await hear(tap, "chat", True, [*messages, user("Price of the sofa?")], **PLAIN)
    turn = await tap.only_turn()
    looks = [await tap.turn(look) for look in await tap.turns(parent_id=turn["id"])]
    assert turn["assists"][0]["outcome"] in ("held", "corrected", "unsure", "kept")
    assert heard.text == (turn["delivered"] or turn["answer"])
    first, prompt = looks[-1]["rounds"][0], turn["rounds"][0]["usage"]["prompt_tokens"]
    # The server writes the empty think block in its own way, so the cache holds only up to there.
    assert first["usage"]["prompt_tokens"] > prompt and first["timings"]["cache_n"] >= prompt - 12 > 40
    assert first["usage"]["completion_tokens"] <= 8
    assert all(
        look["answer"].strip().startswith("It costs") and look["answer"].count("It costs") == 1 for look in looks
    )


async def test_a_hedge(start_tap, each_llama_url):
    tap = await start_tap(each_llama_url, config="grounding = { mode = 'hedge', remind = true }")
    messages = [*example("Price of the lamp?", "It costs $12."), *example("Price of the desk?", "It costs $85.")]
    messages.append(user("Price of the sofa?"))
    heard = await hear(tap, "chat", True, messages, **PLAIN)
    turn = await tap.only_turn()
    assert heard.text == f"{turn['answer']}\n\n{GroundingConfig().hedge_line}"
    await assert_cache_survived(tap, turn, [*messages, assistant(heard.text), user("And the rug?")])


async def test_follow_through(start_tap, each_llama_url):
    tap = await start_tap(each_llama_url, config="adaptive.follow_through = true")
    messages = []
    for city in ("Tokyo", "Lima", "Oslo"):
        call = Call("get_time", f'{{"city": "{city}"}}', city)
        messages += [*example(f"Time in {city}?", "Let me check the time."), user(NUDGE)]
        messages += [assistant("", call), result(call, "09:15"), assistant("It is 09:15.")]
    messages.append(user("Time in Paris?"))
    heard = await hear(tap, "chat", True, messages, tools=["get_time"], **PLAIN)
    assert (heard.text.strip(), heard.calls, heard.ending) == ("Let me check the time.", ["get_time"], "tool_calls")
    turn = await tap.only_turn()
    [made] = turn["rounds"][1]["tool_calls"]
    call = Call(made["name"], made["arguments"], made["id"])
    await assert_cache_survived(
        tap, turn, [*messages, assistant(heard.text, call), result(call, "01:15")], tools=["get_time"]
    )


@pytest.mark.parametrize("api", ["responses", "messages"])
async def test_the_server_accepts_a_nudge_on_the_other_apis(start_tap, each_llama_url, api):
    tap = await start_tap(each_llama_url, config="adaptive.follow_through = true")
    said = "Let me check the time."
    if api == "responses":
        thought = {"type": "reasoning", "summary": [], "content": [{"type": "reasoning_text", "text": " "}]}
        reply = [thought, any_assistant(said) | {"type": "message"}]
    else:
        thought = {"type": "thinking", "thinking": " ", "signature": ""}
        reply = [any_assistant([thought, {"type": "text", "text": said}])]
    messages = [each for city in ("Tokyo", "Lima", "Oslo", "Rome") for each in (user(f"Time in {city}?"), *reply)]
    messages.append(user("Time in Paris?"))
    fields = {"extra_body": PLAIN["extra_body"] | {"temperature": 0}}
    fields |= {"input": messages, "max_output_tokens": 40} if api == "responses" else {"max_tokens": 40}
    heard = await hear(tap, api, True, [] if api == "responses" else messages, tools=["get_time"], **fields)
    assert heard.text.strip() == said
    [nudge] = (await tap.only_turn())["assists"]
    assert nudge["outcome"] == ("tool" if heard.calls else "kept")
