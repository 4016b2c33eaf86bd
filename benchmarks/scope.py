"""`python -m benchmarks.scope`: how smoothly the scope replays a long run, in a real Chromium."""

import math
import random
import shutil
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path
from statistics import median, quantiles

import click
from playwright.sync_api import CDPSession, Page, sync_playwright

from benchmarks.processes import free_ports, thinktap_serving
from benchmarks.report import BrokenRunError, Report, Table, below, run
from proxy.records import Alternative, Round, Token, Turn, new_id
from proxy.store.database import transaction
from proxy.store.write.turns import save_turn
from thinktap.commands.filter_options import open_store
from thinktap.commands.options import json_option

TOKENS, FRAMES, REPEATS = 5000, 120, 3
# Even a headless window loads its address bar's pop-ups, which would compete with the page.
_SWITCHES = ["--disable-gpu", "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup"]
_SLOW_FRAME = "95th percentile frame, ms"
_FRAME_TIMES = """async (count) => {
    const times = [];
    while (times.length <= count) times.push(await new Promise(requestAnimationFrame));
    return times.slice(1).map((time, index) => time - times[index]);
}"""


def _long_turn(seed: int) -> Turn:
    chance, tokens, offset = random.Random(seed), [], 0

    def word() -> str:
        return " " + "".join(chance.choices("aeinorst", k=chance.randint(1, 4)))

    for index in range(TOKENS):
        prob, text = 0.999 - 0.9 * chance.random() ** 4, ".\n" if index % 80 == 79 else word()
        others = [Alternative(word(), math.log((1 - prob) / 2**rank)) for rank in range(1, 6)]
        tokens.append(Token(text, "answer", offset, math.log(prob), alternatives=others))
        offset += len(text)
    answer = "".join(token.text for token in tokens)
    return Turn(
        datetime.now(UTC), "A long run", [Round("", answer, probs="raw", tokens=tokens)], new_id(), answer=answer
    )


def _busy_seconds(tools: CDPSession) -> float:
    metrics = tools.send("Performance.getMetrics")["metrics"]
    return float(next(each["value"] for each in metrics if each["name"] == "TaskDuration"))


def _replay(page: Page, tools: CDPSession, url: str, table: Table, row: str) -> None:
    start = time.perf_counter()
    page.goto(f"{url}&at={TOKENS // 2}")
    page.wait_for_selector("#charts .cursor:not([hidden])")
    table.add(row, "Open, with charts, s", time.perf_counter() - start)
    page.select_option("#speed", "60")
    page.click("#play")
    before = _busy_seconds(tools)
    frames = page.evaluate(_FRAME_TIMES, FRAMES)
    table.add(row, "Main thread's CPU a frame, ms", (_busy_seconds(tools) - before) / FRAMES * 1e3)
    if int(page.input_value("#position")) < TOKENS // 2 + FRAMES * 0.9:
        raise BrokenRunError("the replay did not keep moving")
    table.add(row, "Median frame, ms", median(frames))
    table.add(row, _SLOW_FRAME, quantiles(frames, n=20)[-1])


def measure_scope(report: Report) -> None:
    if not (program := next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)):
        raise BrokenRunError("this benchmark needs Chromium on PATH")
    table, a, b = Table(f"Replaying {TOKENS:,} tokens at 60 a second"), _long_turn(1), _long_turn(2)
    with (
        tempfile.TemporaryDirectory() as name,
        thinktap_serving(f"http://127.0.0.1:{free_ports(1)[0]}", Path(name)) as tap,
        sync_playwright() as playwright,
    ):
        with open_store(tap.database.parent) as db, transaction(db):
            save_turn(db, a)
            save_turn(db, b)
        browser = playwright.chromium.launch(executable_path=program, args=_SWITCHES)
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        tools = page.context.new_cdp_session(page)
        tools.send("Performance.enable", {"timeDomain": "threadTicks"})
        for row, query in {"One run": f"turn={a.id}", "Two runs in a diff": f"turn={a.id}&b={b.id}"}.items():
            for _ in range(REPEATS):
                _replay(page, tools, f"{tap.viewer_url}/lab/?{query}", table, row)
    report.tables.append(table)
    report.targets += [below(f"{row}: {_SLOW_FRAME}", table.median(row, _SLOW_FRAME), 34) for row in table.rows]
    report.notes.append(f"The runs are generated. Each replay is {FRAMES} frames in headless Chromium without a GPU.")


@click.command()
@json_option
def main(as_json: bool) -> None:
    """Measure the scope's frame times on a long run. Exits with 1 if a target is missed."""
    run(measure_scope, as_json)


if __name__ == "__main__":
    main()
