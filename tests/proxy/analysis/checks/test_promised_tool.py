import pytest

from proxy.analysis.checks.promised_tool import promised_tool
from proxy.records import ToolCall
from proxy.wire.dialects.base import Message
from tests.proxy.analysis.checks.cases import calling, case, reply, severities

TOOLS = [
    "search",
    "get_weather",
    "set_reminder",
    "send_email",
    "files.read-file",
    "turn_off_lights",
    "createEvent",
    "bash",
]


@pytest.mark.parametrize(
    ("thinking", "tool"),
    [
        ("They want the forecast. I'll call get_weather for Oslo.", "get_weather"),
        ("I should use the `search` tool for this.", "search"),
        ("We need to call functions.get_weather with the city.", "get_weather"),
        ("Let me use files.read-file.", "files.read-file"),
        ("I don't know the forecast, so I need to use the weather tool.", "get_weather"),
        ("User wants a reminder. Need to call set_reminder.", "set_reminder"),
        ("A reminder for five. Call set_reminder with that time.", "set_reminder"),
        ("There is a get_weather tool. So I should call that function. No need for extra steps.", "get_weather"),
        ('We need to use the tool "search" here.', "search"),
        ("The search tool takes a query. I'll generate the tool call now.", "search"),
        ("I need to check the weather in Oslo first.", "get_weather"),
        ("User wants a search on tides. Use function.", "search"),
    ],
)
def test_a_decision_that_was_not_carried_out(thinking, tool):
    [flag] = promised_tool(case(reply("It is sunny.", thinking), tools=TOOLS))
    assert (flag.severity, flag.basis, flag.part) == ("warning", "account", "thinking")
    assert tool in flag.detail
    assert flag.evidence == thinking[flag.start : flag.end]


@pytest.mark.parametrize(
    "thinking",
    [
        "I don't need to call get_weather for this.",
        "I don't think I should use get_weather.",
        "I could use get_weather, but it is about climate.",
        "Should I call get_weather? No.",
        "If they name a city, I'll call get_weather.",
        "I should use get_weather. Wait, no need, it is in the prompt.",
        "A binary search halves the range. I'll use search trees as the example.",
        'The prompt has "I will call get_weather" in it.',
        "Their binary search recurses, so I need to call the function on each half.",
        "The tools are search and get_weather. Neither fits.",
    ],
)
def test_ruling_out_or_mentioning_a_tool_is_no_promise(thinking):
    assert severities(promised_tool, reply("It is mild.", thinking), tools=TOOLS) == []


@pytest.mark.parametrize(
    "answer",
    [
        "Sure, I'll set that for you.",
        "Let me check the weather in Oslo.",
        "Let me check the forecast. It is 14 degrees and dry.",
        "One moment, I’ll look that up!",
        "I've set a reminder for 5 pm. Anything else?",
        "I'll set a reminder for 5 pm. Is there anything else I can do?",
        "Done! I sent the email to Ana.",
        "I sent Ana an email saying that you can't come.",
        "Your reminder has been set.",
        "Reminder set for 5 pm.",
        "I'll remind you at five.",
        "I've turned off the kitchen lights.",
        "I have added the meeting to your calendar.",
        "I'm searching the web for it now.",
        "Now let me run the tests:",
        "I'll read `config.py` first.",
        "I'll use the `get_weather` tool.",
    ],
)
def test_an_action_announced_or_claimed(answer):
    [flag] = promised_tool(case(reply(answer), tools=TOOLS))
    assert (flag.severity, flag.basis, flag.part) == ("warning", "behaviour", "answer")


@pytest.mark.parametrize(
    "answer",
    [
        "Shall I set a reminder?",
        "I can set a reminder.",
        "If you like, I'll send the email.",
        "I'll send the email if you want.",
        "Which city are you in? I'll check the weather there.",
        "Let me know if you need more. I'll be here!",
        "I'll play some music.",
        "I'll keep that in mind.",
        "Let me check: 17 times 3 is 51.",
        "Let me get this straight. You left early.",
        "Let me run through the options.",
        "I haven't sent the email.",
        "No email has been sent.",
        "I check the weather when asked.",
        "I'll take some time to explain.",
        'She said, "I have sent the email."',
        "Dear Ana,\nI have scheduled the meeting for Monday.",
        "I've written the email below.",
        "Check that the alarm has been set.",
        "Ich werde das Wetter prüfen.",
    ],
)
def test_questions_offers_and_other_verbs_are_no_announcements(answer):
    assert severities(promised_tool, reply(answer), tools=TOOLS) == []


def test_a_promise_that_was_kept():
    first = calling("search", thinking="I'll call search.", answer="Let me check the weather.")
    assert severities(promised_tool, first, reply("I checked the weather: dry."), tools=TOOLS) == []
    assert severities(promised_tool, calling("bash"), reply("I've sent the email."), tools=TOOLS) == []


def test_another_call_does_not_keep_a_claim():
    assert severities(promised_tool, calling("search"), reply("I've sent the email."), tools=TOOLS) == ["warning"]


def test_taking_another_tool_is_a_note():
    first = calling("search", thinking="I'll call get_weather.")
    assert severities(promised_tool, first, reply("Dry."), tools=TOOLS) == ["note"]


@pytest.mark.parametrize(("user", "expected"), [("Did you set it?", []), ("Set another for six.", ["warning"])])
def test_a_claim_may_be_about_an_earlier_turn(user, expected):
    history = [Message("assistant", "", [ToolCall("set_reminder")])]
    assert (
        severities(promised_tool, reply("I've set the reminder."), tools=TOOLS, history=history, user=user) == expected
    )


@pytest.mark.parametrize(("status", "finish"), [("cancelled", None), ("error", None), ("complete", "length")])
def test_it_had_no_chance(status, finish):
    cut = reply("Let me check the weather", "I'll call get_weather.", finish)
    assert severities(promised_tool, cut, tools=TOOLS, status=status) == []
