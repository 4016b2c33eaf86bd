import asyncio

import pytest
from playwright.async_api import expect

from tests.support.script import Call, Gate, Reply, eventually
from tests.support.shop import shop

__all__ = ["shop"]
pytestmark = pytest.mark.browser


async def test_the_whole_hold(page, tap, upstream, axe):
    tap.configure("receipts.mode = 'hold'")
    upstream.queue(*[Reply("Just <b>so</b>."), Reply("With care.", "Let me weigh it.")] * 3)
    await page.goto(f"{tap.viewer_url}/approvals/")
    await expect(page.get_by_text("No client is waiting")).to_be_visible()
    async with tap.asking("Is it safe?") as live:
        await expect(page.get_by_label("First reply")).to_contain_text("Just <b>so</b>.")
        await expect(page.get_by_label("Replacement")).to_contain_text("Let me weigh it.")
        await expect(page.get_by_role("link", name="Approvals 1")).to_be_visible()
        assert await axe() == []
        assert b"Just" not in live.body
        await page.get_by_role("button", name="Approve replacement").click()
        await live.sees(b"[DONE]")
        assert b"care" in live.body and b"Just" not in live.body
    await expect(page.get_by_text("You approved it.")).to_be_visible()
    await page.mouse.move(0, 0)
    await expect(page.get_by_text("No client is waiting")).to_be_visible()
    async with tap.asking("And now?") as live:
        await page.get_by_role("button", name="Reject both").click()
        await live.sees(b"a person rejected it")
    tap.configure("receipts = { mode = 'hold', wait_s = 0.1 }")
    late = await tap.ask("Anyone there?")
    await page.locator(".tainted").get_by_role("button", name="Approve").click()
    await expect(page.locator(".tainted").get_by_role("button", pressed=True)).to_have_text("Approve")
    assert (await tap.turn(late))["receipt"] == "approved"
    assert [turn["receipt"] for turn in await tap.turns()] == ["approved", "rejected", "rejected"]


def buying(*items):
    return Reply(calls=[Call("shop__buy", f'{{"item": "{item}"}}', item) for item in items])


async def aim(page, button):
    """Rests the pointer on a button once it can be clicked, and gives the spot."""
    await expect(button).to_be_enabled()
    box = await button.bounding_box()
    spot = box["x"] + 20, box["y"] + 10
    await page.mouse.move(*spot)
    return spot


async def test_a_click_decides_only_the_card_that_was_seen(page, tap, upstream, shop):
    upstream.queue(buying("lamp"), buying("boat"), buying("yacht"), Reply("Bought."))
    await page.goto(f"{tap.viewer_url}/approvals/")
    lamp, boat, yacht = (page.locator("article", has_text=item) for item in ("lamp", "boat", "yacht"))
    async with tap.asking("One"):
        await expect(lamp).to_be_visible()
        async with tap.asking("Two") as second:
            await expect(boat).to_be_visible()
            async with tap.asking("Three"):
                await expect(page).to_have_title("(3 waiting) Approvals · thinktap")
                spot = await aim(page, lamp.get_by_role("button", name="Approve call"))
                await page.mouse.dblclick(*spot, delay=150)
                await expect(lamp).to_contain_text("You approved it.")
                await page.mouse.click(*spot)
                # This one ends by itself while the pointer is on it.
                spot = await aim(page, boat.get_by_role("button", name="Approve call"))
                second.task.cancel()
                await expect(boat).to_contain_text("no longer waiting")
                await page.mouse.click(*spot)
                # The last one then moves up, and is clicked in the very moment that it does.
                await page.evaluate("""new MutationObserver(() => {
                    if (document.querySelector("article:only-child")) document.querySelector("article button").click();
                }).observe(document.querySelector("#waiting"), {childList: true})""")
                await page.mouse.move(0, 0)
                await expect(page.locator("article")).to_have_count(1)
                await expect(yacht.get_by_role("button", name="Approve call")).to_be_enabled()
                assert (shop, len((await tap.get("/api/approvals")).json()["approvals"])) == (["lamp"], 1)


async def test_a_ruling_is_on_one_turn_and_can_be_changed(page, tap, upstream):
    async def receipts_become(*wanted):
        async def are_so():
            return tuple(turn["receipt"] for turn in await tap.turns()) == wanted

        await eventually(are_so)

    tap.configure("receipts.mode = 'flag'")
    upstream.queue(Reply("One."), Reply("Two."))
    await tap.record("First?")
    await tap.record("Second?")
    await page.goto(f"{tap.viewer_url}/approvals/")
    top = page.locator(".tainted", has_text="Second?")
    spot = await aim(page, top.get_by_role("button", name="Approve"))
    await page.mouse.dblclick(*spot, delay=150)
    await receipts_become("approved", "tainted")
    await top.get_by_role("button", name="Reject").click()
    await receipts_become("rejected", "tainted")
    await top.get_by_role("link").click()
    await page.locator(".receipt").get_by_role("button", name="Approve").dblclick(delay=150)
    await expect(page.locator(".receipt")).to_contain_text("was approved")
    await receipts_become("approved", "tainted")


async def test_it_says_when_thinktap_is_away(page, tap, upstream, shop, axe):
    tap.shutdown_s = 60  # so that it is still stopping when the page next asks
    await tap.restart()
    upstream.queue(buying("lamp"), Reply([gate := Gate(), "Later."]))
    await page.add_init_script("Object.defineProperty(document, 'hidden', {value: true})")
    await page.goto(f"{tap.viewer_url}/approvals/")
    alert, approve = page.get_by_role("alert"), page.get_by_role("button", name="Approve call")
    async with tap.asking("Buy it"):
        await expect(page).to_have_title("(1 waiting) Approvals · thinktap")
        await page.route("**/api/approvals", lambda route: route.abort())
        await expect(alert).to_contain_text("not answering")
        assert await approve.evaluate("(button) => button.matches(':disabled')")
        assert await axe() == []
        await page.unroute("**/api/approvals")
        await expect(approve).to_be_enabled()
        stopping = asyncio.create_task(tap.stop())
        await expect(alert).to_contain_text("is stopping")
        await expect(approve).to_be_disabled()
        gate.open()
        await stopping
    await expect(alert).to_contain_text("not answering")
    await expect(page).to_have_title("Approvals · thinktap")
    assert shop == []


async def test_the_page_is_in_the_top_bar_once_the_settings_call_for_it(page, tap):
    server = "[mcp.servers.shop]\ncommand = 'shop'\nagents = ['luna']\n"
    for config in ("", f"{server}approve = false"):
        tap.configure(config)
        assert not (await tap.get("/api/approvals")).json()["in_use"]
    for config in (server, "agents.luna.receipts.mode = 'hold'"):
        tap.configure(config)
        await page.goto(tap.viewer_url)
        await expect(page.get_by_role("link", name="Approvals")).to_be_visible()
