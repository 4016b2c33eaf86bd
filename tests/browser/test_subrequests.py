import pytest
from playwright.async_api import expect

from proxy.records import Assist, Flag, Round
from tests.support.script import Gate, Reply
from tests.support.turns import make_turn, store
from thinktap.commands.filter_options import open_store

pytestmark = pytest.mark.browser


async def test_a_vote_is_watched_live_and_then_read_side_by_side(page, tap, upstream, axe):
    upstream.queue(Reply("Hello."))
    await tap.ask("Hi")
    tap.configure("adaptive = { enabled = true, always = true }")
    upstream.queue(Reply("It is Sydney."), Reply("It is Canberra."), Reply(["It is", gate := Gate(), " Canberra."]))
    await page.goto(f"{tap.viewer_url}/monitor/")
    async with tap.asking("What is the capital of Australia?") as live:
        await expect(page.get_by_text("vote of")).to_have_count(2)
        gate.open()
        await live.sees(b"[DONE]")
    await page.goto(f"{tap.viewer_url}/thoughts/")
    await page.get_by_role("button", name="Asked again").click()
    await expect(page.locator(".item")).to_have_count(1)
    await expect(page.locator(".subrequest p")).to_have_text(["It is Sydney.", "It is Canberra.", "It is Canberra."])
    await expect(page.locator("#turn")).to_contain_text("2 of 3 answers agree on something else")
    await expect(page.locator("#numbers")).to_contain_text("assist asked again in 1 turn and changed 1 answer")
    assert await axe() == []
    await page.locator(".won a").click()
    await expect(page.get_by_role("link", name="Parent")).to_be_visible()


async def test_a_try_at_one_fact_shows_what_it_wrote_and_is_no_failure(page, tap):
    first = make_turn("When?", "In 1999.", assists=[Assist("vote", "unsure")])
    round_ = Round(reasoning="Hmm. " * 40 + "Maybe 1963", finish_reason="length")
    round_.settings["continue_final_message"] = "reasoning_content"
    tried = make_turn("When?", "", rounds=[round_], origin="vote", parent_id=first.id, flags=[Flag("no_answer")])
    with open_store(tap.data_dir) as db:
        store(db, first, tried)
    await page.goto(f"{tap.viewer_url}/thoughts/?turn={first.id}")
    await expect(page.locator(".subrequest p")).to_have_text(["In 1999.", f"… {'Hmm. ' * 14}Maybe 1963 …"])
    await expect(page.locator(".subrequest .warning")).to_have_count(0)
