import re
from urllib.parse import urlsplit

import pytest
from aiohttp.test_utils import TestServer
from playwright.async_api import expect

from proxy.config.loader import ConfigFile
from proxy.store import database
from proxy.store.pool import Readers
from tests.support.script import Call, Gate, Raw, Reply, content, data, delta, entry, finish
from viewer.app import application
from viewer.context import Site

pytestmark = pytest.mark.browser
HOSTILE = "<img src=/missing onerror=alert(1)><script>alert(1)</script>"


async def test_a_page_opened_mid_turn_catches_up_and_follows_several_turns(tap, upstream, page, axe):
    slow, silent = Gate(), Gate()
    upstream.queue(Reply([slow, "It", " is", " Sydney"], "Maybe Perth", probs={"Perth": 0.1}, cut_off=True))
    upstream.queue(Reply([silent, "Hi."]))
    async with tap.asking("Capital?", headers={"X-Thinktap-Meta": '{"mood": "calm"}'}) as reply:
        await reply.sees(b"Perth")
        await page.goto(tap.viewer_url + "/monitor/")
        card = page.locator("article", has_text="Capital?")
        await expect(card.locator(".stage")).to_have_text("Thinking")
        await expect(card.locator(".thinking .p0")).to_have_text("Perth")
        await expect(card).to_contain_text("mood: calm")
        await expect(card).to_contain_text("Context use not reported yet")
        async with tap.asking("Second"):
            await expect(page.locator(".stage")).to_have_text(["Waiting for the first token", "Thinking"])
            slow.open()
            await expect(card).to_contain_class("finished")
            await expect(card.locator(".answer")).to_have_text("It is Sydney")
            await expect(card.locator(".flags")).to_contain_text("Cut off")
            await expect(card).to_contain_text(re.compile(r"Context .*% full"))
            turn = await tap.turn(reply.response)
            await expect(card.get_by_role("link")).to_have_attribute("href", f"/thoughts/?turn={turn['id']}")
            assert await axe() == []


async def test_markup_stays_text_and_a_background_request_is_one_line(tap, upstream, page):
    upstream.queue(Reply(HOSTILE, HOSTILE + "!", [Call(HOSTILE, HOSTILE)]), Reply("A title"))
    await page.goto(tap.viewer_url + "/monitor/")
    await tap.ask(HOSTILE, headers={"X-Thinktap-Label": HOSTILE})
    await tap.ask(HOSTILE, headers={"X-Thinktap-Kind": "background"})
    await expect(page.locator(".stage")).to_have_text("Waiting for tool results")
    for place in ("h2", ".thinking", ".stream.answer", ".call", ".background"):
        await expect(page.locator(place)).to_contain_text(HOSTILE)
    await expect(page.locator("main img, main script")).to_have_count(0)
    await expect(page.locator("main")).not_to_contain_text("A title")


async def test_of_a_very_long_text_the_end_is_shown(tap, upstream, page):
    gate, lines = Gate(), delta([entry("more\n")] * 6000, content="more\n" * 6000)
    upstream.queue(Raw(content("first\n"), lines, gate, content("last"), finish()))
    await page.goto(tap.viewer_url + "/monitor/")
    async with tap.asking():
        await expect(page.get_by_role("heading", name="Answer · only its end is shown")).to_be_visible()
        gate.open()
        await expect(page.get_by_text("last", exact=True)).to_be_in_viewport()
        await expect(page.locator(".answer")).not_to_contain_text("first")


async def test_it_reconnects_and_says_when_there_is_no_proxy(tap, page):
    await page.goto(tap.viewer_url + "/monitor/")
    await expect(page.locator("#connection")).to_have_text("Live")
    await tap.stop()
    await expect(page.locator("#connection")).to_contain_text("Not connected")
    readers = Readers(tap.data_dir / database.FILE_NAME, 1)
    viewer_alone = application(Site(ConfigFile(tap.config_path), readers))
    async with TestServer(viewer_alone, port=urlsplit(tap.viewer_url).port):
        await expect(page.locator("#empty")).to_contain_text("The proxy is not running here")
    readers.close()


async def test_the_prompts_progress_and_the_buttons(tap, upstream, page, axe):
    progress = data({"choices": [{"delta": {}}], "prompt_progress": {"total": 9000, "processed": 3000}})
    upstream.queue(Raw(progress, Gate()), Reply(reasoning=["Maybe", " Perth", Gate()]), Reply("Canberra."))
    await page.goto(tap.viewer_url + "/monitor/")
    await expect(page.locator("#connection")).to_have_text("Live")
    long, short = page.locator("article", has_text="Summarise"), page.locator("article", has_text="Capital?")
    async with tap.asking("Summarise this.") as first:
        await expect(long).to_contain_text("3,000 of 9,000 tokens")
        await expect(long.get_by_role("button")).to_have_text(["Stop"])
        async with tap.asking("Capital?") as second:
            await expect(short.get_by_role("button")).to_have_text(["Answer now", "Stop"])
            assert await axe() == []
            await short.get_by_role("button", name="Answer now").click()
            await second.sees(b"Canberra.")
            await expect(short.locator(".stage")).to_have_text(["Done"])
        assert not first.task.done()
        await long.get_by_role("button").click()
        await first.sees(b"[DONE]")
    await expect(long.locator(".stage")).to_have_text("Cancelled")
    await expect(page.locator("article button")).to_have_count(0)
