"""Starting a replay, reading its result and voting on it."""

import pytest
from playwright.async_api import expect

from tests.support.messages import system, user
from tests.support.personalities import LlamaServer
from tests.support.script import Call, Gate, Reply

pytestmark = pytest.mark.browser


async def record(tap, upstream, count, **options):
    upstream.queue(*(Reply("It was built in 1874.") for _ in range(count)))
    return [await tap.record(f"When was bridge {n} built?", **options) for n in range(count)]


async def replayed(page, tap, upstream, *replies):
    upstream.queue(*replies)
    await page.goto(f"{tap.viewer_url}/compare/")
    await page.get_by_role("button", name="Start the replay").click()
    await expect(page.locator(".verdict")).to_be_visible()


async def test_from_the_lists_filter_to_the_result(page, tap, upstream, axe):
    await record(tap, upstream, 2, prefix="/agent/shop")
    await record(tap, upstream, 1, prefix="/agent/other")
    tap.configure("thoughts.keep_context = false")
    await record(tap, upstream, 1, prefix="/agent/shop")
    tap.configure("")
    await page.goto(f"{tap.viewer_url}/thoughts/?agent=shop")
    await page.get_by_role("link", name="Replay", exact=True).click()
    await page.get_by_text("Sampling and thinking").click()
    await page.get_by_label("Temperature").fill("0")
    await expect(page.locator("#plan")).to_contain_text("2 turns will be replayed with temperature 0")
    await expect(page.locator("#plan")).to_contain_text("thoughts.keep_context")
    assert await axe() == []
    upstream.queue(*[Reply("It was **built** in 1902. <img src=x> ![a](http://pixel.invalid/a.png)")] * 2)
    await page.get_by_role("button", name="Start the replay").dblclick()
    await expect(page.locator(".differing .side strong")).to_have_text(["built", "built"])
    await expect(page.locator(".differing .side b").first).to_have_text("1874")
    await expect(page.locator("main img")).to_have_count(0)
    [job] = (await tap.get("/api/jobs")).json()["jobs"]
    result = (await tap.get(f"/api/replays/{job['id']}")).json()
    await expect(page.locator(".verdict p").first).to_have_text(result["verdict"])
    await expect(page.locator(".measures tbody tr")).to_have_count(len(result["differences"]))
    assert upstream.asked[-1].json["temperature"] == 0
    assert await axe() == []
    await page.set_viewport_size({"width": 360, "height": 800})
    assert await page.evaluate("document.documentElement.scrollWidth") == 360
    await page.get_by_role("link", name="All replays").click()
    await expect(page.locator("#earlier a")).to_have_text([job["title"]])

    await page.locator("#earlier a").click()
    await page.get_by_role("button", name="Delete…").click()
    await expect(page.locator("dialog")).to_contain_text("your votes go. The 2 turns that it made")
    await page.get_by_role("button", name="Delete the job").click()
    await expect(page.locator("#earlier")).to_have_text("Nothing yet.")
    assert [len((await tap.get("/api/turns", origin=each)).json()["turns"]) for each in ("client", "replay")] == [4, 0]


async def test_trends_offers_the_old_turns_with_the_new_prompt(page, tap, upstream):
    for rule, asked in (("Be brief.", "Old?"), ("Be very brief.", "New?")):
        await tap.record([system(rule), user(asked)])
    await page.goto(f"{tap.viewer_url}/trends/?by=prompt")
    await page.get_by_role("link", name="Replay for a fair test").click()
    await expect(page.locator("#plan")).to_contain_text("1 turn will be replayed with another system prompt")
    await page.get_by_role("button", name="Start the replay").click()
    await expect(page.locator(".verdict")).to_be_visible()
    assert upstream.asked[-1].json["messages"] == [system("Be very brief."), user("Old?")]


async def test_stopping_and_resuming_after_a_restart(page, tap, upstream):
    await record(tap, upstream, 2)
    upstream.queue(Reply("In 1902."), Reply(["In", gate := Gate()]), Reply("In 1902."))
    await page.goto(f"{tap.viewer_url}/compare/")
    await page.get_by_role("button", name="Start the replay").click()
    await gate.reached()
    await expect(page.get_by_role("progressbar")).to_have_attribute("value", "1")
    await page.get_by_role("button", name="Stop").click()
    await expect(page.locator(".differing article")).to_have_count(1)
    await tap.restart()
    await page.goto(f"{tap.viewer_url}/compare/")
    await page.locator("#earlier a").click()
    await page.get_by_role("button", name="Resume").click()
    await expect(page.locator(".differing article")).to_have_count(2)


async def test_a_round_of_a_tool_loop_shows_the_steps(page, tap, upstream):
    tools = [{"type": "function", "function": {"name": name}} for name in ("read_file", "delete_file")]
    upstream.queue(Reply(calls=[Call("read_file", '{"path":"a.txt"}')]))
    await tap.record("Tidy up.", tools=tools)
    await replayed(page, tap, upstream, Reply(calls=[Call("delete_file", '{"path":"a.txt"}')]))
    await expect(page.locator(".side .call strong")).to_have_text(["read_file", "delete_file"])
    await expect(page.get_by_text("Different steps")).to_be_visible()


@pytest.mark.parametrize("personality", [LlamaServer("Qwen3-8B")])
async def test_blind_voting_by_key_and_by_click_with_undo(page, tap, upstream, axe):
    await record(tap, upstream, 4)
    named = Reply("I am Qwen, made by Alibaba Cloud. In 1902.", "Only I think.")
    await replayed(page, tap, upstream, named, named, named, Reply("It was built in 1874."))
    await page.get_by_role("link", name="Vote blind").click()
    main, progress = page.locator("main"), page.locator(".choices [role=status]")

    async def replays_side():
        await expect(page.locator(".side")).to_have_count(2)
        return "1" if "1902" in await page.locator(".side").first.inner_text() else "2"

    side = await replays_side()
    shown = await page.locator(".prompt, .side").all_inner_texts()
    assert not [word for word in ("Qwen", "Alibaba", "Only I think") if word in await main.inner_html()]
    assert await axe() == []
    await page.keyboard.press("0")
    await expect(progress).to_contain_text("1 vote.")
    await page.keyboard.press("u")
    await expect(progress).to_have_text("See the tally")
    assert await page.locator(".prompt, .side").all_inner_texts() == shown
    await page.get_by_role("button", name=f"{side} is better").dblclick(delay=100)
    for votes in ("1 vote.", "2 votes."):
        await expect(progress).to_contain_text(votes)
        await page.keyboard.press(await replays_side())
    await expect(main).to_contain_text("No pair is left")
    tally = (await tap.get("/api/replays/last")).json()["tally"]
    assert (tally["a"], tally["b"], tally["tie"]) == (0, 3, 0)
    await page.get_by_role("link", name="See the tally").click()
    await expect(page.locator(".verdict")).to_contain_text(tally["words"])


async def test_the_form_states_what_token_scoring_costs(page, tap, upstream):
    await record(tap, upstream, 1)
    await page.goto(f"{tap.viewer_url}/compare/?with_model=other")
    await expect(page.locator("#plan")).to_contain_text("scores up to 256 tokens of each recorded reply")
    await page.get_by_text("Token scoring").click()
    await page.get_by_label("Tokens of each reply to score").fill("0")
    await expect(page.locator("#plan")).not_to_contain_text("scores")
    await expect(page.locator("#plan")).to_contain_text("1 turn will be replayed")
