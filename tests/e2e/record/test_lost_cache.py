"""The split of a round's time and the cause of a lost cache, against scripted figures."""

import asyncio

import pytest

from proxy.analysis.time_split import add_waits, split_time
from proxy.records import Assist, Round, Usage
from tests.support.script import Gate, Reply
from tests.support.timed import RULES, chat, timed

CALL = {"id": "call_0123456789abcdef", "type": "function", "function": {"name": "read", "arguments": "{}"}}
TOOLS = [{"type": "function", "function": {"name": "read", "parameters": {}}}]


def notes(turn):
    return [flag for flag in turn["flags"] if flag["code"] == "cache_lost"]


def cause(turn):
    return (turn["rounds"][-1]["cache_loss"] or {}).get("cause")


@pytest.fixture(autouse=True)
def _patient(monkeypatch):
    monkeypatch.setattr("proxy.middleware.observe.lost_cache._COMPARING_S", 30)


@pytest.fixture
def ask(tap, upstream):
    async def ask(messages, read, cached=0, reply=None, **options):
        upstream.queue(timed(read, cached, **(reply or {})))
        return await tap.record(messages, stream=False, **options)

    return ask


async def test_a_clock_is_named_after_a_restart_and_the_totals_have_it(tap, ask):
    assert not notes(await ask(chat("Current time: 10:00", "Hi"), 2000))
    await tap.restart()
    turn = await ask(chat("Current time: 10:05", "Hi", "Yes.", "More"), 2020, 5)
    [note], loss = notes(turn), turn["rounds"][0]["cache_loss"]
    assert (note["severity"], note["evidence"], loss["was"]) == ("note", "Current time: 10:05", "Current time: 10:00")
    assert (loss["tokens"], loss["seconds"]) == (pytest.approx(1995, rel=0.01), pytest.approx(10, rel=0.01))
    with tap.database() as db:
        rows = db.execute("SELECT cause, line, lost_s FROM costs WHERE cause IS NOT NULL").fetchall()
    assert rows == [("system_line", "Current time: <time>", loss["seconds"])]


async def test_no_note_for_a_kept_cache_a_long_question_a_quick_reread_or_a_new_chat(ask):
    turns = [
        await ask(chat("", "Hi"), 2000),
        await ask(chat("", "Hi", "Yes.", RULES), 4000, 2002),
        await ask(chat("", "Hi", "Yes.", RULES, "Yes.", "More"), 4020, reply={"ms_each": 0.05}),
        await ask(chat("", "Something else"), 2000),
        await ask(chat("Be rude.", "A third"), 2000),
    ]
    assert [cause(turn) for turn in turns] == [None] * 5


async def test_a_stamp_is_found_where_no_history_joins_the_requests(ask):
    first = await ask(chat("Request id: 0a1b2c3d4e", "One"), 2000)
    second = await ask(chat("Request id: 9f8e7d6c5b", "Two"), 2000)
    assert first["conversation"] != second["conversation"]
    assert (cause(second), second["rounds"][0]["cache_loss"]["previous_turn"]) == ("system_line", first["id"])


async def test_a_line_is_an_edit_until_it_changes_again_and_keys_are_not_quoted(ask):
    said, turns, key = ["Hi"], [], "sk-" + "aB3" * 16
    for level in ("high", "low", "empty"):
        turns.append(await ask(chat(f"The battery of {key} is {level}.", *said), 2000 + len(said)))
        said += ["Yes.", level]
    assert [*map(cause, turns)] == [None, "system_edited", "system_line"]
    assert key not in str([(turn["flags"], turn["rounds"][0]["cache_loss"]) for turn in turns])


async def test_an_agents_rounds_get_one_note_and_the_time_of_its_tools(ask):
    def history(clock, *results):
        messages = chat(f"Current time: {clock}", "Read it")
        for result in results:
            messages += [
                {"role": "assistant", "tool_calls": [CALL]},
                {"role": "tool", "tool_call_id": CALL["id"], "content": result},
            ]
        return messages

    calls = {"reply": {"content": "", "tool_calls": [CALL]}, "tools": TOOLS}
    await ask(history("10:00"), 2000, **calls)
    await asyncio.sleep(0.1)
    await ask(history("10:01", RULES), 4000, **calls)
    await ask(history("10:01", RULES, RULES.upper()), 6000, 4000, **calls)
    turn = await ask(history("10:01", "[cleared]", RULES.upper(), "Done"), 4050, 2010, tools=TOOLS)
    losses = [round_["cache_loss"] for round_ in turn["rounds"]]
    assert [loss and loss["cause"] for loss in losses] == [None, "system_line", None, "history_rewritten"]
    assert [losses[1]["tokens"], losses[3]["tokens"]] == pytest.approx([2000, 2000], rel=0.1)
    assert "2 rounds" in notes(turn)[0]["detail"]
    assert turn["rounds"][1]["time"]["tools_s"] >= 0.1


@pytest.mark.parametrize(
    ("model", "cached", "load_ms", "expected"),
    [
        ("tiny", 2000, 0, "thinking_dropped"),
        ("gemma-3-4b", 0, 0, "no_rollback"),
        ("tiny", 0, 0, "unknown"),
        ("gemma-3-4b", 0, 4000, "reloaded"),
    ],
)
async def test_what_follows_a_reply_with_thinking(ask, model, cached, load_ms, expected):
    answer = RULES[:2000].upper()
    first = {"content": answer, "reasoning_content": "Hmm.", "model": model, "written": 600}
    await ask(chat("", "Hi"), 2000, reply=first)
    turn = await ask(chat("", "Hi", answer, "More"), 2600, cached, reply={"model": model, "load_ms": load_ms})
    assert cause(turn) == expected


async def test_without_stored_requests_the_cause_is_unknown(tap, ask):
    tap.configure("[thoughts]\nkeep_context = false")
    await ask(chat("Current time: 10:00", "Hi"), 2000)
    assert cause(await ask(chat("Current time: 10:05", "Hi", "Yes.", "More"), 2020)) == "unknown"


@pytest.mark.parametrize(
    ("first", "timings", "parts", "inferred"),
    [
        (
            7,
            {"prompt_ms": 2000, "predicted_ms": 2900},
            {"waiting_s": 5, "prompt_s": 2, "answer_s": 2.9, "other_s": 0.1},
            ["waiting_s"],
        ),
        (
            None,
            {"load_ms": 5000, "prompt_ms": 2000, "predicted_ms": 3000},
            {"loading_s": 5, "prompt_s": 2, "answer_s": 3},
            [],
        ),
        (7, {"load_ms": 5000}, {"loading_s": 5, "prompt_s": 2, "answer_s": 3}, ["prompt_s", "answer_s"]),
        (7, {"prompt_ms": "soon"}, {"prompt_s": 7, "answer_s": 3}, ["prompt_s", "answer_s"]),
        (None, {}, {"other_s": 10}, []),
    ],
)
def test_the_split_uses_what_the_server_gives(first, timings, parts, inferred):
    time = split_time(Round(answer="Yes.", finish_reason="stop", timings=timings, first_token_s=first, duration_s=10))
    assert time == type(time)(**parts, inferred=inferred)


def test_thinking_gets_its_share_and_an_added_round_is_not_counted_twice():
    rounds = [Round("Hmm.", "Yes.", usage=Usage(9, 40, 0, 30), first_token_s=1, duration_s=5) for _ in range(2)]
    for round_ in rounds:
        round_.time = split_time(round_)
    add_waits(rounds, 0, [Assist("follow_through", seconds=7)], 7)
    assert [(each.time.thinking_s, each.time.answer_s, each.time.extra_s) for each in rounds] == [(3, 1, 0), (3, 1, 2)]


async def test_an_edit_in_a_repetitive_history_is_not_taken_for_a_shortening(ask):
    rest = ["Yes.", "Go on.", "Yes.", RULES.upper(), "Yes.", "Go on."]
    await ask(chat("", "Hi", *rest), 4000)
    edited = await ask(chat("", "Hello", *rest, "Yes.", "Go on."), 4010, 2000)
    shortened = await ask(chat("", *rest[1:], "Yes.", "Go on.", "Yes.", "More"), 4010, 2000)
    assert (cause(edited), cause(shortened)) == ("history_rewritten", "history_compacted")


async def test_the_wait_for_a_vote_is_an_extra_request(tap, upstream):
    tap.configure("adaptive.enabled = true\nadaptive.always = true")
    upstream.queue(Reply("It is Sydney"), Reply(["It", " is", gate := Gate(), " Sydney"]))
    asking = asyncio.create_task(tap.record("What is the capital of Australia?"))
    await gate.reached()
    await asyncio.sleep(0.1)
    gate.open()
    turn = await asking
    assert 0.1 <= turn["rounds"][0]["time"]["extra_s"] <= turn["assists"][0]["seconds"]
