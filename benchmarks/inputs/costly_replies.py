"""Generated replies of the shapes that have stalled review."""

import json
import random
import re
from collections.abc import Callable
from typing import NamedTuple

_GOODS = ("lamp", "desk", "chair", "shelf", "kettle", "mirror", "carpet", "clock")


class Reply(NamedTuple):
    question: str
    tokens: list[str]


def _up_to(size: int, row: Callable[[int], str]) -> list[str]:
    rows: list[str] = []
    while size > 0:
        rows.append(row(len(rows)))
        size -= len(rows[-1])
    return rows


def _tokens(text: str) -> list[str]:
    """Long ones, so that a megabyte stays within the number that a round keeps."""
    return re.findall(r"\d[\d.]*|\D{1,12}", text)


def minified_json(size: int, seed: int = 0) -> Reply:
    """One line without a sentence's end, full of numbers."""
    rng = random.Random(seed)

    def row(_: int) -> str:
        item = {"item_number": rng.randrange(10_000, 99_999), "price": rng.randrange(1000, 99_999) / 100}
        return json.dumps(item | {"year": rng.randrange(1900, 2025)}, separators=(",", ":")) + ","

    return Reply("List the stock.", _tokens(f"[{''.join(_up_to(size, row))[:-1]}]"))


def price_table(asked_size: int, size: int, seed: int = 0) -> Reply:
    """None of the answer's prices is copied from the question, so each is searched for in all of it."""
    rng = random.Random(seed)

    def row(number: int) -> str:
        return f"| {rng.choice(_GOODS)} {number} | ${rng.randrange(1000, 999_999) / 100:.2f} |\n"

    asked, answer = ("| Item | Price |\n|---|---|\n" + "".join(_up_to(each, row)) for each in (asked_size, size))
    return Reply(f"Bring these prices up to date.\n\n{asked}", _tokens(answer))


CASES: dict[str, Callable[[int], list[Reply]]] = {
    "19 KB of JSON": lambda times: [minified_json(19_000 * times)],
    "11 KB table from a 15 KB one": lambda times: [price_table(15_000 * times, 11_000 * times)],
    "Six of 31 KB at once": lambda times: [minified_json(31_000 * times, seed) for seed in range(6)],
    "100 KB of JSON": lambda times: [minified_json(100_000 * times)],
}
