import pytest

from proxy.analysis.thinking.highlight import highlight
from proxy.records import Round


@pytest.mark.parametrize(
    ("before", "conclusion", "after"),
    [
        ("Okay, the user wants the time. ", "So I'll call `clock` and say it plainly.", ""),
        ("So, two ropes. Light both ends. ", "Therefore the answer is 45 minutes.", " Let me write that up."),
        ("The user asks for the capital. ", "Canberra was purpose-built.", " Keep it short. That's it."),
        ("", "So it is the second door.", "\n\nWait, is it? Yes."),
        ("Padding goes here. " * 900, "The result is 12.", " Done."),
        ("用户想知道首都。", "首都是堪培拉。", ""),
    ],
    ids=range(6),
)
def test_the_conclusion(before, conclusion, after):
    assert highlight([Round(before + conclusion + after)]) == conclusion


def test_the_last_round_that_concludes_anything():
    rounds = [Round("So I'll search."), Round("So it is dry."), Round("Let me write that up."), Round(answer="Dry.")]
    assert highlight(rounds) == "So it is dry."


def test_a_long_sentence_keeps_its_end():
    text = highlight([Round("So " + "one more reason and " * 30 + "it is twelve.")])
    assert len(text) <= 200
    assert text.startswith("…") and text.endswith("it is twelve.")


def test_no_thinking():
    assert highlight([]) == highlight([Round(" \n", "Four.")]) == ""
