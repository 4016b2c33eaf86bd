"""Makes the manual's screenshots from records of real runs. docs/images/README.md says how those were made."""

import asyncio
import json
import lzma
import sqlite3
import sys
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, closing, contextmanager
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from aiohttp import ClientResponse, ClientSession, ClientTimeout, web
from aiohttp.test_utils import TestServer
from playwright.async_api import Browser, async_playwright

sys.path.insert(0, str(Path(__file__).parents[1]))  # benchmarks/ is not installed

from benchmarks.processes import thinktap_serving
from proxy.records import Json, Token, Turn
from proxy.store.database import FILE_NAME
from proxy.store.read.filters import TurnFilter
from proxy.store.read.turns import each_turn, find_turn
from thinktap.commands.filter_options import open_store
from viewer.reports.pdf import find_browser

IMAGES = Path(__file__).parents[1] / "docs/images"
WIDTH = 1200
SETTLING_MS = 1000
PLAYBACK_TOKENS_A_SECOND = 10
# Ids in the record: a guessed answer, an agent's turn, and a conversation with a clock in its prompt.
GUESS = "be6055aee76608e6"
AGENT = "2c4b0214f4d1244d"
CLOCK = "52e2f9312e6e9dee"
# The address, what shows that the page is drawn, and the height.
PICTURES = {
    "overview": ("/", ".sentence", 790),
    "turn": (f"/thoughts/?agent=curl&flagged=true&turn={GUESS}", "#turn .token", 580),
    "list": ("/thoughts/", "#list .item", 700),
    "session": (f"/thoughts/?kind=agent&turn={AGENT}", "#turn h2", 700),
    "usage": (f"/usage/?conversation={CLOCK}", ".summary", 640),
    "scope": (f"/lab/?turn={GUESS}&at=107", "#charts .scatterlayer .trace", 800),
    "replay": ("/compare/?job={job}", ".verdict", 750),
    "monitor": ("/monitor/", "#connection:text('Live')", 460),
}


@contextmanager
def copy_of(source: Path | None = None) -> Iterator[Path]:
    """A data folder to throw away, since opening a turn marks it as read. With no source, it holds our own record."""
    with TemporaryDirectory() as name:
        database = Path(name, "thinktap", FILE_NAME)
        database.parent.mkdir()
        if source:
            with closing(sqlite3.connect(f"{(source / FILE_NAME).as_uri()}?mode=ro", uri=True)) as db:
                db.execute("VACUUM INTO ?", [str(database)])
        else:
            database.write_bytes(lzma.decompress((IMAGES / "record.db.xz").read_bytes()))
        yield database.parent


def event(token: Token) -> bytes:
    choice: Json = {"index": 0, "delta": {"reasoning_content": token.text}}
    if token.logprob is not None:
        others = [{"token": each.text, "logprob": each.logprob} for each in token.alternatives]
        choice["logprobs"] = {"content": [{"token": token.text, "logprob": token.logprob, "top_logprobs": others}]}
    return f"data: {json.dumps({'choices': [choice]})}\n\n".encode()


@asynccontextmanager
async def playback(turn: Turn, played: asyncio.Event) -> AsyncIterator[str]:
    """The monitor shows only live requests, so this server sends a turn's recorded thinking again."""

    async def models(_: web.Request) -> web.Response:
        return web.json_response({"object": "list", "data": [{"id": turn.model}]})

    async def chat(request: web.Request) -> web.StreamResponse:
        response, round_ = web.StreamResponse(headers={"Content-Type": "text/event-stream"}), turn.rounds[0]
        await response.prepare(request)
        for token in round_.tokens:
            if token.part == "thinking" and not token.forced:
                await asyncio.sleep(1 / PLAYBACK_TOKENS_A_SECOND)
                await response.write(event(token))
        played.set()
        return await asyncio.Future()

    app = web.Application()
    app.add_routes([web.get("/v1/models", models), web.post("/v1/chat/completions", chat)])
    async with TestServer(app) as server:
        yield f"http://127.0.0.1:{server.port}"


async def ask_again(client: ClientSession, proxy_url: str, turn: Turn) -> ClientResponse:
    body = {"model": turn.model, "stream": True, "messages": [{"role": "user", "content": turn.user_text}]}
    return await client.post(f"{proxy_url}/agent/{turn.agent}/v1/chat/completions", json=body)


async def photograph(browser: Browser, name: str, source: Path | None = None, job: str = "") -> None:
    address, drawn, height = PICTURES[name]
    with copy_of() as data_dir, open_store(data_dir) as db:
        guess, played = find_turn(db, GUESS), asyncio.Event()
    async with AsyncExitStack() as stack:
        data_dir = stack.enter_context(copy_of(source))
        with open_store(data_dir) as db:
            latest = max(turn.started_at for turn in each_turn(db, TurnFilter(), tokens=False, context=False))
        upstream = await stack.enter_async_context(playback(guess, played))
        # In a thread, because thinktap calls the playback server on this loop while it starts.
        tap = await asyncio.to_thread(stack.enter_context, thinktap_serving(upstream, data_dir.parent))
        page = await browser.new_page(viewport={"width": WIDTH, "height": height}, timezone_id="UTC", locale="en-GB")
        stack.push_async_callback(page.close)
        if name != "monitor":
            # The first page shows only the last week, so the browser is taken back to the day of the record.
            await page.clock.set_system_time(latest + timedelta(minutes=1))
        await page.goto(tap.viewer_url + address.format(job=job))
        await page.locator(drawn).first.wait_for(state="attached")
        if name == "monitor":
            client = await stack.enter_async_context(ClientSession(timeout=ClientTimeout()))
            await stack.enter_async_context(await ask_again(client, tap.url, guess))
            await played.wait()
        await page.wait_for_timeout(SETTLING_MS)
        await page.screenshot(path=IMAGES / f"{name}.png")
    print(f"docs/images/{name}.png")


async def make(names: Iterable[str], replay: tuple[Path, str] | None) -> None:
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=find_browser(), args=["--disable-gpu"])
        for name in names:
            if name != "replay":
                await photograph(browser, name)
            elif replay:
                await photograph(browser, name, *replay)
            else:
                print("docs/images/replay.png is left as it is: it needs --replay.")


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(PICTURES)))
@click.option(
    "--replay",
    type=(click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path), str),
    metavar="DATA_DIR JOB",
    help="The finished replay to show in replay.png.",
)
def main(names: tuple[str, ...], replay: tuple[Path, str] | None) -> None:
    """Make the named pictures in docs/images, or all of them. It needs Chromium, and no model."""
    asyncio.run(make(names or PICTURES, replay))


if __name__ == "__main__":
    main()
