import pytest

from proxy.analysis.text.language import is_english

QUESTIONS = ["", "Is it done?", "run tests"]


@pytest.mark.parametrize("question", QUESTIONS)
@pytest.mark.parametrize(
    "text",
    [
        "All set!",
        "Einstein wrote four papers in 1905.",
        "I ran the suite: all 14 tests pass.",
        "Done.",
        "Build succeeded, tests green, branch pushed upstream.",
        "Timer running: 10 min.",
        "npm install failed with exit code 1",
        "Gabriel García Márquez wrote it.",
        "Los Angeles, California.",
        "São Paulo.",
        "Try a café au lait with it.",
        "1905",
        '{"ok": true, "count": 3}',
    ],
)
def test_short_terse_and_technical_english(text, question):
    assert is_english(text, question)


@pytest.mark.parametrize("question", QUESTIONS)
@pytest.mark.parametrize(
    "text",
    [
        "Alles erledigt!",
        "Die Brücke wurde 1987 eröffnet.",
        "Le pont a ouvert en 1987.",
        "El puente se abrió en 1987.",
        "Het was in 1987, denk ik.",
        "Most otwarto w 1987 roku.",
        "Daraja hilo lilifunguliwa mwaka huo baada ya vita kuisha.",
        "Мост открыли в 1987 году.",
        "这座桥是1987年开通的。",
        "完了しました。",
    ],
)
def test_other_languages(text, question):
    assert not is_english(text, question)


def test_what_does_not_tell_is_in_the_language_of_the_question():
    assert not is_english("1987.", "Wann wurde die Brücke eröffnet?")
    assert is_english("It opened in 1987.", "Wann wurde die Brücke eröffnet?")
