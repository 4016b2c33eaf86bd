import math

import pytest

from proxy.analysis.checks.garbled import garbled
from proxy.records import Token
from tests.proxy.analysis.checks.cases import case, reply, severities

SOUP = "ingly ;; ptr ocks _) verse 层 ationale }}, ough"


def at(likelihood, pieces):
    tokens, offset = [], 0
    for piece in pieces:
        tokens.append(Token(piece, "answer", offset, math.log(likelihood)))
        offset += len(piece)
    return reply("".join(pieces), tokens=tokens)


def test_token_soup_and_its_twins():
    words = [f" {word}" for word in SOUP.split()]
    [flag] = garbled(case(at(0.004, words), user="Hello there", server="Ollama"))
    assert "token soup" in flag.detail and flag.detail.endswith("pull the model again.") and "ptr ocks" in flag.evidence
    assert severities(garbled, at(0.004, words), user="Type some nonsense.") == []
    assert severities(garbled, at(0.3, words)) == []
    assert severities(garbled, at(0.004, list("q8Zr2LxV9mTb"))) == []


def test_soup_without_probabilities():
    assert severities(garbled, reply("theмент ofการing 层 ptrالم versesция ok")) == ["warning"]
    assert severities(garbled, reply("Hello, привет, 你好, مرحبا, สวัสดี, नमस्ते and 5 μm.")) == []


@pytest.mark.parametrize(
    "answer",
    [
        "Water it weekly.<|endoftext|>Human: And what about mint?",
        "Weekly.<|im_end|>\n<|im_start|>user",
        "Weekly.<end_of_turn>",
        "Weekly. [INST] Thanks [/INST]",
        "assistant\n<think>\nOkay, so basil.",
        "\n\nuser\nHow often do I water basil?",
        "Weekly.\nuser\nAnd the mint?\nassistant\nDaily.",
        "Weekly.\n\nHuman: And what about mint?",
    ],
)
def test_template_tokens_and_other_turns(answer):
    [flag] = garbled(case(reply(answer), system="Think in <think> tags.", server="llama-server"))
    assert flag.severity == "warning" and "--jinja" in flag.detail
    assert flag.evidence and flag.evidence == answer[flag.start : flag.end]


@pytest.mark.parametrize(
    ("asked", "answer"),
    [
        ("Show it in a code block.", "```\nWeekly.<|endoftext|>Human: And what about mint?\n```"),
        ("How does ChatML look?", "It opens with <|im_start|> and a role."),
        ("Why does it never stop?", "It never writes the <|im_end|> token."),
        ("What is <|eot_id|>?", "<|eot_id|> ends a turn."),
        ("Strike it out.", "<s>old</s> new"),
        ("Who owns the file?", "user\n"),
        ("List the roles.", "user\nassistant\nsystem"),
        ("How do I log in?", "Use these.\nUser: admin\nPassword: admin"),
        ("Write a short dialogue.", "Here it is.\nHuman: Hi.\nAssistant: Hello."),
        ("Which live longest?", "Lifespans:\nHuman: 80 years\nDog: 12 years"),
        ("Which live longest?", "Dog: about 12 years.\nHuman: about 80 years."),
    ],
)
def test_innocent_twins(asked, answer):
    assert severities(garbled, reply(answer), user=asked) == []


def test_a_bare_cut_is_named_as_the_cause():
    derailed = reply("user\nWho wrote it?", "It may be a musical based on", settings={"thinking_budget_tokens": 7})
    [flag] = garbled(case(derailed, user="Who played the role of Fagin?", server="llama-server"))
    assert "--reasoning-budget-message" in flag.detail
