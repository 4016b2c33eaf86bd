"""Replies of awkward shapes, in any size, for the benchmarks of review."""

import json
import random
import re
from collections.abc import Callable
from typing import NamedTuple

_WORDS = (
    "the user asks about a bridge so I should check what is known of its length and who built it before the war "
    "then compare that with other sources because they may differ on when work began"
)
_FACTS = ("{n} km", "${n}", "in 1{n}", "{n}%", "Anna Veltri", "near Lyon", "at 5:30 pm")
_TOKEN = re.compile(r"\s*(?:[A-Za-z]{1,12}|\d{1,3}|\S{1,2})|\s+")


class Shape(NamedTuple):
    """`calls` are the arguments of calls to `read_file`."""

    answer: str = ""
    question: str = "What is known of it?"
    thinking: str = ""
    calls: tuple[str, ...] = ()


def tokens(text: str) -> list[str]:
    """Pieces of about a token's size, which spell the text."""
    return _TOKEN.findall(text)


def _fill(size: int, piece: Callable[[random.Random], str], seed: int = 0) -> str:
    rng, pieces = random.Random(seed), []
    while size > 0:
        pieces.append(piece(rng))
        size -= len(pieces[-1])
    return "".join(pieces)


def prose(size: int, seed: int) -> str:
    """Sentences of which about every third states a fact."""

    def sentence(rng: random.Random) -> str:
        fact = rng.choice(_FACTS).format(n=rng.randrange(100, 999)) if rng.random() < 0.35 else "too"
        return f"{' '.join(rng.sample(_WORDS.split(), 12)).capitalize()} {fact}. "

    return _fill(size, sentence, seed).strip()


def _word(rng: random.Random) -> str:
    return "".join(rng.choices("abcdefghiklmnoprstuvw", k=7))


def _record(rng: random.Random) -> str:
    return f'{{"id":{rng.randrange(10**6)},"x":{rng.uniform(0, 999):.3f},"n":{rng.randrange(10**4)}}},'


def _row(rng: random.Random) -> str:
    return f"| {_word(rng).title()} | ${rng.uniform(1, 99_999):.2f} | {rng.uniform(1, 999):.1f} kg |\n"


def _address(rng: random.Random) -> str:
    return f"src/{_word(rng)}/{_word(rng)}.py https://{_word(rng)}.com/a v{rng.randrange(99)}.{rng.randrange(999)}.1\n"


def _copied(piece: Callable[[random.Random], str], source: int, answer: int) -> Shape:
    """Half of the answer is from the source, and half is made up."""
    return Shape(_fill(answer // 2, piece) + _fill(answer // 2, piece, 1), _fill(source, piece))


def _throughout(piece: Callable[[random.Random], str]) -> Callable[[int], Shape]:
    def shape(times: int) -> Shape:
        answer, question, thinking = (_fill(10_000 * times, piece, seed) for seed in range(3))
        # Without a fact to look up, the question and the thinking would go unread.
        return Shape(f"Anna Veltri paid $499. {answer}", question, thinking)

    return shape


def _calls(count: int) -> tuple[str, ...]:
    return tuple(json.dumps({"path": f"src/{number % (count // 2)}.py"}) for number in range(count))


# Each is given how many times its usual size to be.
SHAPES: dict[str, Callable[[int], Shape]] = {
    "19 KB of minified JSON": lambda times: Shape(f"[{_fill(19_000 * times, _record)[:-1]}]"),
    "11 KB table from a 15 KB table": lambda times: _copied(_row, 15_000 * times, 11_000 * times),
    "31 KB of prose": lambda times: Shape(prose(31_000 * times, 1)),
    "100 KB of prose": lambda times: Shape(prose(100_000 * times, 1)),
    "100 KB of thinking": lambda times: Shape(prose(1000, 1), thinking=prose(100_000 * times, 2)),
    "100 KB of code": lambda times: Shape(f"```\n{_fill(100_000 * times, _record)}\n```"),
    "Paths, links and versions": lambda times: _copied(_address, 50_000 * times, 20_000 * times),
    "500 calls": lambda times: Shape(calls=_calls(500 * times)),
    "One endless line": _throughout(lambda rng: f"{_word(rng)} {rng.randrange(9999)} {_word(rng).title()} "),
    "One endless word": _throughout(_word),
    "Chinese": _throughout(
        lambda rng: "".join(rng.choices("桥长度约为年建成于城市河流", k=9)) + str(rng.randrange(9999))
    ),
    "Only digits": _throughout(lambda rng: str(rng.randrange(10**9))),
    "Only punctuation": _throughout(lambda rng: rng.choice(".,;:!?-*\"'([{</\\#$%")),
    "One repeated word": _throughout(lambda _: "maybe "),
    "White space": _throughout(lambda rng: " " * 999 + rng.choice("\n7.")),
    "Sums": _throughout(lambda rng: f"{rng.randrange(999)} + {rng.randrange(999)} = {rng.randrange(999)}, "),
    "Opening hours": _throughout(lambda rng: f"Monday: {rng.randrange(12)}:{rng.randrange(10, 60)}-17:00, "),
}
