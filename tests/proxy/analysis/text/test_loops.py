import random
import tracemalloc
from itertools import product

import pytest

from proxy.analysis.text.loops import LoopFinder, stuck_at_end

WORDS = ["river", "stone", "lamp", "window", "harbour", "ticket", "garden", "winter", "letter", "engine", "market"]
REFRAINS = {
    "en": ("Hold on, the painter must be called Anders. No, that is wrong. ", "Let me think of the {} and the {}. "),
    "de": ("Moment, der Maler heißt wohl Anders. Nein, das stimmt nicht. ", "Ich denke an {} und an {}. "),
    "ru": ("Стоп, художника зовут Андерс. Нет, это не так. ", "Подумаю про {} и про {}. "),
    "zh": ("等等，这位画家应该叫安德斯。不对，不是这个名字。", "让我想想{}和{}。"),
}


def prose(rng, sentences):
    return "".join(" ".join(rng.choices(WORDS, k=8)).capitalize() + ". " for _ in range(sentences))


def read(text, part="thinking", to_cut=True, step=4):
    """How much had been fed when it fired, and what it found."""
    finder = LoopFinder(part, to_cut=to_cut)
    return next(
        ((at + step, finder.found) for at in range(0, len(text), step) if finder.feed(text[at : at + step])), None
    )


@pytest.mark.parametrize(("language", "opening"), list(product(REFRAINS, ["", "\n{}. ", "\n\nAttempt {}: "])))
def test_a_refrain_with_varied_filler(language, opening):
    rng, (refrain, filler) = random.Random(1), REFRAINS[language]
    laps = [
        opening.format(n) + refrain + "".join(filler.format(*rng.sample(WORDS, 2)) for _ in range(rng.randrange(3)))
        for n in range(60)
    ]
    start = prose(rng, 30)
    text = start + "".join(laps)
    at, circle = read(text)
    assert len(text[len(start + "".join(laps[:3])) : at].encode()) < 1100
    assert text[circle.start : circle.end] == circle.text and circle.text in refrain
    assert read(text, to_cut=False)[0] <= at


@pytest.mark.parametrize("sentences", [1, 3, 10, 40, 150])
@pytest.mark.parametrize("part", ["thinking", "answer"])
def test_any_period(sentences, part):
    lap = prose(random.Random(sentences), sentences)
    assert 3 * len(lap) < read(lap * 30, part)[0] < 3 * len(lap) + 1000


@pytest.mark.parametrize("lap", ["the ", "and so it goes on and ", "好的", "- Visit the old harbour\n"])
def test_laps_with_no_sentences(lap):
    assert read(lap * 400)[0] < 1000


def hanoi(disks, a="A", b="B", c="C"):
    return f"{hanoi(disks - 1, a, c, b)}Move disk {disks} from {a} to {c}. {hanoi(disks - 1, b, a, c)}" if disks else ""


CHORUS = "Row me home, row me home,\nOver the water and over the foam,\nRow me home tonight.\n\n"
RNG = random.Random(2)
ORDINARY = {
    "table": "| Name | Open |\n" + "| The same, again. | yes |\n" * 80,
    "fence": "```\n" + "Say it again, and again.\n" * 80 + "```\n",
    "bare code": "".join(f"def {a}_{b}():\n    if ready:\n        return None\n\n" for a, b in product(WORDS, WORDS)),
    "json": '{"name": "unknown", "seen": false},\n' * 80,
    "zeros": "0, " * 900,
    "sums": "".join(f"Next, we add the following number. {n} + 7 = {n + 7}. Keep going. " for n in range(80)),
    "search": "".join(f"Try {n}: 9973 / {n} leaves {9973 % n}. So it is no factor. On we go.\n" for n in range(2, 99)),
    "list": "".join(f"**The {word}**\n- Open daily from nine.\n- Free for children.\n\n" for word in WORDS),
    "answer key": "".join(f"{n}. {RNG.choice(['True', 'False'])}\n" for n in range(200)),
    "results": "".join(f"Test {n}: passed without any error.\n" for n in range(80)),
    "hanoi": hanoi(7),
    "song": "".join(prose(RNG, 4).replace(". ", "\n") + "\n" + CHORUS for _ in range(6)) + CHORUS,
    "growing song": "".join(
        f"On day {n} I found\n" + "".join(f"A fine old {word},\n" for word in WORDS[n::-1]) + "And went home.\n\n"
        for n in range(11)
    ),
    "chinese sums": "".join(f"第{n}步，我们继续计算。{n}加七等于{n + 7}。" for n in range(80)),
}


@pytest.mark.parametrize("kind", ORDINARY)
def test_what_repeats_with_good_reason(kind):
    for part, to_cut in product(["thinking", "answer"], [True, False]):
        assert read(ORDINARY[kind], part, to_cut, step=50) is None, (part, to_cut)


def test_cutting_an_answer_needs_most():
    text = "I am sorry, I cannot find the right page. " * 7
    assert read(text, "answer", to_cut=False) and not read(text, "answer")


def test_only_a_text_that_ends_in_its_laps_is_stuck():
    assert stuck_at_end(ORDINARY["json"]) and stuck_at_end("=" * 900)
    assert not stuck_at_end(ORDINARY["json"] + "That was all. ")


def test_the_size_of_the_pieces_does_not_matter():
    rng, found = random.Random(3), 0
    parts = [*WORDS, " ", " ", ". ", '." ', "\n", "```", "1. ", "。", "\ud83d", "x" * 90, "- ", "No 2: ", ", "]
    for _ in range(150):
        text = "".join(rng.choices(parts, k=20)) + "".join(rng.choices(parts, k=rng.randint(1, 12))) * 40
        whole, in_pieces = LoopFinder("thinking").feed(text), read(text, to_cut=False, step=rng.randint(1, 9))
        assert whole == (in_pieces and in_pieces[1])
        found += bool(whole)
    assert found > 50


def test_memory_is_bounded():
    rng, finder = random.Random(4), LoopFinder("thinking")
    tracemalloc.start()
    assert not any(finder.feed(prose(rng, 10)) for _ in range(600))
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 500_000
