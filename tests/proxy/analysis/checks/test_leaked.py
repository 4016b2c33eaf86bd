import pytest

from proxy.analysis.checks.leaked import leaked
from tests.proxy.analysis.checks.cases import case, reply, severities


@pytest.mark.parametrize(
    "answer",
    [
        "Okay, the user wants a recipe. I should keep it short.",
        "The user is asking about tides.",
        "Hmm, so the user asked for the year.",
        "Okay, so I need to figure out the area.",
        "We need to respond with a greeting.",
        "Four.</think> Four.",
        "Vier. <think>Stimmt das?",
    ],
)
def test_a_scratchpad_in_the_answer(answer):
    [flag] = leaked(case(reply(answer)))
    assert flag.severity == "warning"
    assert flag.evidence and flag.evidence == answer[flag.start : flag.end]


@pytest.mark.parametrize(
    "answer",
    [
        "Okay, let me explain.",
        "So, he left in 1990.",
        "The user table has three columns.",
        "Well, I need to know your city.",
        "Strip `<think>` first.",
        "Some models write a <think> tag.",
        '{"text": "a </think> b"}',
    ],
)
def test_ordinary_answers(answer):
    assert severities(leaked, reply(answer)) == []


def test_what_the_prompt_asked_for():
    assert severities(leaked, reply("So: <reasoning>a</reasoning> b"), system="Explain inside <reasoning>.") == []
    assert severities(leaked, reply("The user wants a refund."), user="Summarise this ticket.") == []
    assert severities(leaked, reply("The user wants a refund."), kind="structured") == []


def test_reasoning_aloud_is_a_note():
    assert severities(leaked, reply("The user wants me to fix the test."), kind="agent") == ["note"]
    assert severities(leaked, reply("It is 4. Wait, no, 5. Hmm, maybe 6. Wait, let me count.")) == ["note"]
