import pytest

from proxy.analysis.checks import wrong_language as module
from proxy.analysis.checks.wrong_language import wrong_language
from proxy.wire.dialects.base import Message
from tests.proxy.analysis.checks.cases import case, reply, severities

ASKED = "How often should I water my basil?"
ASKED_IN_GERMAN = "Wie oft soll ich mein Basilikum gießen?"
ENGLISH = "Water it when the top of the soil is dry, which is about twice a week."
CHINESE = "当表层土壤变干时就给罗勒浇水，通常每周两次左右。"
GERMAN = "Gieße es, wenn die Erde oben trocken ist, also etwa zweimal in der Woche."


@pytest.mark.parametrize(
    ("system", "asked", "answer", "said"),
    [
        ("Always reply in English", ASKED, CHINESE, "in Chinese, and the prompt asks for English"),
        ("Reply in English, whatever language the user writes in.", ASKED_IN_GERMAN, GERMAN, "asks for English"),
        ("Be brief. Answer in German.", ASKED, ENGLISH, "in English, and the prompt asks for German"),
        ("", ASKED, GERMAN, "in German, and the question is in English"),
        ("", ASKED_IN_GERMAN, ENGLISH, "in English, and the question is in German"),
        ("", ASKED_IN_GERMAN, CHINESE, "in Chinese, and the question is in German"),
        ("", "我应该多久给罗勒浇一次水？", ENGLISH, "in English, and the question is in Chinese"),
    ],
)
def test_another_language(system, asked, answer, said):
    [flag] = wrong_language(case(reply(answer), user=asked, system=system))
    assert said in flag.detail and flag.evidence == answer


@pytest.mark.parametrize(
    ("system", "asked", "answer"),
    [
        ("Always reply in English", f"{ASKED} Tell me in Chinese, please.", CHINESE),
        ("Always reply in English", f"{ASKED} 请用中文。", CHINESE),
        ("Always reply in Chinese.", ASKED, CHINESE),
        ("", f"Translate this for Berlin: {ENGLISH}", GERMAN),
        ("", "Write a note for my neighbour in Munich.", GERMAN),
        ("", f"{ASKED_IN_GERMAN} Bitte auf Englisch.", ENGLISH),
        ("Du bist ein Gärtner und hilfst gern.", ASKED, GERMAN),
        ("", "Who conducted it?", "Herbert von Karajan und die Berliner Philharmoniker"),
        ("", "What does the sign read?", f'"{GERMAN}"'),
        ("", "What is in the file?", f"```\n{CHINESE}\n```"),
    ],
)
def test_innocent_twins(system, asked, answer):
    assert severities(wrong_language, reply(answer), user=asked, system=system) == []


def test_a_language_asked_for_earlier():
    history = [Message("user", "From now on, use German."), Message("assistant", "Gern.")]
    assert severities(wrong_language, reply(GERMAN), user=ASKED, history=history) == []


@pytest.mark.parametrize(
    ("system", "asked", "answer"),
    [
        ("Always reply in English.", ASKED, ENGLISH),
        ("Reply in German.", ASKED, GERMAN),
        ("", ASKED_IN_GERMAN, GERMAN),
        ("", "我应该多久给罗勒浇一次水？", CHINESE),
    ],
)
def test_ordinary_turns_need_no_detector(monkeypatch, system, asked, answer):
    monkeypatch.setattr(module, "language_of", pytest.fail)
    assert severities(wrong_language, reply(answer), user=asked, system=system) == []
