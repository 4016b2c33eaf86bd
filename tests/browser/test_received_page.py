"""The thoughts page says what the client got, and two tabs share a note."""

from datetime import UTC, datetime

import pytest
from playwright.async_api import expect

from proxy.records import ToolCall
from tests.support.script import Call, Reply
from tests.support.turns import make_turn, store
from thinktap.commands.filter_options import open_store

pytestmark = pytest.mark.browser


async def copied(page):
    await page.get_by_role("button", name="Copy as text").click()
    await expect(page.get_by_text("Copied.")).to_be_visible()
    return await page.evaluate("navigator.clipboard.readText()")


async def test_a_correction_that_was_sent_and_one_that_was_not(page, tap, upstream):
    for speaks in ("false", "true"):
        tap.configure(f"adaptive = {{ enabled = true, always = true, speak_corrections = {speaks} }}")
        upstream.queue(Reply("It is Sydney."), *[Reply("It is Canberra.")] * 2)
        turn = await tap.record(f"Which city, {speaks}?")
    await page.goto(f"{tap.viewer_url}/thoughts/?turn={turn['id']}")
    await expect(page.locator(".delivered")).to_contain_text("Canberra")
    assert "Canberra" in await copied(page)
    await page.locator("#turn .drop summary").click()
    await page.get_by_role("link", name="Read as a chat").click()
    await expect(page.locator(".exchange")).to_contain_text("Canberra")
    await page.locator(".item", has_text="Vote: would have corrected").click()
    await expect(page.locator("#turn")).to_contain_text("The client did not get this.")
    await expect(page.locator(".delivered")).to_have_count(0)


async def test_a_withheld_reply(page, tap, upstream, axe):
    tap.configure("receipts = { mode = 'hold', wait_s = 0.05 }")
    upstream.queue(Reply("Wiping.", calls=[Call("delete_all")]), Reply("Second.", "Let me see."))
    turn = await tap.record(stream=False, tools=["delete_all"])
    await page.goto(f"{tap.viewer_url}/thoughts/?turn={turn['id']}")
    await expect(page.locator(".shortfall")).to_contain_text("The client got an error (403)")
    await expect(page.locator(".call")).to_contain_text("the client never got this call")
    await expect(page.locator(".item")).to_contain_text("not delivered")
    text = await copied(page)
    assert "403" in text and "never got this call" in text
    assert await axe() == []
    await page.locator("#turn .drop summary").click()
    await page.get_by_role("link", name="Read as a chat").click()
    await expect(page.locator(".exchange")).to_contain_text("403")
    await expect(page.locator(".exchange")).not_to_contain_text("Wiping")


async def test_a_decision_on_a_call(page, tap):
    turn = make_turn()
    turn.rounds[0].tool_calls = [
        ToolCall("wipe", proxied=True, decision=decision, decided_at=datetime(2026, 3, 4, 12, tzinfo=UTC))
        for decision in ("approved", "rejected")
    ]
    with open_store(tap.data_dir) as db:
        store(db, turn)
    await page.goto(f"{tap.viewer_url}/thoughts/?turn={turn.id}")
    await expect(page.locator(".call")).to_contain_text(["approved by a person on 2026-03", "rejected by a person on"])


async def test_two_tabs_keep_both_notes(page, tap):
    with open_store(tap.data_dir) as db:
        store(db, turn := make_turn())
    other = await page.context.new_page()
    for tab in (page, other):
        await tab.goto(f"{tap.viewer_url}/thoughts/?turn={turn.id}")
        await expect(tab.locator("#note")).to_be_visible()
    steps = [(page, "One", "One"), (other, "Two", "One\n\nTwo"), (page, "One more", "One\n\nTwo\n\nmore")]
    # The last is too large for a request that outlives its page.
    steps += [(page, text, text) for text in ("字" * 15_000, "字" * 15_001)]
    for tab, typed, kept in steps:
        await tab.locator("#note").fill(typed)
        await tab.locator("#note").blur()
        await expect(tab.locator("#turn").get_by_text("Saved")).to_contain_text("Saved")
        await expect(tab.locator("#note")).to_have_value(kept)
        assert (await tap.turn(turn.id))["note"] == kept
