import pytest
from playwright.async_api import expect

from tests.support.script import Gate, Reply

pytestmark = pytest.mark.browser
QUESTION = "When did the <i>tower</i> open?"
FIRST = "The tower probably opened in 1887. </script><img src=x onerror=alert(1)>"
LAST = "The tower opened in 1889."
VIEWS = ["Similarity", "Confidence", "Complexity", "Concepts", "Topic flow", "Token use", "Convergence"]


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


async def test_running_stopping_resuming_and_exporting(tap, upstream, page, axe, tmp_path):
    gate = Gate()
    upstream.queue(Reply(FIRST, "Let me recall."), Reply(LAST), Reply(["The", " tower", gate]), Reply(LAST))
    await page.goto(f"{tap.viewer_url}/lab/reflect/")
    await page.get_by_label("Question").fill(QUESTION)
    await page.get_by_label("Until converged").check()
    await button(page, "Start").click()
    await expect(page.locator("#arriving")).to_contain_text("Iteration 3arrivingThe tower")
    await expect(page.locator("#figure .legend")).to_contain_text("different answer")
    await expect(page.locator("#iterations .markdown")).to_have_text([FIRST, LAST])
    await expect(page.locator("#iterations ins")).to_contain_text(["1889"])

    await button(page, "Stop").click()
    await expect(page.locator(".verdict")).to_have_text("Stopped after 2 iterations.")
    await expect(page.locator("#arriving")).to_be_hidden()
    await button(page, "Resume").click()
    await expect(page.locator(".verdict")).to_have_text("Converged after 3 iterations.")
    await expect(page.locator("#earlier li")).to_contain_text([QUESTION + "3 iterations"])
    for view, shown in zip(VIEWS, ["1.00", "Hedges", "Variety", "1889", "tower", "prompt", "settled"], strict=True):
        await button(page, view).click()
        await expect(page.locator("#figure")).to_contain_text(shown)
    assert await axe() == []

    for format_ in ("html", "pdf"):
        async with page.expect_download() as waiting:
            await button(page, f"Export {format_.upper()}").click()
        download = await waiting.value
        assert download.suggested_filename == f"reflection-when-did-the-i-tower-i-open.{format_}"
        await download.save_as(tmp_path / f"report.{format_}")
    job = await page.evaluate("new URLSearchParams(location.search).get('job')")
    assert (await tap.get(f"/lab/reflect/report/{job}", utm_source="mail")).status_code == 200
    assert (tmp_path / "report.pdf").read_bytes().startswith(b"%PDF")
    await page.goto((tmp_path / "report.html").as_uri())
    await expect(page.locator("h1")).to_have_text(QUESTION)
    await expect(page.locator(".js-plotly-plot")).to_have_count(len(VIEWS))
    await expect(page.locator(".markdown")).to_have_text([FIRST, LAST, LAST])


async def test_a_recorded_turn_a_template_of_ones_own_and_an_import(tap, upstream, page, axe):
    upstream.queue(Reply(FIRST), Reply(""))
    turn = await tap.record(QUESTION)
    await page.goto(f"{tap.viewer_url}/thoughts/?turn={turn['id']}")
    await page.locator("#turn .drop summary").click()
    await page.get_by_role("link", name="Reflect", exact=True).click()
    await expect(page.get_by_label("Question")).to_have_value(QUESTION)

    await button(page, "Edit templates").click()
    await page.get_by_label("Reflection prompt").fill("Doubt this: {anwser}")
    await button(page, "Save").click()
    await expect(page.get_by_role("alert")).to_contain_text("did you mean {answer}")
    assert await axe() == []
    await page.get_by_label("Reflection prompt").fill("Doubt this: {answer}")
    await button(page, "Save").click()
    await expect(page.locator("[name=template]")).to_have_value("my-default")

    await page.get_by_label("Iterations").fill("2")
    await button(page, "Start").click()
    await expect(page.locator("#iterations article")).to_contain_text([FIRST, "The model gave no answer."])
    await expect(page.locator("#about")).to_have_text("This needs two iterations with an answer.")
    await expect(page.locator(".facts")).to_contain_text("my-default")

    await button(page, "Edit templates").click()
    await button(page, "Delete").click()
    await page.get_by_label("Delete the template my-default?").get_by_role("button", name="Delete").click()
    await expect(page.locator("[name=template]")).to_have_value("default")

    save = b"""{"thinking_loops": [{"question": "Why?", "timestamp": "2025-08-01T10:00:00", "iterations":
        [{"timestamp": "2025-08-01T10:00:01", "iteration_number": 1, "response": "Because."}]}]}"""
    contents = {"a.json": save, "b.json": save, "c.json": b"{"}
    files = [{"name": name, "mimeType": "application/json", "buffer": body} for name, body in contents.items()]
    await page.locator("#files").set_input_files(files)
    await expect(page.locator("#imported")).to_have_text(
        "a.json: 1 loop and 0 templates added, 0 known already. "
        "b.json: 0 loops and 0 templates added, 1 known already. c.json: it is not JSON"
    )
    await expect(page.locator("#earlier li")).to_have_count(2)


async def test_a_typed_template_outlives_escape(tap, page):
    await page.goto(f"{tap.viewer_url}/lab/reflect/")
    prompt = page.get_by_label("Reflection prompt")
    await button(page, "Edit templates").click()
    await prompt.fill("Doubt this: {answer}")
    await page.keyboard.press("Escape")
    await button(page, "Edit templates").click()
    await expect(prompt).to_have_value("Doubt this: {answer}")
    await page.get_by_label("Start from").select_option("socratic")
    await button(page, "Cancel").click()
    await expect(page.get_by_label("Start from")).to_have_value("default")
    await button(page, "Close").click()
    await button(page, "Discard").click()
    await button(page, "Edit templates").click()
    await expect(prompt).to_be_visible()
    await expect(prompt).not_to_have_value("Doubt this: {answer}")
