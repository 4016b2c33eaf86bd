"""The page on where the time went."""

from playwright.async_api import expect

from proxy.records import CacheLoss, Round, TimeSplit, Usage
from tests.support.turns import make_turn, store
from thinktap.commands.filter_options import open_store


async def test_it_shows_the_line_and_narrows_to_an_agent(page, tap, axe):
    loss = CacheLoss("system_line", "", 900, 9, line="<b>Now: 14:03", was="<b>Now: 14:02", pattern="<b>Now: <time>")
    round_ = Round(usage=Usage(1000, 40, 0), time=TimeSplit(prompt_s=10, answer_s=2), cache_loss=loss)
    trifle = Round(time=TimeSplit(prompt_s=0.05), cache_loss=CacheLoss("system_line", "", 5, 0.05, pattern="Mood"))
    with open_store(tap.data_dir) as db:
        store(db, make_turn(agent="OpenCode", rounds=[round_, trifle]), make_turn(agent="luna", days_ago=3))
    await page.goto(f"{tap.viewer_url}/thoughts/?q=hello")
    await page.locator("#usage").click()
    await expect(page.locator(".line pre")).to_have_text([loss.was, loss.line])
    await expect(page.locator(".line mark")).to_have_text(["14:02", "14:03"])
    await expect(page.locator(".causes li")).to_have_count(1)
    assert len((await tap.get("/api/usage")).json()["causes"]) == 2
    await expect(page.locator(".fix")).to_contain_text("stabilize")
    assert await axe() == []
    await page.get_by_role("link", name="By agent").click()
    await page.get_by_role("link", name="luna").click()
    await expect(page.locator(".summary")).to_have_text("These turns were recorded without timings.")
    await page.get_by_role("button", name="agent: luna").click()
    await page.get_by_role("link", name="Today").click()
    await expect(page.locator("tbody th")).to_have_text(["OpenCode"])
    assert "q=hello" in page.url


async def test_a_range_from_the_list_is_one_chip_in_words(page, tap):
    await page.goto(f"{tap.viewer_url}/thoughts/")
    midnight = "(later) => new Date(new Date().setHours(24 * later, 0, 0, 0)).toISOString()"
    since, until = [await page.evaluate(midnight, later) for later in (-1, 1)]
    for path in ("usage", "compare"):
        await page.goto(f"{tap.viewer_url}/{path}/?since={since}&until={until}&warning=cut_off")
        await page.get_by_text("Yesterday \N{EN DASH} Today").click()
        await expect(page.get_by_text("✕")).to_have_text(["warning: cut off ✕"])
        assert page.url.endswith("/?warning=cut_off")
