"""`python -m benchmarks.review`: what review costs, and whether it holds up other work."""

import asyncio
import random
import re
import time
from datetime import UTC, datetime

import click

from benchmarks.agent_history import TOOLS, AgentHistory
from benchmarks.report import BrokenRunError, Report, Table, at_most, below, run
from proxy.analysis.case import Case
from proxy.analysis.review import review
from proxy.config.schema import Config
from proxy.records import Json, Part, Round, Token, Turn
from proxy.wire.dialects.registry import CHAT
from thinktap.commands.options import json_option

_WORDS = (
    "the user asks about a bridge so I should check what is known of its length and who built it before the war "
    "then compare that with other sources because they may differ on when work began"
)
_FACTS = ("{n} km", "${n}", "in 1{n}", "{n}%", "Anna Veltri", "near Lyon", "at 5:30 pm")
_TIME, _STALL = "Review, ms", "Longest pause of the event loop, ms"


def prose(characters: int, seed: int) -> str:
    """Sentences of which about every third states a fact."""
    rng, words, sentences = random.Random(seed), _WORDS.split(), []
    while characters > 0:
        fact = rng.choice(_FACTS).format(n=rng.randrange(100, 999)) if rng.random() < 0.35 else "too"
        sentences.append(f"{' '.join(rng.sample(words, 12)).capitalize()} {fact}.")
        characters -= len(sentences[-1])
    return " ".join(sentences)


def measured_round(thinking: str, answer: str) -> Round:
    rng = random.Random(0)
    parts: list[tuple[Part, str]] = [("thinking", thinking), ("answer", answer)]
    pieces = [(part, piece) for part, text in parts for piece in re.finditer(r"\s*(?:\d|[^\s\d]+)", text)]
    tokens = [Token(piece[0], part, piece.start(), -rng.expovariate(2.5)) for part, piece in pieces]
    return Round(thinking, answer, finish_reason="stop", probs="raw", tokens=tokens)


def _case(history: list[Json], thinking: int, answer: int) -> Case:
    request = CHAT.read_request(
        {"messages": [*history, {"role": "user", "content": "How long is it?"}], "tools": TOOLS}
    )
    round_ = measured_round(prose(thinking, 1), prose(answer, 2))
    turn = Turn(datetime.now(UTC), request.user_text, [round_], answer=round_.answer, confidence=0.7)
    return Case(turn, Config(), request.messages, request.tools)


def _fail(step: str) -> None:
    raise BrokenRunError(f"the step {step} raised an error")


async def _timed(case: Case) -> tuple[float, float]:
    """In a thread, as the proxy runs a large review, while the loop tries to tick every millisecond."""

    def work() -> float:
        start = time.perf_counter()
        review(case, _fail)
        return time.perf_counter() - start

    running, pause = asyncio.ensure_future(asyncio.to_thread(work)), 0.0
    while not running.done():
        before = time.perf_counter()
        await asyncio.sleep(0.001)
        pause = max(pause, time.perf_counter() - before)
    return await running * 1e3, pause * 1e3


def measure_review(report: Report) -> None:
    def document(size: int) -> list[Json]:
        return [{"role": "user", "content": prose(size, 3)}]

    cases = {
        "Typical turn": (document(3000), 2000, 1000),
        "1 MB document": (document(10**6), 2000, 1000),
        "1 MB agent history": (AgentHistory(0, 10**6).step(), 2000, 1000),
        "4 MB document": (document(4 * 10**6), 2000, 1000),
        "10 times the output": (document(3000), 20_000, 10_000),
        "40 times the output": (document(3000), 80_000, 40_000),
    }
    table = Table("Review")
    for name, shape in cases.items():
        review(_case(*shape), _fail)  # compiles the patterns
        for _ in range(9):
            for column, sample in zip((_TIME, _STALL), asyncio.run(_timed(_case(*shape))), strict=True):
                table.add(name, column, sample)
    took = {name: table.median(name, _TIME) for name in cases}
    report.tables.append(table)
    report.targets += [
        below("Typical turn, ms", took["Typical turn"], 5),
        below("1 MB of context, ms", max(took["1 MB document"], took["1 MB agent history"]), 100),
        at_most("Time for 4 times the context", took["4 MB document"] / took["1 MB document"], 6),
        at_most("Time for 4 times the output", took["40 times the output"] / took["10 times the output"], 6),
        below("Longest pause, ms", max(table.median(name, _STALL) for name in cases), 25),
    ]


@click.command()
@json_option
def main(as_json: bool) -> None:
    """Measure what review costs. Exits with 1 if a target is missed."""
    run(measure_review, as_json)


if __name__ == "__main__":
    main()
