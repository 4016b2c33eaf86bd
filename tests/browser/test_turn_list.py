"""Finding a turn: conversations, dates, searches and links, on a laptop and on a phone."""

from dataclasses import replace
from datetime import datetime

import pytest
from playwright.async_api import expect

from tests.support.turns import make_turn, store
from thinktap.commands.filter_options import open_store

pytestmark = pytest.mark.browser


def add(tap, *turns):
    with open_store(tap.data_dir) as db:
        store(db, *turns)


async def test_a_conversation_in_the_list_and_as_a_chat(page, tap, axe):
    add(tap, *(make_turn(f"Q{n}", f"A{n}", highlight="So", conversation="c", days_ago=9 - 2 * n) for n in range(4)))
    add(tap, make_turn("Alone", days_ago=2))
    await page.goto(f"{tap.viewer_url}/thoughts/")
    await expect(page.locator(".gist")).to_have_text(["Hi.", "A3", "A2", "A1"])
    await page.keyboard.type("jm")
    await expect(page.locator(".asked")).to_have_text(["Alone", "Q3", "Q2", "Q1", "Q0"])
    await page.get_by_role("link", name="Turn 4 of 4").click()
    await expect(page.locator(".exchange")).to_have_count(4)
    add(tap, make_turn("Q4", "A4", conversation="c"))
    await expect(page.locator(".asked")).to_have_text(["Q4", "Q3", "Q2", "Q1", "Q0", "Alone"])
    await expect(page.locator(".exchange .passage")).to_have_text([f"A{n}" for n in range(5)])
    assert await axe() == []


async def test_a_day_of_25_hours_in_the_browsers_zone(page, tap):
    times = ["2025-11-01T23:59-04:00", "2025-11-02T00:00-04:00", "2025-11-02T23:59-05:00", "2025-11-03T00:00-05:00"]
    add(tap, *(replace(make_turn(time), started_at=datetime.fromisoformat(time)) for time in times))
    browser = await page.context.new_cdp_session(page)
    await browser.send("Emulation.setTimezoneOverride", {"timezoneId": "America/New_York"})
    await page.goto(f"{tap.viewer_url}/thoughts/")
    await page.get_by_text("Any date").click()
    for box in await page.locator("#dates input").all():
        await box.fill("2025-11-02")
    await page.get_by_role("button", name="Show these days").click()
    await expect(page.locator(".asked")).to_have_text([times[2], times[1]])
    await expect(page.locator("#dates summary")).to_have_text("Sun, Nov 2, 2025")
    await page.get_by_label("Remove the dates").click()
    await expect(page.locator(".asked")).to_have_count(4)


async def test_a_link_with_an_unknown_parameter_opens(page, tap):
    add(tap, make_turn("Kept", starred=True, model="m"))
    refused = []
    page.on("response", lambda response: response.status == 400 and refused.append(response.url))
    for path, shown in (("thoughts/", ".item"), ("trends/", "tbody"), ("usage/", ".card"), ("report", "text=Kept")):
        await page.goto(f"{tap.viewer_url}/{path}?utm_source=mail")
        await expect(page.locator(shown).first).to_be_visible()
    assert not refused


async def test_results_are_in_sight_on_a_phone(page, tap):
    add(tap, *(make_turn(f"Q{n}", "Line.\n\n" * 80, id=f"t{n}", days_ago=n / 1e4) for n in range(30)))
    await page.set_viewport_size({"width": 360, "height": 700})
    await page.goto(f"{tap.viewer_url}/thoughts/")
    await page.locator("[data-key=t20]").click()
    await page.locator("#note").scroll_into_view_if_needed()
    await page.get_by_role("button", name="☆ Star").click()
    await expect(page.get_by_role("button", name="★ Starred")).to_be_in_viewport()
    await expect(page.locator("#note")).to_be_in_viewport()
    await page.evaluate("Object.defineProperty(navigator, 'clipboard', {})")  # as over plain HTTP
    await page.get_by_role("button", name="Copy as text").click()
    await expect(page.get_by_label("The text")).to_contain_text("Q20")
    await page.keyboard.press("Escape")
    await page.locator("#turn .drop summary").click()
    await page.get_by_role("button", name="Delete").click()
    await page.get_by_role("button", name="Delete the turn").click()
    await expect(page.get_by_text("Deleted 1 turn")).to_be_in_viewport()
    await expect(page.locator("[data-key=t21]").or_(page.locator("[data-key=t19]")).first).to_be_in_viewport()
