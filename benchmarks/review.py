"""`python -m benchmarks.review`: what review and agreement cost, and whether they hold up other work."""

import asyncio
import gc
import json
import random
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

import click

from benchmarks.inputs.agent_history import TOOLS, AgentHistory, coding_step
from benchmarks.inputs.reply_shapes import SHAPES, Shape, prose, tokens
from benchmarks.report import BrokenRunError, Report, Table, at_most, below, run, say
from proxy.analysis.agent.digests import note_result
from proxy.analysis.agreement.compare import compare
from proxy.analysis.case import Case
from proxy.analysis.review import review
from proxy.config.schema import Config
from proxy.records import Json, Part, Round, Token, ToolCall, Turn
from proxy.wire.dialects.base import Message
from proxy.wire.dialects.registry import CHAT
from thinktap.commands.options import json_option

__all__ = ["measured_round", "prose"]

_TIME, _STALL = "Review, ms of CPU", "Longest pause of the event loop, ms"
_LARGE, _AGREEMENT = "At 10 times the size", "Agreement, on up to 100 KB"


def measured_round(thinking: str, answer: str) -> Round:
    """About one token in twenty is unlikely."""
    rng, round_ = random.Random(0), Round(thinking, answer, finish_reason="stop", probs="raw")
    parts: list[tuple[Part, str]] = [("thinking", thinking), ("answer", answer)]
    for part, text in parts:
        offset = 0
        for piece in tokens(text):
            round_.tokens.append(Token(piece, part, offset, -rng.expovariate(2.5)))
            offset += len(piece)
    return round_


def _case(shape: Shape, history: list[Json], confidence: float = 0.4) -> Case:
    request = CHAT.read_request({"messages": [*history, {"role": "user", "content": shape.question}], "tools": TOOLS})
    round_ = measured_round(shape.thinking, shape.answer)
    round_.tool_calls = [ToolCall("read_file", arguments) for arguments in shape.calls]
    turn = Turn(datetime.now(UTC), request.user_text, [round_], answer=round_.answer, confidence=confidence)
    return Case(turn, Config(), request.messages, request.tools)


def _fail(step: str) -> None:
    raise BrokenRunError(f"the step {step} raised an error")


def _review_a_copy(case: Case) -> None:
    review(replace(case, turn=replace(case.turn)), _fail)


def _cpu_ms(work: Callable[[], object]) -> float:
    start = time.thread_time()
    work()
    return (time.thread_time() - start) * 1e3


async def _beside_a_loop(work: Callable[[], object]) -> tuple[float, float]:
    """In a thread, as the proxy runs it, while the loop tries to tick every millisecond.

    A pause is counted in the process's CPU time, which other programs on the machine do not add to.
    """
    gc.collect()
    running, pause = asyncio.ensure_future(asyncio.to_thread(_cpu_ms, work)), 0.0
    while not running.done():
        before = time.process_time()
        await asyncio.sleep(0.001)
        pause = max(pause, time.process_time() - before)
    return await running, pause * 1e3


def _measure_context(report: Report) -> None:
    def document(size: int) -> list[Json]:
        return [{"role": "user", "content": prose(size, 3)}]

    histories = {
        "Typical turn": document(3000),
        "1 MB document": document(10**6),
        "1 MB agent history": AgentHistory(0, 10**6).step(),
        "4 MB document": document(4 * 10**6),
    }
    table = Table("Review, by context")
    for name, history in histories.items():
        work = partial(_review_a_copy, _case(Shape(prose(1000, 2), thinking=prose(2000, 1)), history, confidence=0.7))
        work()  # compiles the patterns
        for _ in range(9):
            for column, sample in zip((_TIME, _STALL), asyncio.run(_beside_a_loop(work)), strict=True):
                table.add(name, column, sample)
    took = {name: table.median(name, _TIME) for name in histories}
    report.tables.append(table)
    report.targets += [
        below("Typical turn, ms", took["Typical turn"], 5),
        below("1 MB of context, ms", max(took["1 MB document"], took["1 MB agent history"]), 100),
        at_most("Time for 4 times the context", took["4 MB document"] / took["1 MB document"], 6),
        below("Longest pause, ms", max(table.median(name, _STALL) for name in histories), 25),
    ]


def _measure_shapes(report: Report) -> None:
    table = Table("Review, by the shape of the reply")
    for name, make in SHAPES.items():
        say(name)
        work = partial(_review_a_copy, _case(make(1), []))
        table.add(name, _TIME, min(_cpu_ms(work) for _ in range(3)))
        large = make(10)
        took, pause = asyncio.run(_beside_a_loop(partial(_review_a_copy, _case(large, []))))
        text = (large.answer + large.thinking)[:100_000]  # the longest that it reads
        agreeing, other_pause = asyncio.run(_beside_a_loop(partial(compare, large.question, text, text[9:] + "x")))
        for column, sample in ((_LARGE, took), (_AGREEMENT, agreeing), (_STALL, max(pause, other_pause))):
            table.add(name, column, sample)
    growth = max(table.median(name, _LARGE) / table.median(name, _TIME) for name in SHAPES)
    report.tables.append(table)
    report.targets += [
        at_most("Time for 10 times the reply, in the worst shape", growth, 20),
        at_most("Longest pause in any shape, ms", max(table.median(name, _STALL) for name in SHAPES), 50),
    ]


def _measure_rounds(report: Report) -> None:
    """An agent reads a file in each round, and says what was in the last one."""
    table, looked_up = Table("Review of one round of a tool loop, ms of CPU"), "Details from the last result"
    invented = "And one with no source, so all results are searched"
    for name, extra in ((looked_up, ""), (invented, " It costs $499.")):
        case = _case(Shape(), [])
        turn, messages = replace(case.turn, rounds=[], status="awaiting_tools"), list(case.messages)
        for number in range(305):
            said = f"So src/part{number - 1}.py has {1000 + number} lines.{extra}" if number else ""
            round_ = measured_round(prose(600, number), said)
            round_.tool_calls = [ToolCall("read_file", json.dumps({"path": f"src/part{number}.py"}))]
            turn.rounds = [*turn.rounds, round_]
            now = Case(turn, case.config, messages, case.tools, since=number)
            if (about := round(number + 1, -1)) in (30, 300):
                table.add(name, f"Round {about}", min(_cpu_ms(partial(_review_a_copy, now)) for _ in range(3)))
            review(now, _fail)
            result = f"src/part{number}.py, {1001 + number} lines\n{'pass # nothing of note' * 60}"
            messages = [*messages, Message("assistant", said), Message("tool", result)]
    report.tables.append(table)
    growth = table.median(looked_up, "Round 300") / table.median(looked_up, "Round 30")
    report.targets.append(at_most("Round 300 against round 30", growth, 1.5))


def _measure_work(report: Report) -> None:
    """Each round is reviewed once, as in the proxy, so that no cache knows its call beforehand."""
    table, row = Table("Review of one round of a coding agent, ms of CPU"), "Reads, edits and test runs"
    case = _case(Shape(), [])
    turn, messages = replace(case.turn, rounds=[], status="awaiting_tools", kind="agent"), list(case.messages)
    for number in range(310):
        round_ = measured_round(prose(600, number), "" if number % 5 else "The tests pass. Now for the next part.")
        call, result = coding_step(number)
        round_.tool_calls, turn.rounds = [call], [*turn.rounds, round_]
        took = _cpu_ms(partial(review, Case(turn, case.config, messages, case.tools, since=number), _fail))
        if about := next((each for each in (30, 300) if each - 10 <= number < each + 10), None):
            table.add(row, f"Round {about}", took)
        note_result(call, result)
        messages = [*messages, Message("assistant", round_.answer, [call]), Message("tool", result, call_id=call.id)]
    report.tables.append(table)
    growth = table.median(row, "Round 300") / table.median(row, "Round 30")
    report.targets.append(at_most("Round 300 against round 30, with edits and test runs", growth, 2))


def measure_review(report: Report) -> None:
    # The collector is set as `serve` sets it.
    gc.freeze()
    gc.set_threshold(20_000)
    for measure in (_measure_context, _measure_rounds, _measure_work, _measure_shapes):
        measure(report)


@click.command()
@json_option
def main(as_json: bool) -> None:
    """Measure what review costs. Exits with 1 if a target is missed."""
    run(measure_review, as_json)


if __name__ == "__main__":
    main()
