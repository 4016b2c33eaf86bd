import pytest

from proxy.analysis.thinking.first_answer import first_answer
from proxy.assist.prompts import CLOSING_SENTENCE
from tests.proxy.analysis.checks.cases import calling, case, reply
from thinktap.output.turn_text import turn_lines

MORE = " That wants a second look before I say it, so I go over it all once more." * 3


def turn_of(question, thinking, answer, **fields):
    return case(reply(answer, thinking, **fields), user=question).turn


@pytest.mark.parametrize(
    ("question", "before", "first", "answer"),
    [
        ("What is the capital of Australia?", "Sydney? No, ", "Canberra", "The capital of Australia is Canberra."),
        ("Which Marie won two Nobel prizes?", "Surely ", "Curie", "Marie Curie won two, in Paris."),
        ("Which gas do plants give off?", "", "Oxygen", "Plants give off oxygen."),
        ("How many legs have 3 spiders?", "Not 240, 2.24 or 24.5 but ", "24", "Each has 8, and 3 * 8 = 24."),
        ("How many metres are in 12 km?", "That makes ", "12000", "There are 12,000 metres."),
        ("Solve it.", "I get ", "41", "Step after step. " * 40 + r"\boxed{41}"),
        ("What is 6 * 7?", "六乘七等于", "42", "答案是42。"),
    ],
)
def test_where_the_answer_first_appeared(question, before, first, answer):
    thinking = f"{before}{first}.{MORE} So, {first}."
    found = first_answer(turn_of(question, thinking, answer))
    assert (found.text, found.start) == (first, len(before))
    assert found.share_after == pytest.approx(1 - len(before + first) / len(thinking), abs=1e-4)


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("Which is larger, Lyon or Nice?", "Lyon, in France."),
        ("Is Lyon large?", "Yes, for France."),
        ("Where is Xyz?", "I don't know, but perhaps in France."),
        ("What is Lyon known for?", "Its cooking, the best in France."),
        ("Write a line on Lyon.", "France has Lyon."),
        ("Where is Lyon?", "In France. " + "It has two rivers. " * 30),
        ("Which team won?", "The France team from Paris."),
        ("Where is Turin?", "In Italy."),
        ("How many are left of 9?", "Of 12, there are 3."),
        ("Where is Lyon?", ""),
    ],
)
def test_nothing_is_said_where_it_cannot_be_told(question, answer):
    assert first_answer(turn_of(question, f"Lyon, France, 12, 3.{MORE}", answer)) is None


def test_only_the_models_own_whole_thinking_counts():
    thinking = f"{MORE} France"
    assert first_answer(turn_of("Where is Lyon?", thinking + CLOSING_SENTENCE, "In France.")).share_after == 0
    assert first_answer(turn_of("Where is Lyon?", thinking, "In France", finish="length")) is None
    assert first_answer(case(calling("map"), reply("In France.", thinking), user="Where is Lyon?").turn) is None


def test_show_says_it():
    lines = "\n".join(map(str, turn_lines(turn_of("Where is Lyon?", f"It lies in France.{MORE}", "In France."))))
    assert "It lies in France\n93% of the thinking came after." in lines
