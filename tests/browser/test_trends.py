import pytest
from playwright.async_api import expect

from tests.support.turns import prompted_turns, store
from thinktap.commands.filter_options import open_store

pytestmark = pytest.mark.browser
RULES = "You are Luna, a careful assistant for a bicycle shop."


async def test_a_prompts_verdict_its_changes_and_a_baseline_on_a_phone(page, tap, axe):
    with open_store(tap.data_dir) as db:
        store(db, *prompted_turns(f"{RULES} Guess freely.", 30, 24, days_ago=9))
        store(db, *prompted_turns("Translate into French.", 60, 0, days_ago=6, agent="editor"))
        store(db, *prompted_turns(f"{RULES} <b>Never</b> guess.", 30, 9))
    await page.set_viewport_size({"width": 360, "height": 800})
    await page.goto(f"{tap.viewer_url}/trends/")
    await page.get_by_role("link", name="By system prompt").click()
    newest = page.locator(".against").first
    await expect(newest).to_contain_text("Flagged less 80% of 30 → 30% of 30")
    await expect(newest.locator(".tag")).to_be_in_viewport(ratio=1)
    await expect(page.locator(".chart .point")).to_have_count(3)
    await newest.get_by_text("What changed").click()
    await expect(newest.locator("ins")).to_have_text("<b>Never</b> guess.")
    assert await page.evaluate("document.documentElement.scrollWidth") == 360
    assert await axe() == []
    await page.get_by_label("Compare with").select_option(label="Translate into French.")
    await expect(newest).to_contain_text("never used with the same agent and model")
    await page.go_back()
    await expect(newest).to_contain_text("Flagged less")
