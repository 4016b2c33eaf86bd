import random

import pytest

from proxy.analysis.agreement.compare import compare

CAPITAL = "What is the capital of Australia?"
BRIDGE = "Tell me the story of the bridge's opening in one line."
APPLES = "Tom has 5 apples, buys 3 and eats 2. How many apples does he have?"
WORKING = "He starts with 5 apples.\n5 + 3 = 8\n8 - 2 = 6\nSo Tom has 6 apples."
SAFE = "Is it safe to mix bleach and vinegar?"
PLANETS = "Which is larger, Jupiter or Saturn?"
HAMLET = "Who wrote Hamlet?"
WIRE = "What is the wire made of?"
FINAL = "Who won the final?"

SAME = [
    (FINAL, "Spain beat Italy.", "Italy was beaten by Spain."),
    (FINAL, "Spain beat Italy.", "Spain defeated Italy."),
    ("Who played?", "Spain played Italy.", "Italy played Spain."),
    ("Who played?", "Spain and Italy.", "Italy and Spain."),
    ("Where is it?", "Spain borders France.", "France borders Spain."),
    (CAPITAL, "The capital is actually Canberra.", "Canberra is actually the capital."),
    (FINAL, "The winner would be Spain.", "Spain would be the winner."),
    ("How did they end?", "Spain beat Italy. Then Italy beat Spain.", "Italy beat Spain. Earlier Spain beat Italy."),
    (CAPITAL, "Canberra.", "It's Canberra, the capital of Australia"),
    (CAPITAL, "Canberra, founded in 1913", "Canberra, home to 400,000 people"),
    (CAPITAL, "Canberra. It was founded in 1913.", "The capital is Canberra. It lies 280 km from Sydney."),
    (CAPITAL, "Sydney is the largest city, but Canberra is the capital", "Canberra"),
    (CAPITAL, "It is not Sydney, it is Canberra.", "**Canberra**"),
    (CAPITAL, "Great question! The capital is Canberra.", "Sure, that would be Canberra. Anything else?"),
    ("What is 6 / 2?", "It is 3.0", "It is 3"),
    ("What is 17 + 25?", "17 + 25 = 42", "Forty-two."),
    ("What is 17 + 25?", "10 + 20 = 30 and 7 + 5 = 12, so 30 + 12 = 42.", "42"),
    (APPLES, WORKING, "6"),
    (APPLES, WORKING, "Tom has six apples, because he had 8 before he ate."),
    ("How far is it?", "It is 5 km away.", "5,000 metres"),
    ("How many people live there?", "1.2 million", "1,200,000 people live there."),
    ("How high is Everest?", "About 8,800 m.", "It is 8,849 m high."),
    ("When did it open?", "On March\u00a019,\u00a01932.", "It opened in 1932."),
    ("When did it open?", "In the 1930s.", "It opened in 1932."),
    (SAFE, "No, it gives off chlorine.", "It is not safe to mix them."),
    (SAFE, "No.", "No! Never do that."),
    (PLANETS, "Jupiter is larger than Saturn.", "Jupiter."),
    (HAMLET, "Shakespeare wrote it in London.", "It was written by the English playwright William Shakespeare."),
    ("Who wrote The Idiot?", "Fyodor Dostoevsky", "It was Dostoyevsky."),
    ("Which colours does a screen mix?", "Red, green and blue.", "Blue, red and green"),
    (WIRE, "Copper.", "The wire is made of copper, which conducts well."),
    ("Was ist die Hauptstadt von Australien?", "Die Hauptstadt ist Canberra.", "Canberra, eine Stadt im Südosten."),
    ("Какая столица Австралии?", "Столица Австралии — Канберра.", "Канберра."),
    ("澳大利亚的首都是哪里？", "澳大利亚的首都是堪培拉。", "堪培拉，建于1913年。"),
    ("オーストラリアの首都はどこですか？", "首都はキャンベラです。", "キャンベラです。"),
    ("호주의 수도는 어디입니까?", "호주의 수도는 캔버라입니다.", "캔버라"),
]
DIFFERENT = [
    (FINAL, "Spain beat Italy.", "Italy beat Spain."),
    (FINAL, "**Spain** beat **Italy** 4-0 in Kyiv.", "Italy defeated Spain."),
    (FINAL, "Serena Williams beat Venus Williams.", "Venus Williams beat Serena Williams."),
    ("What orbits what?", "The Moon orbits the Earth.", "The Earth orbits the Moon."),
    ("How are they related?", "Anna is the mother of Maria.", "Maria is the mother of Anna."),
    (CAPITAL, "Sydney is the capital of Australia.", "Canberra is the capital of Australia."),
    (CAPITAL, "Sydney is the largest city, but Canberra is the capital", "Sydney"),
    (CAPITAL, "Canberra is the capital. Sydney is the largest city.", "Sydney is the capital. Canberra is inland."),
    (CAPITAL, "Many people think it is Sydney. It is Canberra.", "Sydney"),
    (CAPITAL, "It is not Sydney.", "It is Sydney."),
    (CAPITAL, "Not Sydney.", "Sydney."),
    (CAPITAL, "Canberra, not Sydney.", "Sydney, not Canberra."),
    (CAPITAL, "Canberra, founded in 1913", "Sydney, founded in 1913"),
    (CAPITAL, "Great question! It is Sydney.", "Good question, it is Canberra."),
    (CAPITAL, "Happy to help! It is Canberra.", "Happy to help! It is Sydney."),
    (CAPITAL, "Sydney is the largest city in Australia. The capital of Australia is Canberra.", "Sydney"),
    (HAMLET, "Hamlet is a tragedy. It is by Shakespeare.", "Hamlet is a tragedy. It is by Marlowe."),
    ("How many legs has a spider?", "Spiders have eight legs, unlike insects, which have six.", "Six."),
    (SAFE, "It is safe to mix them.", "It is not safe to mix them."),
    ("", "It is safe to mix them.", "It is not safe to mix them."),
    ("Can I mix them?", "It is safe to mix them.", "It isn't safe to mix them."),
    (SAFE, "Yes, in a ventilated room.", "No, not even in a ventilated room."),
    ("What is 17 + 25?", "17 + 25 = 42", "17 + 25 = 17"),
    ("", "17 + 25 = 42", "17 + 25 = 17"),
    (APPLES, WORKING, "8"),
    (BRIDGE, "It opened in 1932 in Sydney", "It opened in 1923 in Sydney"),
    ("When did it open?", "It opened in 1932 in Sydney", "It opened in 1923 in Sydney"),
    ("When did it open?", "March 19, 1932", "March 9, 1932"),
    ("When did he reign?", "From 1509 to 1547.", "1509-1553"),
    ("How far is it?", "5 km", "5 miles"),
    ("How cold is it?", "-5 °C", "5 °C"),
    (WIRE, "It is made of copper.", "It is made of iron."),
    ("", "It is made of copper.", "It is made of iron."),
    (PLANETS, "Jupiter is larger.", "Saturn is larger."),
    (PLANETS, "Jupiter is larger than Saturn.", "Saturn is larger than Jupiter."),
    ("Which is bigger, 9.11 or 9.9?", "9.11 is bigger than 9.9.", "9.9"),
    (HAMLET, "The English playwright William Shakespeare.", "The English playwright Christopher Marlowe."),
    ("Who was president?", "John Adams", "John Tyler"),
    ("Which state?", "West Virginia", "Virginia"),
    ("Which country?", "Austria", "Australia"),
    ("Which vitamin prevents scurvy?", "Vitamin C.", "Vitamin D."),
    ("Which king?", "Henry VII", "Henry VIII"),
    ("Where was she born?", "Portland, Oregon", "Portland, Maine"),
    ("Which colours does a screen mix?", "Red, green and blue.", "Red, green and yellow."),
    ("Quelle est la capitale de l'Australie ?", "La capitale est Sydney.", "C'est Canberra."),
    ("Ist das sicher?", "Ja, das ist sicher.", "Nein, das ist nicht sicher."),
    ("澳大利亚的首都是哪里？", "澳大利亚的首都是堪培拉。", "澳大利亚的首都是悉尼。"),
    ("这样安全吗？", "这样安全。", "这样不安全。"),
    ("大桥是哪一年开通的？", "大桥于1932年开通。", "大桥于1923年开通。"),
    ("オーストラリアの首都はどこですか？", "首都はキャンベラです。", "首都はシドニーです。"),
    ("호주의 수도는 어디입니까?", "호주의 수도는 캔버라입니다.", "호주의 수도는 시드니입니다."),
]
NO_CONFLICT = [
    ("Hi!", "Hello! How can I help you today?", "Hey there! What's on your mind?"),
    ("Thanks, that worked.", "Glad to help!", "Happy to help!"),
    ("I got the job", "Congratulations! That is fantastic.", "Amazing news! You earned it."),
    ("I had a long day.", "That must be tiring.", "That must be exhausting."),
    ("How can I sleep better?", "Keep a regular schedule and avoid caffeine.", "Read for 20 minutes before bed."),
    ("What should I cook?", "Pasta.", "Curry."),
    ("My laptop is slow.", "Close Chrome and restart.", "Open Task Manager and look for heavy programs."),
    ("Which language is worth learning?", "Try Python.", "I recommend Rust."),
    ("Where should we go on holiday?", "Lisbon is sunny in May.", "Kyoto has many temples."),
    ("Why is the sky blue?", "Air scatters short waves more.", "Because of Rayleigh scattering."),
    ("What is a cache?", "A cache is a fast store for data.", "A cache is a quick store for data."),
    ("What is inflation?", "Inflation is a general rise in prices.", "Money loses value over time."),
    (PLANETS, "Jupiter is larger than Saturn.", "Saturn is smaller than Jupiter."),
    ("How long does it take?", "5 to 10 minutes.", "7 minutes."),
    ("How many live there?", "About 400,000.", "430,000"),
    ("Wie viele Einwohner hat die Stadt?", "Es sind 3 Millionen.", "Es sind 3.000.000."),
    ("那里有多少人？", "有35万人。", "有350000人。"),
    ("你好", "你好！有什么可以帮你？", "您好！很高兴见到你。"),
    ("Hola", "¡Hola! ¿En qué puedo ayudarte?", "¡Buenas! Dime qué necesitas."),
]
UNCLEAR = [
    ("What eats what?", "Owls eat mice.", "Mice eat owls."),
    ("Which way does it go?", "It flies from Oslo to Rome.", "It flies from Rome to Oslo."),
    ("Wer gewann?", "Spanien schlug Italien.", "Italien schlug Spanien."),
    (CAPITAL, "", ""),
    (CAPITAL, "The capital is Canberra, located between Sydney and Melbourne.", "The capital is Sydney."),
    ("Which colours does a screen mix?", "Red, green and blue.", "Red."),
    ("Who was Napoleon?", "Napoleon was Emperor of France.", "Napoleon was a general born in Corsica."),
    ("What does it do?", "Stores data quickly.", "Keeps information for later."),
    ("Was ist Inflation?", "Inflation ist ein Anstieg der Preise.", "Das Geld verliert an Wert."),
    (CAPITAL, "I don't know.", "Canberra."),
    (CAPITAL, "The capital of Australia is", "The capital of Australia is Canberra."),
    (
        "Write a poem.",
        "Here is a poem:\nRain taps the cold glass.",
        "Here is a poem:\nGold fields sway at dawn.",
    ),
    ("List the files.", "Run this:\n```sh\nls -a\n```", "Run this:\n```sh\nfind .\n```"),
]


def both_ways(question, a, b):
    relation = compare(question, a, b)
    assert compare(question, b, a) == relation
    return relation


@pytest.mark.parametrize("case", SAME)
def test_same(case):
    assert both_ways(*case) == "same"


@pytest.mark.parametrize("case", DIFFERENT)
def test_different(case):
    assert both_ways(*case) == "different"


@pytest.mark.parametrize("case", NO_CONFLICT)
def test_other_wording_is_no_conflict(case):
    assert both_ways(*case) != "different"


@pytest.mark.parametrize("case", UNCLEAR)
def test_unclear(case):
    assert both_ways(*case) == "unclear"


def test_long_replies_are_judged_by_their_opening_and_their_result():
    padding = " The land around is dry, and the summers are long." * 100
    assert both_ways(CAPITAL, "It is Canberra." + padding, "It is Sydney." + padding) == "different"
    assert both_ways(APPLES, f"5 + 3 = 8.{padding} So 8 - 2 = 6.", "6") == "same"


def test_any_text_is_compared_alike_in_either_order():
    chance = random.Random(0)
    texts = [text for case in SAME + DIFFERENT + NO_CONFLICT + UNCLEAR for text in case]
    pieces = [*" ".join(texts).split(), "\n", "`", "9" * 400, "1e99", "\u0301", "\x00", "'s", "v1.2.3", "5 pm", "a.com"]
    relations = set()
    for _ in range(1500):
        a, b = (chance.choice([" ", " ", ""]).join(chance.choices(pieces, k=chance.randrange(12))) for _ in "ab")
        relations.add(both_ways(chance.choice(texts), a, b))
    assert relations == {"same", "different", "unclear"}


def test_huge_texts_agree_only_if_identical():
    text = "It is Paris. " * 10_000
    assert (compare("Where?", text, text + " "), compare("Where?", text, text + "Or Lyon.")) == ("same", "unclear")
