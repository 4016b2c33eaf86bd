"""A tool loop is several requests and one turn."""

import pytest

from tests.support.messages import CONVERSATION_APIS, assistant, result, user
from tests.support.script import Call, Gate, Reply, eventually

CLOCK = Call("clock", '{"city": "Oslo"}', "call_a")
DICE = Call("dice", "{}", "call_b")


async def begin(tap, upstream, question="Time?", call=CLOCK, **options):
    """Runs a first round. Gives its turn, and the messages that continue it."""
    upstream.queue(Reply(reasoning="Need a tool.", calls=[call]))
    turn = await tap.record(question, tools=["clock"], **options)
    return turn, [user(question), assistant("", call), result(call, "09:15")]


async def go_on(tap, upstream, messages, answer="Quarter past nine.", **options):
    upstream.queue(Reply(answer))
    return await tap.record(messages, tools=["clock"], **options)


@pytest.mark.parametrize("api", CONVERSATION_APIS)
@pytest.mark.parametrize("stream", [True, False], ids=["streamed", "blocking"])
async def test_three_rounds_are_one_turn(tap, upstream, api, stream):
    first, messages = await begin(tap, upstream, api=api, stream=stream)
    assert first["status"] == "awaiting_tools"
    upstream.queue(Reply("One more.", calls=[DICE]))
    await tap.ask(messages, tools=["clock"], api=api, stream=stream)
    messages += [assistant("One more.", DICE), result(DICE, "4")]
    turn = await go_on(tap, upstream, messages, "Done.", api=api, stream=stream)
    assert (turn["id"], turn["started_at"], turn["status"]) == (first["id"], first["started_at"], "complete")
    assert (turn["user_text"], turn["answer"]) == ("Time?", "One more.\n\nDone.")
    assert [[call["name"] for call in round_["tool_calls"]] for round_ in turn["rounds"]] == [["clock"], ["dice"], []]
    assert turn["rounds"][0]["reasoning"] == "Need a tool."
    assert turn["rounds"][0]["tokens"] == first["rounds"][0]["tokens"]
    assert len(await tap.turns()) == await tap.metric("thinktap_turns_total") == 1


async def test_arguments_may_come_back_reserialised_and_results_in_any_order(tap, upstream):
    tap.configure("[thoughts]\nkeep_tool_results = true")
    upstream.queue(Reply(calls=[CLOCK, DICE]))
    first = await tap.record("Time?", tools=["clock", "dice"])
    compact = Call("clock", '{"city":"Oslo"}', CLOCK.id)
    messages = [user("Time?"), assistant(None, compact, DICE), result(DICE, "4"), result(CLOCK, "09:15")]
    turn = await go_on(tap, upstream, messages)
    assert turn["id"] == first["id"]
    assert [call["result"] for call in turn["rounds"][0]["tool_calls"]] == ["09:15", "4"]


@pytest.mark.parametrize("call_id", ["call_0", ""], ids=["repeated ids", "no ids"])
async def test_interleaved_loops_are_told_apart_by_their_history(tap, upstream, call_id):
    call = Call("clock", "{}", call_id)
    loops = [await begin(tap, upstream, question, call) for question in ("Time here?", "Time there?", "Time now?")]
    for first, messages in (loops[1], loops[0], loops[2]):
        turn = await go_on(tap, upstream, messages)
        assert (turn["id"], len(turn["rounds"])) == (first["id"], 2)


async def test_a_client_may_invent_the_id_that_the_server_left_out(tap, upstream):
    first, _ = await begin(tap, upstream, call=Call("clock", "{}", ""))
    invented = Call("clock", "{}", "made-up")
    turn = await go_on(tap, upstream, [user("Time?"), assistant("", invented), result(invented, "09:15")])
    assert turn["id"] == first["id"]


async def test_the_same_question_twice_is_told_apart_by_call_id(tap, upstream):
    loops = [await begin(tap, upstream, call=Call("clock", "{}", call_id)) for call_id in "ab"]
    assert [(await go_on(tap, upstream, messages))["id"] for _, messages in loops] == [turn["id"] for turn, _ in loops]


async def test_an_id_repeated_within_a_loop_and_in_the_next_turn_confuses_nothing(tap, upstream):
    first, messages = await begin(tap, upstream)
    upstream.queue(Reply(calls=[CLOCK]))
    await tap.ask(messages)
    messages += [assistant("", CLOCK), result(CLOCK, "09:16")]
    turn = await go_on(tap, upstream, messages, "Late.")
    assert (turn["id"], len(turn["rounds"])) == (first["id"], 3)
    messages += [assistant("Late."), user("And now?")]
    upstream.queue(Reply(calls=[CLOCK]))
    await tap.ask(messages)
    second = await go_on(tap, upstream, [*messages, assistant("", CLOCK), result(CLOCK, "09:17")])
    assert (second["user_text"], len(second["rounds"]), second["conversation"]) == ("And now?", 2, turn["conversation"])
    assert await tap.turn(first) == turn


async def test_a_resent_result_starts_a_sibling(tap, upstream):
    _, messages = await begin(tap, upstream)
    original = await go_on(tap, upstream, messages, "First try.")
    sibling = await go_on(tap, upstream, messages, "Second try.")
    assert sibling["id"] != original["id"]
    assert (sibling["answer"], sibling["user_text"], sibling["status"]) == ("Second try.", "Time?", "complete")
    assert sibling["conversation"] == original["conversation"]
    assert await tap.turn(original) == original


async def test_a_result_resent_while_the_first_still_runs_starts_a_sibling(tap, upstream):
    first, messages = await begin(tap, upstream)
    gate = Gate()
    upstream.queue(Reply([gate, "Slow."]))
    async with tap.asking(messages) as slow:
        await gate.reached()
        sibling = await go_on(tap, upstream, messages, "Quick.")
        gate.open()
        await slow.task
    assert ((await tap.turn(first))["answer"], (await tap.turn(sibling))["answer"]) == ("Slow.", "Quick.")


async def test_a_loop_survives_a_restart(tap, upstream):
    first, messages = await begin(tap, upstream)
    await tap.restart()
    turn = await go_on(tap, upstream, messages)
    assert (turn["id"], turn["status"], len(turn["rounds"])) == (first["id"], "complete", 2)
    [call] = turn["rounds"][0]["tool_calls"]
    assert (call["result"], call["digest"]["outcome"]) == (None, "worked")
    assert turn["rounds"][0] | {"tool_calls": [call | {"digest": None}]} == first["rounds"][0]


async def test_a_result_for_a_call_never_seen_is_a_turn_of_its_own(tap, upstream):
    turn = await go_on(tap, upstream, [user("Time?"), assistant("", CLOCK), result(CLOCK, "09:15")])
    assert (turn["user_text"], turn["status"], len(turn["rounds"])) == ("Time?", "complete", 1)


async def test_hanging_up_in_a_later_round_keeps_the_earlier_ones(tap, upstream):
    first, messages = await begin(tap, upstream)
    upstream.queue(Reply(["Quarter", Gate()]))
    async with tap.asking(messages) as live:
        await live.sees(b"Quarter")
    turn = await tap.turn(first, "cancelled")
    assert [round_["answer"] for round_ in turn["rounds"]] == ["", "Quarter"]


async def test_an_abandoned_loop_expires_and_is_counted_once(start_tap, upstream):
    tap = await start_tap(upstream.url, config="[thoughts]\ntool_wait_minutes = 0.001")
    first, messages = await begin(tap, upstream)
    expired = await tap.turn(first, "interrupted")
    assert await eventually(lambda: tap.metric("thinktap_turns_total")) == 1
    late = await go_on(tap, upstream, messages)
    assert late["id"] != first["id"]
    assert await tap.turn(first) == expired
    assert await tap.metric("thinktap_turns_total") == 2


@pytest.mark.parametrize("call_id", ["call_0", ""], ids=["repeated ids", "no ids"])
async def test_the_same_question_twice_is_told_apart_by_arguments_and_then_by_age(tap, upstream, call_id):
    calls = [Call("clock", f'{{"city": "{city}", "at": 1}}', call_id) for city in ("Paris", "Rome", "Oslo", "Oslo")]
    loops = [await begin(tap, upstream, call=call) for call in calls]
    sent_back = Call("clock", '{"at":1,"city":"Rome"}', "call_0")
    rome = [user("Time?"), assistant("", sent_back), result(sent_back, "09:15")]
    ids = [turn["id"] for turn, _ in loops]
    assert (await go_on(tap, upstream, rome))["id"] == ids[1]
    assert (await go_on(tap, upstream, rome))["id"] not in ids
    assert (await go_on(tap, upstream, loops[2][1]))["id"] == ids[3]


@pytest.mark.parametrize(
    ("text", "same_turn"),
    [
        ("<system-reminder>Be brief.</system-reminder>\n<environment_details>/a</environment_details>", True),
        ("Attached image(s) from tool result:", True),
        ("<user_message>Stop. Delete it instead.</user_message>", False),
        ("<system-reminder>a</system-reminder> Stop. <system-reminder>b</system-reminder>", False),
        ("Attached image shows the bug, fix that instead", False),
    ],
)
async def test_only_the_users_own_words_after_a_result_start_a_turn(tap, upstream, text, same_turn):
    first, messages = await begin(tap, upstream)
    assert ((await go_on(tap, upstream, [*messages, user(text)]))["id"] == first["id"]) == same_turn
