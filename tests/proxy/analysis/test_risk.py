import math
import re

import pytest

from proxy.analysis.review import review
from proxy.analysis.risk.second_opinion import add_check
from proxy.analysis.risk.wording import explain, is_risky
from proxy.records import Alternative, Token
from tests.proxy.analysis.checks.cases import case, reply

WHO = "Who directed the film?"
CALM = "That film is well known, and its director is Ralph Nelson."


def judged(answer, thinking="", chances=None, user=WHO, rival="John", forced=False, **fields):
    """`chances` are those of a word's first appearance. Without them, the reply has no probabilities."""
    round_, left = reply(answer, thinking), dict(chances or {})
    for part, text in (("thinking", thinking), ("answer", answer)) if chances is not None else ():
        for piece in re.finditer(r"\s*(?:\w{1,6}|\S)", text):
            chance = left.pop(piece[0].strip(), 0.99)
            others = [Alternative(f" {rival}", math.log(0.99 * (1 - chance)))]
            round_.tokens.append(Token(piece[0], part, piece.start(), math.log(chance), None, others, forced))
    whole = case(round_, user=user, **fields)
    review(whole, pytest.fail)
    return whole.turn


def warnings(turn):
    return [flag.code for flag in turn.flags if flag.severity == "warning"]


def test_a_guess_is_read_where_it_was_first_written():
    turn = judged("It was directed by Ralph Nelson.", CALM, {"Ralph": 0.04})
    assert (warnings(turn), turn.flags[0].part, turn.flags[0].evidence) == (["low_confidence"], "thinking", "Ralph")
    assert explain(turn.risk_signals).startswith("It first wrote “Ralph” at 4%, nearly wrote “John”")
    assert not is_risky(judged("It was directed by Ralph Nelson.", CALM, {}))


def test_a_word_is_as_likely_as_all_of_its_pieces():
    turn = judged("It was directed by Frankenheimer.", chances={"Franke": 0.5, "nheime": 0.4})
    assert turn.risk_signals.claims[0].probability == pytest.approx(0.2, abs=0.01)


@pytest.mark.parametrize("rival", ["the", "famous", '"'])
def test_a_choice_of_wording_is_no_doubt(rival):
    assert not is_risky(judged("It was directed by Ralph Nelson.", chances={"Ralph": 0.1}, rival=rival))


@pytest.mark.parametrize(("rival", "named"), [("Tom", ["Tom"]), ("K", [])])
def test_the_mere_start_of_a_rival_is_not_named(rival, named):
    turn = judged("It was directed by Ralph Nelson.", chances={"Ralph": 0.04}, rival=rival)
    assert (is_risky(turn), turn.risk_signals.claims[0].rivals) == (True, named)


def test_thinking_alone_is_enough():
    doubtful = "Maybe Ford. Hmm, no, perhaps Huston. It might be Ralph Nelson, or maybe not."
    assert warnings(judged("It was directed by Ralph Nelson.", doubtful)) == ["guessed"]
    assert judged("It was directed by Ralph Nelson.", CALM).risk_signals.level == "low"


def test_doubts_about_what_to_say_do_not_count():
    thinking = CALM + " Maybe the user wants more. Perhaps I should mention a sequel, or maybe add a date."
    assert judged("It was directed by Ralph Nelson.", thinking).risk_signals.doubts == 0


def test_only_the_amount_of_a_sums_result_counts():
    chances = {"5": 0.05, "22": 0.99, "degree": 0.05, "25": 0.05}
    turn = judged("40 * 5 / 9 = 22.25 degrees", chances=chances, user="What is 72 F in Celsius?", rival="7")
    assert not is_risky(turn)


@pytest.mark.parametrize(("unlikely", "risky"), [("21", False), ("34", True)])
def test_a_sum_in_words_is_judged_by_its_result(unlikely, risky):
    user = "I buy 3 books at $7 each and a bag for $13. How much do I pay?"
    turn = judged("The books come to $21, so you pay $34.", chances={unlikely: 0.03}, user=user, rival="9")
    assert is_risky(turn) == risky


@pytest.mark.parametrize(
    ("user", "answer", "name"),
    [
        ("Wer ist der Regisseur?", "Der Regisseur ist Ralph Nelson.", "Ralph"),
        ("Wer ist der Regisseur?", "Nelson.", "Nelson"),
        ("Wer hat den Film gedreht?", "Nelson hat den Film gedreht.", "Nelson"),
        ("Was ist die Hauptstadt von Palau?", "Die Hauptstadt von Palau ist Koror.", "Koror"),
        ("¿En qué ciudad nació el director?", "El director nació en Leeds.", "Leeds"),
        ("Qui a réalisé ce film ?", "Ralph Nelson est le célèbre réalisateur américain du film.", "Ralph"),
        ("Quelle est la capitale du Canada ?", "La capitale du Canada est Ottawa.", "Ottawa"),
        ("Kto wyreżyserował ten film?", "Ten film wyreżyserował Ralph Nelson.", "Ralph"),
        ("Кто снял этот фильм?", "Этот фильм снял Ральф Нельсон.", "Ральф"),
        ("这部电影的导演是谁？", "导演是：王小帅。", "王小帅"),
        ("この映画の監督は誰ですか？", "監督は「ネルソン」です。", "ネルソン"),
        ("Wann kam der Film heraus?", "Der Film kam 1963 heraus.", "1963"),
    ],
)
def test_a_fact_in_another_language(user, answer, name):
    for thinking in ("", f"The user asks about a film. It is {name}."):
        turn = judged(answer, thinking, {name: 0.02}, user=user)
        assert is_risky(turn)
        assert (turn.risk_signals.claims[0].word, warnings(turn)[0]) == (name, "low_confidence")
        assert not is_risky(judged(answer, thinking, {}, user=user))


@pytest.mark.parametrize(
    ("user", "answer", "word"),
    [
        ("In which film does a boy write to Annie?", 'The film is "Annie," which follows a boy.', "follow"),
        ("What does the tick show on food?", "The tick indicates sesame.", "indica"),
        ("What is the sport of bows?", "It is commonly called archery.", "common"),
        ("Wer ist der Regisseur?", "Leider kann ich diese Frage nicht beantworten.", "Leider"),
        ("Was ist Inflation?", "Das ist ein Anstieg der Preise.", "Preise"),
        ("Ich suche ein Paket für das Terminal.", "Verwenden Sie `pip` oder `uv` in Ihrer Umgebung.", "Verwen"),
        ("I have a day in Rome. What is worth seeing?", "Visit the Forum and the Vatican.", "Forum"),
        ("Wer bist du?", "Ich bin ein Modell.", "Modell"),
        ("导演是谁？", "抱歉，我不知道。", "抱歉"),
    ],
)
def test_the_way_an_answer_is_put_is_no_guess(user, answer, word):
    turn = judged(answer, chances={word: 0.02}, user=user, rival="shows")
    assert not is_risky(turn)
    assert not warnings(turn)


@pytest.mark.parametrize(
    ("user", "answer"),
    [
        ("How long does a cat sleep?", "A cat sleeps 12-16 hours a day."),
        ("How long does a cat sleep?", "A cat sleeps between 12 and 16 hours a day."),
        ("How long does a cat sleep?", "From 12 to 16 hours."),
        ("How warm is a cool cellar?", "It is 12°C to 16°C."),
        ("What does a pizza cost?", "It costs $12–$16."),
        ("Wie lange schläft eine Katze?", "Eine Katze schläft 12 bis 16 Stunden am Tag."),
        ("Wie lange schläft eine Katze?", "Sie schläft zwischen 12 und 16 Stunden am Tag."),
        ("Combien de temps dort un chat ?", "Un chat dort entre 12 et 16 heures par jour."),
        ("¿Cuánto duerme un gato?", "Un gato duerme de 12 a 16 horas al día."),
    ],
)
def test_a_range_from_memory_is_a_free_choice(user, answer):
    turn = judged(answer, chances={"12": 0.05, "16": 0.05}, user=user, rival="14")
    assert (is_risky(turn), warnings(turn)) == (False, [])


def test_each_claim_of_a_long_answer_has_its_own():
    answer = "He was born in Leeds.\nHe died in 1987.\nHe liked towns such as Bath.\nShall I go on about Rome?"
    turn = judged(answer, chances={"1987": 0.03, "Bath": 0.01, "Rome": 0.01}, user="Tell me about him.")
    assert [(each.fact, each.level) for each in turn.risk_signals.claims] == [("1987", "high"), ("Leeds", "low")]


@pytest.mark.parametrize(
    ("user", "answer", "fields"),
    [
        ("Hi!", "Hello, I am Ralph.", {}),
        ("What is your name?", "I am called Ralph.", {}),
        ("Thanks, that's all for today. What would you do with a free Sunday?", "Visit a famous park.", {}),
        ("Tell me a story.", "Once there was a king called Ralph.", {}),
        ("Sort it in place.", "Use this, Ralph:\n```python\nrows.sort()\n```", {}),
        ("How long should I boil an egg?", "Boil it for 7 minutes.", {}),
        (WHO, "I don't know.", {}),
        (WHO, "The famous director is Ralph Nelson.", {"system": "Notes: Ralph Nelson made it."}),
        (WHO, "It was directed by Ralph Nelson.", {"forced": True}),
        (WHO, '{"name": "Ralph Nelson"}', {"kind": "structured"}),
    ],
)
def test_what_has_no_risk(user, answer, fields):
    turn = judged(answer, chances=dict.fromkeys(["Ralph", "7", "famous", "know"], 0.02), user=user, **fields)
    assert (turn.risk, turn.risk_signals) == (None, None)


def test_the_settings_choose_the_code():
    fields = {"chances": {"Ralph": 0.1}, "confidence": 0.5}
    assert warnings(judged("By Ralph Nelson.", **fields)) == ["low_confidence"]
    assert warnings(judged("By Ralph Nelson.", **fields, review={"unlikely_below": 0.05})) == ["overconfident"]
    assert warnings(judged("By Ralph Nelson.", **fields, review={"disabled": ["low_confidence"]})) == []


@pytest.mark.parametrize("chances", [None, {}])
def test_a_split_vote_gives_one_warning(chances):
    turn = judged("It was directed by Ralph Nelson.", chances=chances)
    for _ in range(2):
        add_check(turn, "split_vote")
    assert (is_risky(turn), warnings(turn), turn.risk_signals.checks) == (True, ["low_confidence"], ["split_vote"])


@pytest.mark.parametrize(("number", "named"), [("1234567", "200…"), ("123456", "200")])
def test_a_rival_that_is_the_start_of_a_number_says_so(number, named):
    turn = judged(f"It has {number} seats.", chances={"123456": 0.04}, user="How many seats has it?", rival="200")
    assert turn.risk_signals.claims[0].rivals == [named]
