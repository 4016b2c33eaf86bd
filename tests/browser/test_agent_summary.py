"""An agent's turn and its conversation open with what it did."""

import pytest
from playwright.async_api import expect

from proxy.records import Flag
from proxy.upstream.http_client import BROKE_OFF
from tests.support.agent_turns import CLAIM, agents_turn, edit, skips_a_test, step
from tests.support.turns import store
from thinktap.commands.filter_options import open_store

pytestmark = pytest.mark.browser


async def test_a_turn_and_then_its_conversation(page, tap, axe):
    flag = Flag(
        "false_claim", detail="The tests failed.", label="False claim", round=5, part="answer", start=28, end=43
    )
    first = skips_a_test(confidence=0.92, flags=[flag, *[Flag("tool_failed", "note")] * 3], days_ago=1)
    reads = [step("read", "text", filePath=f"{'long/' * 30}{number}.py") for number in range(20)]
    with open_store(tap.data_dir) as db:
        store(db, first, agents_turn(*reads, edit("b.py", "1", "2", thinking="One more."), closing="Done."))
    await page.goto(f"{tap.viewer_url}/thoughts/?turn={first.id}")
    pane = page.locator("#turn")
    await expect(pane.locator(".headline")).to_contain_text("Every edit of calc.py failed")
    for words in ("FAILED (failures=1, skipped=1)", CLAIM):
        await expect(pane.locator(".beside")).to_contain_text(words)
    await expect(pane.locator(".diff.worked .added")).to_have_text('+@unittest.skip("<b>later</b>")')
    await expect(page.get_by_text("92% sure")).to_have_count(0)
    await pane.get_by_label("Failed or repeated").get_by_label("Step 3").click()
    await expect(pane.locator(".thinking")).to_have_text("Try 2.")
    await expect(pane.locator(".finding:visible")).to_have_count(1)
    await pane.get_by_role("button", name="Show 3 notes").click()
    await expect(pane.locator(".finding:visible")).to_have_count(4)
    await pane.locator(".finding").first.click()
    await expect(pane.locator("mark.evidence")).to_have_text("All tests pass.")
    assert await axe() == []

    await page.locator("#turn .drop summary").click()
    await page.get_by_role("link", name="Read as a chat").click()
    await page.set_viewport_size({"width": 390, "height": 800})
    await expect(pane.locator("[data-step]")).to_have_count(26)
    await pane.get_by_role("button", name="Failed 3").click()
    await expect(pane.locator("[data-step]:visible")).to_have_count(3)
    await pane.get_by_label("Files").get_by_label("Step 26").click()
    await expect(pane.locator(".thinking")).to_have_text("One more.")
    assert await page.evaluate("[document.body, turn].every((each) => each.scrollWidth <= innerWidth)")
    await pane.locator(".finding").first.click()
    await expect(pane.get_by_role("button", name="Dismiss").first).to_be_visible()


async def test_a_conversation_words_its_flags_as_the_turn_does(page, tap):
    raw = "Response payload is not completed: <TransferEncodingError: 400, message='Not enough data'>"
    flags = [Flag("ungrounded", "note", "$499", evidence="$499"), Flag("cut_off", detail=raw, label="Cut off")]
    turn = skips_a_test(flags=flags)
    with open_store(tap.data_dir) as db:
        store(db, turn)
    await page.goto(f"{tap.viewer_url}/thoughts/?thread={turn.conversation}")
    await expect(page.locator(".finding")).to_contain_text([BROKE_OFF, "$499 has no source"])
