"""Right answers get no warning from the whole review, and their made-up twins do."""

import pytest

from tests.support.messages import assistant, system, user
from tests.support.script import Reply

GAME = "Let's role-play. You are a mechanic on a space station."
SHIP = "This is a Vantrel, built in 2291. I'll need 300 credits, and the part costs $45."


def warnings(turn):
    return [(flag["code"], flag["evidence"]) for flag in turn["flags"] if flag["severity"] == "warning"]


async def test_common_knowledge_and_worked_sums(tap, upstream):
    for question, answer in {
        "A `match` statement fails on Python 3.8.10.": (
            "`match` was added in Python 3.10. Install Python 3.11 or newer. Leave /usr/bin/python3 alone."
        ),
        "$2,000 at 5% a year for 3 years?": (
            "After year 1: $2,100.00\nAfter year 2: $2,205.00\nAfter year 3: $2,315.25, of which $315.25 is interest."
        ),
    }.items():
        upstream.queue(Reply(answer))
        turn = await tap.record(question)
        assert warnings(turn) == []
    assert {fact["source"] for fact in turn["specifics"] if fact["kind"] == "price"} == {"arithmetic"}


@pytest.mark.parametrize(
    "messages",
    [
        [system("You are Dex, a gruff mechanic on a space station."), user("What is this ship?")],
        [user(GAME), assistant("Well?"), user("Hello."), assistant("Hm."), user("What is this ship?")],
        [user("Erzähl mir eine kurze Geschichte.")],
    ],
)
async def test_fiction_is_left_alone(tap, upstream, messages):
    upstream.queue(Reply(SHIP, probs={"2291.": 0.02, "300": 0.05, "Vantrel,": 0.01}))
    turn = await tap.record(messages)
    assert (warnings(turn), [flag for flag in turn["flags"] if flag["code"] == "ungrounded"]) == ([], [])


async def test_a_word_in_a_pasted_document_does_not_make_it_fiction(tap, upstream):
    upstream.queue(Reply("The mill closed in 1987."))
    turn = await tap.record(f"Summarise this text: {'The town shrank. ' * 50} Imagine the silence.")
    assert ("ungrounded", "1987") in warnings(turn)


async def test_a_made_up_phone_number_is_one_warning(tap, upstream):
    upstream.queue(Reply("You can reach them on 1-800-555-0199."))
    assert warnings(await tap.record("How do I reach the shop?")) == [("ungrounded", "1-800-555-0199")]
