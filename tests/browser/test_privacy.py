"""What the pages say about deleting, and about the recording switch."""

from playwright.async_api import expect

from tests.support.messages import user
from tests.support.privacy import chore


async def test_the_dialog_says_what_will_go(page, tap):
    for _ in range(2):
        await tap.record("A quokka?")
    await tap.record(chore([user("A quokka?")]), stream=False)
    await page.goto(f"{tap.viewer_url}/thoughts/")
    await page.locator("#turn .drop summary").click()
    await page.get_by_role("button", name="Delete").click()
    listed = page.get_by_role("dialog").get_by_role("listitem")
    await expect(listed).to_contain_text(["1 turn", "1 other attempt", "1 background request", "under way"])
    await page.get_by_role("button", name="Delete the conversation").click()
    await expect(page.locator(".toast")).to_have_text("Deleted 3 turns.")
    await expect(page.locator(".asked")).to_have_count(0)


async def test_another_window_follows_the_switch_and_names_who_is_still_recorded(page, tap):
    tap.configure("[agents.aider.thoughts]\nenabled = true")
    await page.goto(f"{tap.viewer_url}/settings/")
    shown = page.get_by_role("switch", name="Recording")
    await expect(shown).to_have_text("Recording")
    await tap.http.patch(f"{tap.viewer_url}/api/settings", json={"key": "thoughts.enabled", "value": False})
    await expect(shown).to_have_text("Recording is off, except for aider")
    await expect(page.get_by_label("Record turns")).not_to_be_checked()
    await expect(page.get_by_text("Still recording aider")).to_be_visible()
