"""What was deleted, or said off the record, is in no file and does not come back."""

import asyncio

import pytest

from tests.support.jobs import run_job
from tests.support.messages import CONVERSATION_APIS, assistant, result, system, user
from tests.support.personalities import Ollama
from tests.support.privacy import chore, delete_conversation, is_purged, switch
from tests.support.script import Call, Gate, Reply, eventually


async def questions(tap):
    return sorted(turn["user_text"] for turn in await tap.turns(kind="all", origin="all"))


async def chat(tap, upstream, *lines):
    """As Open WebUI does it: the title first, and follow-ups after each reply. Gives the conversation."""
    history = []
    await tap.ask(chore([user(lines[0]), assistant("")]), stream=False)
    for question, answer in zip(lines[::2], lines[1::2], strict=True):
        upstream.queue(Reply(answer))
        turn = await tap.record([*history, user(question)])
        history += [user(question), assistant(answer)]
        await tap.ask(chore(history), stream=False)
    return turn["conversation"]


async def test_titles_follow_ups_and_a_first_attempt_go_and_other_chats_stay(tap, upstream):
    await chat(tap, upstream, "Hi", "Hello.", "Sure?", "Yes.")
    others = await questions(tap)
    await tap.restart()
    upstream.queue(Reply("A first try, with an okapi."))
    await tap.record("Is a quokka shy?")
    name = await chat(tap, upstream, "Is a quokka shy?", "No, nor a numbat.", "Sure?", "Yes.")
    counts = (await tap.get("/api/deletion", conversation=name)).json()
    assert counts == {"turns": 2, "attempts": 1, "background": 3, "jobs": 0, "kept": 0}
    assert await delete_conversation(tap, name) == {"deleted": 6, "kept": 0}
    assert await questions(tap) == others
    await is_purged(tap, "quokka", "okapi", "numbat")


async def test_a_chat_that_opens_with_the_same_words_stays_and_goes_on_whole(tap, upstream):
    await chat(tap, upstream, "Hi", "Hello.", "Tea?", "Green.")
    await tap.record([system("Be brief."), user("Hi")])
    others = await questions(tap)
    await delete_conversation(tap, await chat(tap, upstream, "Hi", "Good day.", "A quokka?", "Shy."))
    assert await questions(tap) == others
    history = [user("Hi"), assistant("Hello."), user("Tea?"), assistant("Green."), user("More?")]
    assert (await tap.record(history))["rounds"] and b"[deleted, or" not in tap.stored_bytes()


@pytest.mark.parametrize("under_way", ["next question", "first question again", "follow-ups"])
async def test_a_reply_that_streams_during_the_deletion(tap, upstream, under_way):
    upstream.queue(Reply("Shy."), Reply(["An", gate := Gate(), " okapi."]))
    first, history = await tap.record("A quokka?"), [user("A quokka?"), assistant("Shy.")]
    messages = {"next question": [*history, user("A numbat?")], "first question again": history[:1]}
    async with tap.asking(messages.get(under_way, chore(history))) as live:
        await gate.reached()
        await delete_conversation(tap, first["conversation"])
        gate.open()
        await live.task
    assert b"okapi" in live.body
    await tap.ask(chore([*history, user("A numbat?"), assistant("An okapi.")]), stream=False)
    assert await questions(tap) == []
    await is_purged(tap, "quokka", "okapi", "numbat")


@pytest.mark.parametrize("restarts", [False, True])
async def test_a_tool_loops_next_round(tap, upstream, restarts):
    call = Call("find", '{"what": "okapi"}')
    upstream.queue(Reply(calls=[call]))
    await delete_conversation(tap, (await tap.record("A quokka?", tools=["find"]))["conversation"])
    if restarts:
        await tap.restart()
    await tap.ask([user("A quokka?"), assistant("", call), result(call, "None.")], tools=["find"])
    assert await questions(tap) == []
    await is_purged(tap, "quokka", "okapi")


async def test_a_chat_goes_on_after_a_reply_that_the_client_holds_only_part_of(tap, upstream):
    upstream.queue(Reply(["One", " two", gate := Gate(), " three"]))
    async with tap.asking("A quokka?") as live:
        await gate.reached()
        await live.sees(b"two")
    first = await tap.only_turn()
    assert (await tap.record([user("A quokka?"), assistant("One"), user("Go on.")]))["conversation"] == first["id"]


@pytest.mark.parametrize("personality", [Ollama()])
@pytest.mark.parametrize("deleted", ["conversation", "step"])
async def test_a_lab_job_goes_with_what_it_quotes(tap, upstream, deleted):
    upstream.queue(Reply("The quokka is shy."), Reply("An okapi."))
    turn = await tap.record("A numbat?")
    job = await run_job(tap, "branch", turn_id=turn["id"], index=1, text=" okapi")
    assert (job["status"], job["error"]) == ("done", None)
    if deleted == "step":
        await tap.http.request("DELETE", f"{tap.viewer_url}/api/turns/{job['state']['turn_id']}", json={})
    else:
        assert (await tap.get("/api/deletion", conversation=turn["id"])).json()["jobs"] == 1
        await delete_conversation(tap, turn["id"])
    assert (await tap.get(f"/api/jobs/{job['id']}")).status_code == 404
    await is_purged(tap, "okapi")


@pytest.mark.parametrize("how", ["page", "page, and on again", "file", "file, and on again"])
async def test_switching_off_drops_a_reply_under_way(tap, upstream, how):
    upstream.queue(Reply(["An", gate := Gate(), " okapi."]))
    async with tap.asking("A quokka?") as live:
        await gate.reached()
        if "page" in how:
            await switch(tap, False)
        else:
            tap.configure("thoughts.enabled = false")
        if "again" in how:
            await eventually(lambda: not tap._runtime.running())
            await switch(tap, True)
        gate.open()
        await live.task
    assert b"okapi" in live.body and await questions(tap) == []
    await switch(tap, True)
    await tap.record([user("A quokka?"), assistant("An okapi."), user("Tea?")])
    await is_purged(tap, "quokka", "okapi")


@pytest.mark.parametrize("api", CONVERSATION_APIS)
@pytest.mark.parametrize("how", ["switch", "header", "header, with a feature that reads it"])
async def test_what_was_said_off_the_record_is_no_later_turns_context(tap, upstream, api, how):
    call, history = Call("find", '{"what": "numbat"}'), [user("Tea?"), assistant("Green."), user("A quokka?")]
    tap.configure("receipts.elicit = true" if "feature" in how else "")
    upstream.queue(Reply("Green."), Reply(calls=[call]))
    await tap.record("Tea?", api=api)
    await switch(tap, how != "switch")
    await tap.ask(history, api=api, tools=["find"], headers={} if how == "switch" else {"X-Thinktap-Record": "off"})
    await switch(tap, True)
    await tap.restart()
    history += [assistant("", call), result(call, "None.")]
    await tap.ask(history, api=api, tools=["find"])
    history += [assistant("An okapi."), user("Cake?")]
    turn = await tap.record(history, api=api)
    assert b"quokka" in upstream.asked[-1].body
    await tap.ask(chore([user("A quokka?"), assistant("An okapi."), user("Cake?")]), stream=False)
    assert await questions(tap) == ["Cake?", "Tea?"]
    seen = (await tap.get(f"/api/turns/{turn['id']}/request")).text
    assert all(text in seen for text in ("Green.", "off the record", "Cake?"))
    await is_purged(tap, "quokka", "okapi", "numbat")


async def test_words_that_another_chat_has_since_said_on_the_record(tap):
    await tap.ask("Go on.", headers={"X-Thinktap-Record": "off"})
    await tap.record("Go on.")
    history = [user("Go on."), assistant("An okapi."), user("Tea?")]
    await tap.record(history)
    await tap.ask(chore(history), stream=False)
    await is_purged(tap, "okapi")


async def test_a_history_that_is_cut_between_the_question_and_its_reply(tap):
    await tap.ask("A quokka?", headers={"X-Thinktap-Record": "off"})
    history = [user("A quokka?"), assistant("It is no okapi."), user("Tea?")]
    await tap.record(history)
    await tap.ask(chore(history[1:]), stream=False)
    await tap.record([*history[1:], assistant("Green."), user("Cake?")])
    await is_purged(tap, "okapi")


async def test_a_loop_that_is_switched_off_midway_ends_with_the_rounds_it_had(tap, upstream):
    first, second, gate = Call("find"), Call("find", '{"what": "okapi"}', "call_2"), Gate()
    upstream.queue(Reply(calls=[first]), Reply(["A", gate, " numbat."], calls=[second]))
    turn, history = await tap.record("Tea?", tools=["find"]), [user("Tea?"), assistant("", first), result(first, "No.")]
    async with tap.asking(history, tools=["find"]) as live:
        await gate.reached()
        await switch(tap, False)
        gate.open()
        await live.task
    await switch(tap, True)
    await tap.ask([*history, assistant("A numbat.", second), result(second, "No.")], tools=["find"])
    tap.configure("thoughts.tool_wait_minutes = 0.001")
    assert len((await tap.turn(turn, "interrupted"))["rounds"]) == 1
    await is_purged(tap, "okapi", "numbat")


async def test_a_raw_prompt_that_holds_what_was_said_off_the_record(tap):
    prompt = "<|im_start|>user\nA quokka?<|im_end|>\n<|im_start|>assistant\n"
    await tap.ask(prompt, api="completions", headers={"X-Thinktap-Record": "off"})
    turn = await tap.record(prompt + "An okapi.<|im_end|>\n" + prompt.replace("A quokka", "Tea"), api="completions")
    assert turn["answer"] == "The capital is Canberra."
    await is_purged(tap, "quokka", "okapi")


async def test_switching_off_ends_a_job(tap, upstream):
    upstream.queue(Reply(["An", gate := Gate(), " okapi."]))
    running = asyncio.create_task(run_job(tap, "generate", prompt="Tea?"))
    await gate.reached()
    await switch(tap, False)
    gate.open()
    assert "recording is off" in (await running)["error"]
    await is_purged(tap, "okapi")
