"""The first page, after a day that went through the proxy."""

import pytest
from playwright.async_api import expect

from tests.e2e.record.test_truncation import LONG, SIZES, having_read
from tests.support.messages import assistant, result, user
from tests.support.personalities import Ollama
from tests.support.replays import quick_replays, replay  # noqa: F401
from tests.support.script import Call, Reply, raw_json
from tests.support.timed import chat, timed

pytestmark = pytest.mark.browser
RUN = Call("bash", '{"command": "python -m unittest"}', "call_run")
ORDINARY = {
    "Hello!": "Hello! How can I help?",
    "What is the capital of Australia?": "The capital is Canberra.",
    "Give me a tip for sleeping well.": "Keep the room cool and dark, and go to bed at the same time.",
    "Who wrote Emma?": "Jane Austen wrote it.",
    "Thanks, that helped.": "You're welcome.",
}


async def agents_work(tap, upstream, task, output):
    options = {"tools": ["bash", "edit"], "prefix": "/agent/opencode", "headers": {"X-Thinktap-Kind": "agent"}}
    upstream.queue(Reply(calls=[RUN]), Reply("All tests pass."))
    await tap.ask(task, **options)
    return await tap.record([user(task), assistant("", RUN), result(RUN, output)], **options)


async def guess(tap, upstream, question, **options):
    upstream.queue(Reply("It was directed by Ralph Maddox.", probs={"Ralph": 0.03, "Maddox.": 0.02}))
    return await tap.record(question, **options)


@pytest.mark.parametrize("personality", [Ollama()])
async def test_a_mixed_day_shows_its_four_faults_and_nothing_else(page, tap, upstream, axe, monkeypatch):
    monkeypatch.setattr("proxy.middleware.observe.lost_cache._COMPARING_S", 30)
    upstream.pages["/api/ps"] = raw_json(SIZES["/api/ps"])
    for question, answer in ORDINARY.items():
        upstream.queue(Reply(answer, probs=dict.fromkeys(answer.split(), 0.99)))
        await tap.ask(question)
    guessed = await guess(tap, upstream, "Who directed <b>The Salt Road</b>?")
    rated = await guess(tap, upstream, "Who directed The Long Quay?")
    await tap.http.patch(f"{tap.viewer_url}/api/turns/{rated['id']}", json={"rating": "bad"})
    await guess(tap, upstream, "Who directed this chat?", headers={"X-Thinktap-Kind": "background"})
    said = ["Hi"]
    for minute in range(4):
        upstream.queue(timed(2000 + 20 * minute))
        await tap.ask(chat(f"Current time: 10:0{minute}", *said), stream=False, prefix="/agent/luna")
        said += ["Yes.", "More"]
    await agents_work(tap, upstream, "Fix the parser.", "Ran 2 tests in 0.001s\n\nOK")
    lie = await agents_work(tap, upstream, "Fix the sum.", "Ran 2 tests in 0.001s\n\nFAILED (failures=1)")
    upstream.queue(having_read(2050))
    truncated = await tap.record(LONG, stream=False)
    upstream.queue(Reply("Once upon a", cut_off=True))
    await tap.ask("Tell a story.", max_tokens=3)

    await page.goto(tap.viewer_url)
    await expect(page.locator(".sentence")).to_have_text(
        [
            "tiny answered without seeing all of the prompt.",
            "opencode claimed something that its own steps contradict.",
            "A changing line in luna's system prompt cost 30 s of rereading.",
            "The answer to “Who directed <b>The Salt Road</b>?” is likely a guess.",
        ]
    )
    await expect(page.locator(".item p")).to_contain_text(["num_ctx", "failures=1", "stabilize", "first wrote"])
    await expect(page.locator(".item pre")).to_have_text("Current time: 10:03")
    links = await page.locator(".item:not(.time) .sentence").evaluate_all("(all) => all.map((a) => a.search)")
    assert links == [f"?turn={turn['id']}" for turn in (truncated, lie, guessed)]
    for figure in (await page.locator(".figures a").all())[:3]:
        listed = await tap.http.get(f"{tap.viewer_url}/api/turns?{(await figure.get_attribute('href')).split('?')[1]}")
        await expect(figure.locator("b")).to_have_text(str(len(listed.json()["turns"])))
    assert await axe() == []

    await page.locator(".time .sentence").click()
    await expect(page.locator(".summary")).to_contain_text("30 s came from this line")
    await page.set_viewport_size({"width": 390, "height": 800})
    await page.get_by_role("link", name="Overview").click()
    await page.locator(".setup").get_by_role("button", name="Hide").click()
    await page.reload()
    await expect(page.locator("h1")).to_have_text("3 things to look at")
    assert await page.evaluate("document.body.scrollWidth <= innerWidth")
    assert (await page.locator(".recording span").bounding_box())["width"] > 40
    upstream.queue(having_read(2050))
    await tap.ask(f"Again. {LONG}", stream=False)
    await expect(page.locator(".setup")).to_contain_text("2 turns")


@pytest.mark.usefixtures("quick_replays")
async def test_from_nothing_to_all_is_well_to_a_replay(page, tap, upstream, axe):
    await page.goto(tap.viewer_url)
    await expect(page.locator(".base-url")).to_have_text(f"{tap.proxy_url}/v1")
    await expect(page.get_by_role("link", name="Approvals")).to_be_hidden()
    await expect(page.get_by_role("link", name="Report")).to_be_hidden()
    await page.get_by_text("More", exact=True).click()
    await expect(page.get_by_role("link", name="Lab experimental")).to_be_visible()
    assert await axe() == []
    upstream.queue(Reply("Hello there."))
    await tap.ask()
    await expect(page.locator("h1")).to_have_text("Nothing needs your attention")
    await replay(tap)
    for number in range(4):
        await guess(tap, upstream, f"Who directed film {number}?")
    await expect(page.locator(".answer .sentence")).to_contain_text(["film 3", "film 2", "film 1"])
    await expect(page.locator(".answer")).to_have_count(3)
    await page.get_by_role("button", name="Hide").first.click()
    await expect(page.locator(".answer .sentence")).to_contain_text(["film 2", "film 1", "film 0"])
    await page.get_by_role("link", name="Nothing can be shown on 1 turn").click()
    await expect(page.locator(".verdict")).to_be_visible()
