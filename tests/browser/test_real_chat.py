import pytest
from playwright.async_api import expect

pytestmark = [pytest.mark.browser, pytest.mark.real]


async def test_a_message_in_llama_cpps_chat_page_appears_in_the_viewer(page, start_tap, llama_url):
    tap = await start_tap(llama_url)
    await page.goto(f"{tap.viewer_url}/thoughts/")
    await expect(page.get_by_text("No turns yet")).to_be_visible()
    chat = await page.context.new_page()
    bounded = {"max_tokens": 24, "thinking_budget_tokens": 8, "temperature": 0}
    await chat.route(
        "**/chat/completions", lambda route: route.continue_(post_data=route.request.post_data_json | bounded)
    )
    await chat.goto(tap.proxy_url)
    await chat.locator("textarea").fill("What is the capital of France?")
    await chat.locator("button[type=submit]").click()  # waits until the page has heard from the server
    await expect(page.locator(".question")).to_have_text("What is the capital of France?")
    await page.locator("[data-part=thinking] .token:not(.unmeasured)").last.hover()
    await expect(page.locator("#runners-up .chosen")).to_contain_text("%")


async def start_a_long_reply(page, tap, words):
    """The grammar has the model say `words`, and the page is shown them as they come."""
    scripted = {"grammar": f'root ::= "{words}"', "tools": [], "reasoning_format": "none"}
    await page.route(
        "**/chat/completions", lambda route: route.continue_(post_data=route.request.post_data_json | scripted)
    )
    await page.goto(tap.proxy_url)
    await page.locator("textarea").fill("Count for me.")
    await page.locator("button[type=submit]").click()
    await expect(page.get_by_text("Counting").first).to_be_visible()


@pytest.mark.slow
async def test_the_chat_page_resumes_a_reply_after_a_reload(page, start_tap, current_llama_url):
    tap, words = await start_tap(current_llama_url), f"Counting {' '.join(map(str, range(50)))} and finished."
    await start_a_long_reply(page, tap, words)
    async with page.expect_response("**/v1/stream?*") as resumed:
        await page.reload()
    assert (await resumed.value).status == 200
    await expect(page.get_by_text(words).first).to_be_visible()
    turn = await tap.only_turn()
    assert (turn["status"], len(turn["rounds"])) == ("complete", 1)
    assert words in turn["rounds"][0]["reasoning"] + turn["answer"]


@pytest.mark.slow
async def test_the_chat_pages_stop_button_ends_a_resumed_reply(page, start_tap, current_llama_url):
    tap = await start_tap(current_llama_url)
    await start_a_long_reply(page, tap, f"Counting {' '.join(map(str, range(400)))}")
    async with page.expect_response("**/v1/stream?*"):
        await page.reload()
    await page.get_by_role("button", name="Stop").first.click()
    assert (await tap.only_turn())["status"] == "cancelled"
