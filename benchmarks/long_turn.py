"""`python -m benchmarks.long_turn`: how long a turn of 30,000 tokens, or of 300 steps, takes to open in Chromium."""

import random
import tempfile
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import click
from playwright.sync_api import Page, sync_playwright

from benchmarks.processes import free_ports, listening, python_module
from benchmarks.report import BrokenRunError, Report, Table, below, run, say
from benchmarks.review import measured_round, prose
from proxy.analysis.agent.digests import note_result
from proxy.analysis.case import Case
from proxy.analysis.review import review
from proxy.config.schema import Config
from proxy.records import Alternative, Round, ToolCall, Turn, Usage, new_id, to_json
from proxy.store.database import transaction
from proxy.store.write.turns import save_turn
from thinktap.commands.filter_options import open_store
from thinktap.commands.options import json_option
from viewer.reports.pdf import find_browser

_TOKENS, _RUNNERS_UP, _STEPS = 30_000, 4, 300
_AGENT_TURN, _AGENT_THREAD = f"{_STEPS} steps", f"{_STEPS} steps, as a conversation"
_TIME = "Click to painted frame, ms"
_THINKING_TOKENS = {"Long thinking": 29_000, "Long answer": 1000}
_SWITCHES = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
# A task that is queued in an animation frame runs once that frame has been painted.
_CLICK = """(row, awaited) => new Promise((resolve) => {
  const start = performance.now();
  const look = () => document.querySelector(awaited) || performance.now() - start > 10_000
    ? setTimeout(() => resolve(performance.now() - start))
    : requestAnimationFrame(look);
  row.click();
  requestAnimationFrame(look);
})"""
_COUNT = """() => {
  const tokens = document.querySelectorAll(".token");
  tokens[0]?.dispatchEvent(new PointerEvent("pointerup", { bubbles: true }));
  return [tokens.length, document.querySelectorAll("#runners-up > div").length];
}"""


def _text(tokens: int, seed: int) -> str:
    text = prose(tokens * 8, seed)
    return "".join(token.text for token in measured_round(text, "").tokens[:tokens])


def _fail(step: str) -> None:
    raise BrokenRunError(f"the step {step} raised an error")


def _long_turn(name: str, thinking: int) -> Turn:
    rng, round_ = random.Random(0), measured_round(_text(thinking, 1), _text(_TOKENS - thinking, 2))
    words = [token.text for token in round_.tokens]
    round_.tokens = [
        replace(token, alternatives=[Alternative(rng.choice(words), -rng.uniform(2, 9)) for _ in range(_RUNNERS_UP)])
        for token in round_.tokens
    ]
    turn = Turn(datetime.now(UTC) - timedelta(minutes=1), name, [round_], answer=round_.answer, confidence=0.7)
    review(Case(turn, Config(), [], []), _fail)
    return turn


def _agent_turn() -> Turn:
    """It reads a file, edits it and runs the tests, over and over. Every fifth step fails."""
    rounds = []
    for number in range(_STEPS):
        path, fails = f"/home/me/shop/src/part_{number // 3 % 40}.py", number % 5 == 0
        old, new = ("".join(f"total_{line} = {line % 7 and value}\n" for line in range(30)) for value in (0, number))
        name, arguments, results = [
            ("read", {"filePath": path}, (old, "Error: File not found")),
            ("edit", {"filePath": path, "oldString": old, "newString": new}, ("Done.", "Error: oldString not found")),
            ("bash", {"command": f"pytest tests/test_{number % 20}.py"}, ("9 passed in 0.10s", "1 failed in 0.10s")),
        ][number % 3]
        round_ = measured_round(_text(90, number), _text(10, number))
        round_.tool_calls = [ToolCall(name, to_json(arguments).decode(), f"call_{number}")]
        round_.usage = Usage(8000 + number % 130 * 400, 100)
        note_result(round_.tool_calls[0], results[fails])
        rounds.append(round_)
    started_at = datetime.now(UTC) - timedelta(minutes=2)
    return Turn(started_at, _AGENT_TURN, rounds, conversation="shop", kind="agent", context_size=65_536)


def _timed_steps(page: Page, url: str) -> dict[str, float]:
    page.goto(f"{url}/thoughts/")
    page.locator(".question", has_text="Short").wait_for()
    clicks = {
        _AGENT_TURN: (page.locator(".item", has_text=_AGENT_TURN), ".step"),
        _AGENT_THREAD: (page.locator("#turn .drop a", has_text="Read as a chat"), ".exchange .step"),
    }
    times = {}
    for name, (link, awaited) in clicks.items():
        times[name] = float(link.evaluate(_CLICK, awaited))
        if (drawn := page.locator(awaited).count()) != _STEPS:
            raise BrokenRunError(f"the page holds {drawn} steps")
        say(f"{name}: {times[name]:.0f} ms")
    return times


def _timed(page: Page, url: str, name: str) -> float:
    page.goto(f"{url}/thoughts/")
    page.locator(".question", has_text="Short").wait_for()
    took = float(page.locator(".item", has_text=name).evaluate(_CLICK, ".token"))
    drawn, shown = page.evaluate(_COUNT)
    if (drawn, shown) != (_TOKENS, 1 + _RUNNERS_UP):
        raise BrokenRunError(f"the page holds {drawn} tokens, and shows {shown} candidates for the first")
    say(f"{name}: {took:.0f} ms")
    return took


def measure_long_turn(report: Report) -> None:
    table = Table(f"A turn of {_TOKENS:,} tokens")
    with tempfile.TemporaryDirectory() as temporary:
        folder, (port,) = Path(temporary), free_ports(1)
        (folder / "thinktap.toml").touch()
        with open_store(folder) as db, transaction(db):
            for turn in (
                *(_long_turn(name, thinking) for name, thinking in _THINKING_TOKENS.items()),
                _agent_turn(),
                Turn(datetime.now(UTC), "Short", [Round("", "Yes.")]),
            ):
                save_turn(db, replace(turn, id=new_id()))
        places = ("--viewer-port", port, "--data-dir", folder, "--config", folder / "thinktap.toml")
        with (
            listening(python_module("thinktap", "view", *places), port, folder / "thinktap.log") as viewer,
            sync_playwright() as playwright,
        ):
            browser = playwright.chromium.launch(executable_path=find_browser(), args=_SWITCHES)
            page = browser.new_page(viewport={"width": 1440, "height": 900})
            for name in [*_THINKING_TOKENS] * 5:
                table.add(name, _TIME, _timed(page, viewer.url, name))
            for _ in range(5):
                for name, took in _timed_steps(page, viewer.url).items():
                    table.add(name, _TIME, took)
    report.tables.append(table)
    names = [*_THINKING_TOKENS, _AGENT_TURN, _AGENT_THREAD]
    report.targets += [below(f"{name}, ms", table.median(name, _TIME), 1000) for name in names]
    report.notes.append(f"The turns are generated, without line breaks. Each token has {_RUNNERS_UP} runners-up.")
    report.notes.append("The agent's tokens have none. A third of its steps are edits of 30 lines.")


@click.command()
@json_option
def main(as_json: bool) -> None:
    """Measure how long a very long turn takes to open. Exits with 1 if a target is missed."""
    run(measure_long_turn, as_json)


if __name__ == "__main__":
    main()
