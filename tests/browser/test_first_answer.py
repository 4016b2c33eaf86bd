import pytest
from playwright.async_api import expect

from tests.support.script import Reply

pytestmark = pytest.mark.browser


async def test_where_the_answer_first_appeared(page, tap, upstream, axe):
    thinking = "💜 Many say Sydney, but it is Canberra." + " Let me go over that once more." * 6 + " Yes, Canberra."
    upstream.queue(Reply("It is Canberra.", thinking))
    turn = await tap.record("What is the capital of Australia?")
    await page.goto(f"{tap.viewer_url}/thoughts/?turn={turn['id']}")
    await expect(page.get_by_text("85% of the thinking came after “Canberra” first appeared.")).to_be_visible()
    await page.get_by_role("button", name="Go there").click()
    await expect(page.locator(".thinking mark.evidence")).to_have_text("Canberra")
    assert await axe() == []
