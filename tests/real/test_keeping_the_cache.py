"""`[cache] stabilize` on the real llama-server."""

import pytest

from introspection.launcher.server import llama_server
from tests.support.messages import assistant, system, user

pytestmark = pytest.mark.slow
ON = "[cache]\nstabilize = true\n"
RULES = " ".join(f"Shelf {number} holds lamps." for number in range(75))


async def say(tap, prompt, history, text, **options):
    history.append(user(text))
    tap.http.timeout = 180
    if options.get("api") == "responses":  # llama-server refuses an assistant's item that does not name its type
        options["input"] = [{"type": "message"} | message for message in (system(prompt), *history)]
    turn = await tap.record([system(prompt), *history], temperature=0, **options)
    history.append(assistant(turn["answer"]))
    return turn


@pytest.mark.parametrize(
    ("program", "api"),
    [("llama_program", "chat"), ("current_llama_program", "chat"), ("current_llama_program", "responses")],
)
async def test_a_background_request_leaves_a_long_chat_its_slot(
    start_tap, llama_model, tmp_path, request, program, api
):
    arguments = ["--parallel", "2", "--ctx-size", "2048", "--cache-ram", "0", "--predict", "4"]
    with llama_server(request.getfixturevalue(program), llama_model, arguments, log=tmp_path / "log") as url:
        tap, history = await start_tap(url), []

        async def cached_after_two_chores(shared):
            # The server gives a request the slot that shares most of its prompt.
            for chore in ("Title?", "Tags?"):
                await tap.ask([system(RULES[:shared]), user(chore)], api=api, headers={"X-Thinktap-Kind": "background"})
            return (await say(tap, RULES, history, "And now?"))["rounds"][0]["usage"]["cached_tokens"]

        tap.configure(ON)
        await say(tap, RULES, history, "Hello.")
        assert await cached_after_two_chores(25) > 500
        assert await cached_after_two_chores(50) > 500
        tap.configure(ON.replace("true", "false"))
        assert await cached_after_two_chores(100) < 100


async def test_the_model_can_still_tell_the_time(start_tap, smollm3_url):
    tap, history = await start_tap(smollm3_url), []
    tap.configure(ON)
    for now, asked in (("09:15", "Say hello."), ("11:42", "What time is it?"), ("16:07", "What time is it now?")):
        turn = await say(tap, f"/no_think\nCurrent time: {now}\nAnswer in a few words.", history, asked, max_tokens=24)
        if len(history) > 2:
            assert "09:15" in turn["assists"][0]["summary"]
            assert now in turn["answer"] or now.replace("16", "4") in turn["answer"]


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
async def test_a_held_clock_keeps_the_cache_and_the_turn_says_what_that_saved(start_tap, start_current_llama, api):
    tap, history = await start_tap(start_current_llama("--predict", "4", template=()), config=ON), []
    for now in ("09:15", "09:20", "09:25"):
        turn = await say(tap, f"Current time: {now}\n{RULES}", history, f"Question {len(history)}?", api=api)
    assert turn["rounds"][0]["usage"]["cached_tokens"] > 600
    assert "That saved about" in turn["assists"][0]["summary"]
    assert "cache_lost" not in [flag["code"] for flag in turn["flags"]]
