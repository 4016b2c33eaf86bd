"""`[cache] stabilize`, judged by the requests that reach the server."""

import json

import pytest

from proxy.analysis.stored_case import stored_case
from proxy.config.schema import Config
from proxy.records import TURN
from tests.support.messages import CONVERSATION_APIS, assistant, result, system, user
from tests.support.script import Call, Reply

ON = "[cache]\nstabilize = true\n"
CLOCK = "Current time: {}\nYou sell lamps. A lamp costs $40."


class Chat:
    def __init__(self, tap, upstream, api="chat", **options):
        self.tap, self.upstream, self.history = tap, upstream, []
        self.options = {"api": api, **options}

    async def send(self, prompt, message=None, reply=None, **options):
        """Gives the body that the server got."""
        self.history.append(message or user(f"Question {len(self.history)}?"))
        reply = reply or Reply(f"Answer {len(self.history)}.")
        self.upstream.queue(reply)
        self.response = await self.tap.ask([system(prompt), *self.history], **self.options | options)
        assert self.response.status_code == 200
        assert not await self.tap.metric("thinktap_middleware_failures_total")
        self.history.append(assistant(reply.answer, *reply.calls))
        return [each for each in self.upstream.requests if each.method == "POST"][-1].json


def items(body):
    return [*([body["system"]] if "system" in body else []), *body.get("messages", body.get("input"))]


def prompt_of(body):
    first = items(body)[0]
    return first if isinstance(first, str) else first["content"]


def newest(body):
    return json.dumps(items(body)[-1])


def extends(later, earlier):
    return items(later)[: len(items(earlier))] == items(earlier) and later.get("tools") == earlier.get("tools")


@pytest.fixture
def chat(tap, upstream):
    tap.configure(ON)
    return Chat(tap, upstream)


@pytest.mark.parametrize("api", CONVERSATION_APIS)
async def test_each_request_extends_the_last_through_a_tool_loop_and_a_restart(tap, upstream, api):
    tap.configure(ON)
    chat, call = Chat(tap, upstream, api), Call("look", "{}", id="call_1")
    sent = [await chat.send(CLOCK.format("09:00"), tools=["look", "add"])]
    sent.append(await chat.send(CLOCK.format("09:05"), reply=Reply(calls=[call]), tools=["add", "look"]))
    sent.append(await chat.send(CLOCK.format("09:06"), result(call, "Found."), tools=["look", "add"]))
    (assist,) = (await tap.turn(chat.response))["assists"]
    assert "“Current time: 09:06” at “09:00”" in assist["summary"]
    await tap.restart()
    sent.append(await chat.send(CLOCK.format("09:30"), tools=["look", "add"]))
    assert all(map(extends, sent[1:], sent))
    assert prompt_of(sent[-1]) == CLOCK.format("09:00")
    for body, now in zip(sent[1:], ("09:05", "09:06", "09:30"), strict=True):
        assert f"Current time: {now}" in newest(body)


async def test_it_is_off_by_default_and_can_be_set_for_one_agent(tap, upstream):
    tap.configure("[agents.shop.cache]\nstabilize = true")
    for prefix, shown in (("", "09:05"), ("/agent/shop", "09:00")):
        chat = Chat(tap, upstream, prefix=prefix)
        await chat.send(CLOCK.format("09:00"))
        assert prompt_of(await chat.send(CLOCK.format("09:05"))) == CLOCK.format(shown)


@pytest.mark.parametrize(
    ("line", "values"),
    [
        ("A lamp costs ${}.", ("40", "45", "50", "55")),
        ("Use at most {} words.", ("10000", "20000", "30000", "40000")),
        ("Your name is {}.", ("Ann", "Bob", "Cy", "Di")),
        ("We close at {}.", ("17:00", "18:00", "19:00", "20:00")),
        ("Appointment\nTime: {}", ("17:00", "17:30", "18:00", "18:30")),
        ("Date: {}", ("2026-03-01", "2026-03-02", "2026-03-03", "2026-03-04")),
    ],
)
async def test_a_real_edit_goes_through_however_often_it_is_made(chat, line, values):
    for minute, value in enumerate(values):
        body = await chat.send(f"Current time: 09:0{minute}\n{line.format(value)}")
        assert prompt_of(body) == f"Current time: 09:00\n{line.format(value)}"
        assert not minute or f"09:0{minute}" in newest(body)


async def test_a_stamp_with_no_label_is_learnt_and_known_in_the_next_chat(chat, tap, upstream):
    stamps = [f"[{digit * 4}abcd-77] Be brief." for digit in "123456"]
    shown = [prompt_of(await chat.send(stamp)) for stamp in stamps[:4]]
    assert shown == [stamps[0], stamps[1], stamps[1], stamps[1]]
    other = Chat(tap, upstream)
    await other.send(stamps[4], user("Another matter."))
    assert prompt_of(await other.send(stamps[5])) == stamps[4]


async def test_a_time_that_keeps_pace_with_the_real_one_needs_no_label(chat):
    await chat.send("Kitchen, 11:59 PM. Be brief.")
    assert "11:59 PM" in prompt_of(await chat.send("Kitchen, 12:00 AM. Be brief."))


async def test_a_pattern_of_the_users_and_a_value_that_comes_back(chat, tap):
    tap.configure(ON + r"patterns = ['Battery: (\d+)%']")
    sent = [await chat.send(f"Größe 🙂. Battery: {level}%") for level in (80, 79, 80, 80)]
    assert all(map(extends, sent[1:], sent))
    assert ["Battery: 79" in newest(sent[1]), "Battery: 80" in newest(sent[2]), "Battery" in newest(sent[3])] == [
        1,
        1,
        0,
    ]


@pytest.mark.parametrize("openings", [("Hi", "Hello"), ("Hi", "Hi")])
async def test_two_conversations_never_get_each_others_values(chat, tap, upstream, openings):
    chats = {"09": chat, "14": Chat(tap, upstream)}
    for minute in range(3):
        for (hour, each), opening in zip(chats.items(), openings, strict=True):
            message = user(f"{hour}, again?" if minute else opening)
            body = json.dumps(await each.send(CLOCK.format(f"{hour}:0{minute}"), message))
            assert [other for other in chats if f"{other}:0" in body] == [hour]
    assert all("09:02" not in json.dumps(items(each.json)[0]) for each in upstream.requests if each.method == "POST")


async def test_a_regenerated_answer_and_a_shortened_history_keep_the_first_value(chat):
    await chat.send(CLOCK.format("09:00"))
    await chat.send(CLOCK.format("09:01"))
    del chat.history[2:]
    again = await chat.send(CLOCK.format("09:02"))
    assert "09:02" in newest(again)
    assert "09:01" not in json.dumps(again)
    del chat.history[:2]
    assert prompt_of(await chat.send(CLOCK.format("09:03"))) == CLOCK.format("09:00")


async def test_a_deleted_turns_values_are_forgotten(chat, tap):
    await chat.send(CLOCK.format("09:00:17"))
    turn = await tap.turn(chat.response)
    (await tap.http.delete(f"{tap.viewer_url}/api/turns/{turn['id']}")).raise_for_status()
    assert "09:00:17" not in json.dumps(await chat.send(CLOCK.format("09:05:00")))
    with tap.database() as db:
        assert not db.execute("SELECT 1 FROM edits WHERE added LIKE '%09:00:17%'").fetchall()


@pytest.mark.parametrize("setting", ["enabled", "keep_context"])
async def test_what_is_not_recorded_is_held_in_memory_only(chat, tap, setting):
    tap.configure(f"{ON}[thoughts]\n{setting} = false")
    first = await chat.send(CLOCK.format("09:00:17"))
    assert extends(await chat.send(CLOCK.format("09:05:00")), first)
    await tap.stop()
    assert b"09:00:17" not in tap.stored_bytes()


async def test_a_value_from_off_the_record_stays_out_of_a_recorded_turn(chat):
    named = {"X-Thinktap-Conversation": "one"}
    await chat.send(CLOCK.format("09:00"), headers=named | {"X-Thinktap-Record": "off"})
    assert "09:00" not in json.dumps(await chat.send(CLOCK.format("09:05"), headers=named))


async def test_the_current_value_is_still_a_source_when_the_turn_is_reviewed_again(chat, tap):
    await chat.send(CLOCK.format("09:00"))
    await chat.send(CLOCK.format("11:42"), reply=Reply("It is 11:42."))
    turn = TURN.validate_python(await tap.turn(chat.response))
    assert any("11:42" in message.text for message in stored_case(turn, Config()).messages)


def test_a_bad_pattern_is_refused():
    with pytest.raises(ValueError, match="not an RE2 regular expression"):
        Config(cache={"patterns": ["(unclosed"]})
