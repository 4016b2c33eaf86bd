"""An answer that is overtaken by a later one is never drawn."""

import asyncio
import re
from contextlib import asynccontextmanager

import pytest
from playwright.async_api import expect

from tests.support.messages import assistant, result, user
from tests.support.script import PATIENCE, Call, Reply
from tests.support.turns import make_turn, store
from thinktap.commands.filter_options import open_store

pytestmark = pytest.mark.browser


@asynccontextmanager
async def overtaken(page, pattern, cause):
    """`cause` makes a request that matches. The server answers it at once, and the page hears only after the block."""
    caught = asyncio.Queue()

    async def keep(route):
        caught.put_nowait((route, await route.fetch()))

    await page.route(re.compile(pattern), keep, times=1)
    await cause()
    route, response = await asyncio.wait_for(caught.get(), PATIENCE)
    yield
    async with page.expect_request_finished(lambda request: request is route.request):
        await route.fulfill(response=response)
    # Time for the page to draw it, and to ask for whatever else that takes.
    for _ in range(3):
        await page.evaluate("fetch('/api/turns').then(() => new Promise(requestAnimationFrame))")


async def test_the_list_and_the_turn(page, tap):
    with open_store(tap.data_dir) as db:
        store(db, *(make_turn(word, id=word, days_ago=age / 1e4) for age, word in enumerate(["fig", "pear", "plum"])))
    await page.goto(f"{tap.viewer_url}/thoughts/")
    question, search = page.locator(".question"), page.locator("#search")
    await expect(question).to_have_text("fig")
    async with overtaken(page, "/thoughts/turn/pear$", page.locator("[data-key=pear]").click):
        await page.locator("[data-key=plum]").click()
        await expect(question).to_have_text("plum")
    assert await question.inner_text() == "plum"
    async with overtaken(page, "/thoughts/list.*q=pear", lambda: search.fill("pear")):
        await search.fill("fig")
        await expect(page.locator(".item .asked")).to_have_text(["fig"])
    assert await page.locator(".item .asked").all_inner_texts() == ["fig"]
    await page.go_back()
    await expect(search).to_have_value("pear")
    await page.go_back()
    await expect(page.locator(".item")).to_have_count(3)


async def test_the_round_whose_request_is_shown(page, tap, upstream):
    upstream.queue(Reply(calls=[call := Call("ls")]), Reply("Done."))
    await tap.ask("List them.", tools=["ls"])
    await tap.record([user("List them."), assistant("", call), result(call, "a.txt")], tools=["ls"])
    await page.goto(f"{tap.viewer_url}/thoughts/")
    async with overtaken(page, "round=0", page.get_by_text("What the model saw").click):
        await page.get_by_label("Round", exact=True).select_option("Round 2")
        await expect(page.locator(".request")).to_contain_text("3 messages")
    assert "3 messages" in await page.locator(".request").inner_text()


async def test_the_recording_switch(page, tap):
    await page.goto(f"{tap.viewer_url}/trends/")
    switch = page.get_by_role("switch", name="Recording")
    await expect(switch).to_be_checked()
    async with overtaken(page, "/api/settings", lambda: page.evaluate("dispatchEvent(new Event('focus'))")):
        await switch.click()
        await expect(switch).not_to_be_checked()
    assert not await switch.is_checked()


async def test_the_run_in_the_scope(page, tap):
    with open_store(tap.data_dir) as db:
        store(db, make_turn("About pears"), make_turn("About plums"))
    await page.goto(f"{tap.viewer_url}/lab/")
    async with overtaken(page, "/api/scope/[^/]+$", page.get_by_role("button", name="About pears").click):
        await page.get_by_role("button", name="About plums").click()
        await expect(page.locator("#about .prompt")).to_have_text("About plums")
    assert await page.locator("#about .prompt").inner_text() == "About plums"


async def test_an_answer_that_is_cut_short_is_reported(page, tap):
    await page.route("**/api/trends*", lambda route: route.fulfill(body='{"series": ['))
    await page.goto(f"{tap.viewer_url}/trends/")
    await expect(page.locator(".toast")).to_contain_text("thinktap is not answering")
