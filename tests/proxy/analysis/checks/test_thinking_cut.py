import pytest

from proxy.analysis.checks.thinking_cut import thinking_cut
from proxy.analysis.thinking.highlight import highlight
from proxy.analysis.thinking.thinking_budget import mark_closing
from proxy.assist.prompts import CLOSING_SENTENCE
from proxy.records import Token
from tests.proxy.analysis.checks.cases import case, reply, severities

RESTATED = "Okay, so the user is asking who wrote it. Let me think. It may be based on"


def thought(*pieces, **fields):
    """Each piece is some words and the logprob of each."""
    tokens, text = [], ""
    for words, logprob in pieces:
        for word in words.split():
            tokens.append(Token(f" {word}", "thinking", len(text), logprob))
            text += f" {word}"
    return reply("Dickens.", text, tokens=tokens, **fields)


@pytest.mark.parametrize(
    ("ending", "settings", "said"),
    [
        (CLOSING_SENTENCE, {"thinking_budget_tokens": 20}, "20 tokens ended the thinking. For more"),
        (" Enough.", {"thinking_budget_tokens": 20, "reasoning_budget_message": " Enough.\n"}, "For more"),
        (CLOSING_SENTENCE, {}, "raise --reasoning-budget."),
        ("", {"thinking": {"type": "enabled", "budget_tokens": 20}}, "--reasoning-budget-message"),
        ("", {"thinking_token_budget": 20}, "no closing sentence"),
        (" the", {}, "seems to have ended"),
    ],
)
def test_a_cut_is_a_note_and_concludes_nothing(ending, settings, said):
    round_ = reply("Dickens.", RESTATED + ending, settings=settings)
    [flag] = thinking_cut(case(round_, server="llama-server"))
    assert flag.severity == "note" and said in flag.detail and "based on" in flag.evidence
    assert highlight([round_]) == ""


def test_an_answer_reached_before_the_cut_is_kept():
    round_ = reply("Dickens.", f"Hm. The answer is Dickens. But the answer is also{CLOSING_SENTENCE}")
    assert highlight([round_]) == "The answer is Dickens."


def test_the_servers_own_sentence_is_known_by_its_probabilities():
    round_ = thought((RESTATED, -0.5), ("... That is", -12), ("enough now.", -0.3))
    mark_closing(round_)
    assert "".join(token.text for token in round_.tokens if token.forced) == " ... That is enough now."
    assert severities(thinking_cut, round_) == ["note"]


@pytest.mark.parametrize(
    "round_",
    [
        thought(("So it is Dickens.", -0.5), settings={"thinking_budget_tokens": 500}),
        thought(("Just name him", -0.5), settings={"thinking_budget_tokens": 500}),
        thought(("A server may ignore the budget and think on. " * 9, -0.5), settings={"thinking_budget_tokens": 8}),
        thought(("Hot sampling", -9), ("goes on " * 40, -0.5), ("to the very", -9), ("end.", -0.5)),
        thought(("A grammar forced", -12), ("this.", -0.5), settings={"grammar": "root ::= .*"}),
        reply("", RESTATED + " the", finish="length"),
    ],
)
def test_thinking_that_no_budget_ended(round_):
    mark_closing(round_)
    assert severities(thinking_cut, round_) == [] and not any(token.forced for token in round_.tokens)


@pytest.mark.parametrize("word", ["perhaps", "conceivably"])
def test_the_quote_starts_with_a_whole_word(word):
    round_ = reply("Dickens.", f"{word} " * 30 + CLOSING_SENTENCE, settings={"thinking_budget_tokens": 30})
    [flag] = thinking_cut(case(round_, server="llama-server"))
    assert flag.evidence.startswith(word)
