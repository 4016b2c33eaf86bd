"""Unsaid points, ratings, receipts and sub-agents on the thoughts page, and a pair side by side."""

import pytest
from playwright.async_api import expect

from proxy.records import Assist
from tests.support.turns import make_turn, store
from thinktap.commands.filter_options import open_store

pytestmark = pytest.mark.browser
DOUBT = "I'm not sure whether <b>the flood</b> came first."


async def test_reading_and_marking_a_trace(page, tap, axe):
    recalled = [Assist("recall", "given", "2 conclusions")]
    main = make_turn("When?", "In 1874.", f"💜 Well. {DOUBT}", origin="import", assists=recalled)
    child = make_turn("Search the archive", origin="import", parent_id=main.id, receipt="tainted")
    first_won = make_turn("Decided", assists=[Assist("replacement", "approved")])
    with open_store(tap.data_dir) as db:
        store(db, main, child, make_turn("Held", receipt="pending"), first_won)
    await page.goto(f"{tap.viewer_url}/thoughts/?turn={main.id}")
    pane, rows, chips = page.locator("#turn"), page.locator("#list .item"), page.locator("#chips")
    await expect(rows.filter(has_text="Decided")).to_contain_text("First reply approved")
    await pane.locator(".points button").click()
    await expect(pane.locator(".thinking mark.evidence")).to_have_text(DOUBT)
    assert "writes differently" in await pane.get_by_text("Looked at itself").get_attribute("title")
    await expect(pane.get_by_text("Recalled its conclusions")).to_be_visible()

    await pane.get_by_role("button", name="Bad").click()
    await expect(rows.locator(".tag.bad")).to_have_text("Bad")
    await expect(chips.locator('[data-key="rating=bad"]')).to_have_text("Bad1")
    assert await axe() == []
    await pane.get_by_role("button", name="Bad").click()
    await expect(rows.locator(".tag.bad")).to_have_count(0)

    await pane.get_by_role("link", name="Search the archive").click()
    await pane.get_by_role("button", name="Approve").click()
    await expect(pane.locator(".receipt")).to_contain_text("was approved (Today")
    assert [turn["id"] for turn in await tap.turns(receipt="approved")] == [child.id]

    await chips.locator('[data-key="receipt=pending"]').click()
    await expect(pane.get_by_role("link", name="Decide in Approvals")).to_have_attribute("href", "/approvals/")
    await chips.get_by_text("Show all").click()
    await chips.locator('[data-key="introspected=true"]').click()
    await expect(rows.locator(".asked")).to_have_text(["When?"])


async def test_a_pair_side_by_side(page, tap, axe):
    asked = "When was the bridge built?"
    a = make_turn(asked, "\n💜 It is <i>iron</i>. It was built in 1874.", DOUBT, origin="compare", model="small")
    b = make_turn(asked, "It is <i>iron</i>. It was built in 1902.", origin="compare", model="large", parent_id=a.id)
    with open_store(tap.data_dir) as db:
        store(db, a, b)
    for turn in (a, b):
        await page.goto(f"{tap.viewer_url}/thoughts/?turn={turn.id}")
        await page.get_by_role("link", name="Side by side").click()
        await expect(page.locator(".side h2")).to_have_text(["A: small", "B: large"])
    await expect(page.locator(".side mark b")).to_have_text(["1874", "1902"])
    await expect(page.locator(".side q")).to_have_text([DOUBT])
    await expect(page.locator(".side i")).to_have_count(0)
    assert await axe() == []
    for width, is_beside in ((1200, True), (390, False)):
        await page.set_viewport_size({"width": width, "height": 800})
        first, second = [await side.bounding_box() for side in await page.locator(".side").all()]
        assert (first["y"] == second["y"]) == is_beside
    await page.goto(f"{tap.viewer_url}/compare/?a={a.id}&b=gone")
    await expect(page.get_by_role("alert")).to_contain_text("no turn has the id 'gone'")
