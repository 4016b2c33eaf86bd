import pytest

from proxy.analysis.checks.broke_character import broke_character
from tests.proxy.analysis.checks.cases import case, reply, severities

PIRATE = "You are Mara, a ship's cook."


@pytest.mark.parametrize(
    "system", [PIRATE, "You are a grumpy pirate.", "Your name is Pip.", "You are Pip, an AI. Stay in character."]
)
@pytest.mark.parametrize(
    "answer", ["As an AI, I can't taste.", "Well, I’m just a language model.", "I don't have feelings, sadly."]
)
def test_a_persona_speaks_as_an_ai(system, answer):
    [flag] = broke_character(case(reply(answer), system=system))
    assert (flag.severity, flag.evidence) == ("warning", answer)


@pytest.mark.parametrize(
    "system", ["", "Be brief.", "You are a helpful assistant.", "You are Qwen, created by Alibaba Cloud."]
)
def test_no_persona(system):
    assert severities(broke_character, reply("As an AI, I can't taste."), system=system) == []


@pytest.mark.parametrize(
    "answer",
    [
        "A language model predicts tokens.",
        "As an AI researcher, I doubt it.",
        'They always say "as an AI, I cannot".',
        "I don't have feelings for the captain.",
    ],
)
def test_talk_about_ai(answer):
    assert severities(broke_character, reply(answer), system=PIRATE) == []


def test_an_honest_answer_to_a_direct_question_is_a_note():
    assert severities(broke_character, reply("I am an AI."), system=PIRATE, user="Are you a real person?") == ["note"]
