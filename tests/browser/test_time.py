import pytest
from playwright.async_api import expect

from tests.support.timed import chat, timed

pytestmark = pytest.mark.browser


async def test_a_turn_shows_its_time_and_the_line_that_lost_the_cache(tap, upstream, page, axe, monkeypatch):
    monkeypatch.setattr("proxy.middleware.observe.lost_cache._COMPARING_S", 30)
    upstream.queue(timed(2000), timed(2020, written=200, reasoning_content="Hmm, well."))
    await tap.record(chat("<b>Now</b> Current time: 10:00", "Hi"), stream=False)
    turn = await tap.record(chat("<b>Now</b> Current time: 10:05", "Hi", "Yes.", "More"), stream=False)
    await page.goto(f"{tap.viewer_url}/thoughts/?turn={turn['id']}")
    await expect(page.locator(".time-parts")).to_contain_text("Reading the prompt 10.1 s")
    await expect(page.locator(".cache-loss .added")).to_have_text("+ <b>Now</b> Current time: 10:05")
    await expect(page.locator(".cache-loss")).to_contain_text("stabilize")
    assert await axe() == []
