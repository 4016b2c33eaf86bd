import asyncio
import json
import re
from contextlib import asynccontextmanager

import pytest
from playwright.async_api import expect

from proxy.records import Round, ToolCall
from tests.support.messages import assistant, system, user
from tests.support.script import Reply, eventually
from tests.support.turns import make_turn, store
from thinktap.commands.filter_options import open_store

pytestmark = pytest.mark.browser
HOSTILE = """<img src=x onerror="document.title='owned'"><script>document.title='owned'</script>
![pixel](http://pixel.invalid/a.png) [link](javascript:document.title='owned')"""


@pytest.fixture
def add(tap):
    def add(*turns):
        with open_store(tap.data_dir) as db:
            store(db, *turns)

    return add


@pytest.fixture
def visit(page, tap):
    return lambda path="/thoughts/": page.goto(tap.viewer_url + path)


@pytest.fixture
async def guessed(tap, upstream):
    answer = ["💜 It", " was", " **built**", " in", " 18", "74", "."]
    upstream.queue(Reply(answer, ["💜 Maybe", " 1874", "."], probs={"1874": 0.12, "was": 0.5}))
    return await tap.record("When was the bridge built?", max_tokens=4, headers={"X-Thinktap-Meta": '{"mood":"calm"}'})


async def test_an_empty_log_says_so_and_then_shows_the_first_turn(page, visit, tap, upstream, axe):
    await visit()
    await expect(page.locator("#empty")).to_contain_text("No turns yet")
    assert await axe() == []
    upstream.queue(Reply("Hello there."))
    await tap.ask("First!")
    await expect(page.locator(".question")).to_have_text("First!")


async def test_tokens_runners_up_and_the_way_back_to_a_guess(page, visit, guessed, axe):
    await visit()
    await expect(page.locator(".about")).to_contain_text("mood: calm")
    await expect(page.locator(".round summary .amber")).to_contain_text("3 of the 4 tokens allowed")
    await page.locator("[data-part=answer] .p30").hover()
    await expect(page.locator("#runners-up")).to_contain_text(re.compile("was.*50%.*rival1.*25%"))
    await page.locator("[data-part=answer] [data-verdict=unsourced]").click()
    await expect(page.locator("[data-part=thinking] mark.evidence")).to_have_text("1874")
    await expect(page.locator("#runners-up .chosen")).to_contain_text("12%")
    await page.keyboard.press("Tab")
    await page.locator("[data-part=answer]").focus()
    await page.keyboard.press("Shift+ArrowRight")
    await expect(page.locator("#runners-up .chosen")).to_contain_text("was")
    assert await axe() == []


async def test_a_flag_shows_its_evidence_and_can_be_dismissed(page, visit, guessed):
    await visit()
    await page.get_by_role("button", name="Markdown").click()
    await expect(page.locator("[data-part=answer] strong")).to_have_text("built")
    flag = page.locator(".flags li", has_text="Ungrounded")
    await flag.locator(".finding").click()
    await expect(page.locator("[data-part=answer] mark.evidence")).to_have_text(["18", "74"])
    await flag.get_by_role("button", name="Dismiss").click()
    await expect(page.locator("#chips")).to_contain_text("100% dismissed")
    await expect(page.locator(".item .tag")).to_have_text(["likely a guess"])


async def test_search_filters_and_back(page, visit, add):
    add(
        make_turn("東京の天気は?", "晴れです。", model="a"),
        make_turn("Is C++ fast?", "Yes.", "C++ (mostly) is", model="b"),
    )
    await visit()
    await expect(page.locator("#turn")).to_contain_text("No token probabilities: the server sent none")
    for typed in ("天気", "(mostly)"):
        await page.keyboard.press("/")
        await page.locator("#search").fill(typed)
        await expect(page.locator("#turn mark")).to_have_text([typed])
        await expect(page.locator(".item")).to_have_count(1)
        await page.keyboard.press("Escape")
        await expect(page.locator(".item")).to_have_count(2)
    await page.locator("[data-key='model=a']").click()
    await expect(page.locator(".item")).to_have_count(1)
    await page.reload()
    await expect(page.locator(".question")).to_have_text("東京の天気は?")
    await page.go_back()
    await expect(page.locator(".item")).to_have_count(2)


async def test_the_keys(page, visit, add, tap):
    add(*(make_turn(f"Question {number}", id=f"t{number}", days_ago=number / 1000) for number in range(52)))
    await visit()
    await expect(page.locator(".question")).to_have_text("Question 0")
    for key, number in (("j", 1), ("ArrowDown", 2), ("k", 1), ("]", 50), ("[", 0)):
        await page.keyboard.press(key)
        await expect(page.locator(".question")).to_have_text(f"Question {number}")
    await page.keyboard.press("s")
    await page.keyboard.press("n")
    await page.keyboard.type("just so")
    await page.keyboard.press("Escape")
    [kept] = await eventually(lambda: tap.turns(starred="true", q="just so"))
    assert kept["id"] == "t0"
    await page.keyboard.press("?")
    await expect(page.get_by_role("dialog")).to_contain_text("Next turn")


async def test_a_new_turn_disturbs_neither_the_scroll_nor_the_selection_nor_a_note(page, visit, add):
    add(*(make_turn(f"Question {number}", id=f"t{number}", days_ago=1 + number / 1e4) for number in range(50)))
    await visit("/thoughts/?turn=t49")
    await page.locator("#note").click()
    await page.keyboard.type("half")
    # In one step, since the list may be redrawn between finding the row and measuring it.
    top = "document.querySelector('.item[aria-current]').getBoundingClientRect().top"
    await expect(page.locator(".item[aria-current]")).to_be_visible()
    before = await page.evaluate(top)
    add(make_turn("Fresh"))
    await expect(page.locator(".item")).to_have_count(51)
    await page.keyboard.type(" typed")
    assert await page.evaluate(top) == pytest.approx(before, abs=1)
    await expect(page.locator("#note")).to_have_value("half typed")


async def test_delete_and_clear_ask_first_and_spare_a_star(page, visit, add):
    add(make_turn("Kept", starred=True, days_ago=2), make_turn("Cleared", days_ago=1), make_turn("Deleted"))
    await visit()
    await page.locator("#turn .drop summary").click()
    await page.get_by_role("button", name="Delete").click()
    await expect(page.get_by_role("dialog")).to_contain_text("stored context of later turns")
    await page.get_by_role("button", name="Delete the turn").click()
    await expect(page.locator(".question")).to_have_text("Cleared")
    for answer, left in (("Cancel", ["Cleared", "Kept"]), ("Delete all but starred", ["Kept"])):
        await page.locator("#clear").click()
        await page.get_by_role("button", name=answer).click()
        await expect(page.locator(".asked")).to_have_text(left)


async def test_what_the_model_saw_the_thread_copying_and_export(page, visit, tap, upstream, axe):
    upstream.queue(Reply("One it is."))
    upstream.queue(Reply("Two it is.", "Count on."))
    await tap.record([system("Be brief."), user("One?")])
    await tap.record([system("Be kind."), user("One?"), assistant("One it is."), user("Two?")])
    await visit()
    await page.get_by_text("What the model saw").click()
    await expect(page.locator(".request .added").last).to_contain_text("Be kind.")
    for button, text in (("Copy as curl", "curl "), ("Copy as text", "Thinking:\nCount on.")):
        await page.get_by_role("button", name=button).click()
        await expect(page.locator(".toast")).to_have_text("Copied.")
        assert text in await page.evaluate("navigator.clipboard.readText()")
    await page.locator("#turn .drop summary").click()
    await page.get_by_role("link", name="Read as a chat").click()
    await expect(page.locator(".exchange .passage")).to_have_text(["One it is.", "Two it is."])
    assert await axe() == []
    await visit("/thoughts/?q=two")
    await expect(page.locator("#export")).to_have_attribute("href", re.compile("q=two"))
    async with page.expect_download() as download:
        await page.locator("#export").click()
    assert json.loads((await (await download.value).path()).read_text())["user_text"] == "Two?"


async def test_sixty_rounds_fold_into_an_outline_on_a_phone_too(page, visit, add, axe):
    add(make_turn("Fix it", rounds=[Round(f"Step {n}", tool_calls=[ToolCall("read", "{}")]) for n in range(60)]))
    await page.set_viewport_size({"width": 390, "height": 800})
    await visit()
    await page.locator(".item").click()
    await expect(page.locator(".round:not([open])")).to_have_count(60)
    await page.get_by_text("Round 8,").click()
    await expect(page.locator(".passage")).to_have_text(["Step 7"])
    assert await page.evaluate("[document.body, turn].every((each) => each.scrollWidth <= innerWidth)")
    assert await axe() == []
    await page.go_back()
    await expect(page.locator(".item")).to_be_visible()


async def test_markup_stays_text(page, visit, add):
    rounds = [Round(HOSTILE, HOSTILE, [ToolCall(HOSTILE, HOSTILE)])]
    names = dict.fromkeys(("agent", "model", "label", "note", "highlight"), HOSTILE)
    add(make_turn(HOSTILE, rounds=rounds, meta={HOSTILE: HOSTILE}, conversation="c", **names))
    for path, shown in (("/thoughts/", ".markdown"), ("/thoughts/?thread=c", ".markdown"), ("/trends/", "tbody")):
        await visit(path)
        await expect(page.locator(shown).first).to_contain_text("<script>")
        assert await page.locator("main :is(img, script, [href^=javascript])").count() == 0
        assert "owned" not in await page.title()


async def test_switches_write_the_file_and_apply_to_the_next_request(page, visit, tap, upstream, axe):
    tap.configure("# mine\n[thoughts]\nenabled = true # for now\n")
    await visit("/settings/")
    await page.get_by_label("Guessed").uncheck()
    await eventually(lambda: 'disabled = ["guessed"]' in tap.config_path.read_text())
    await page.get_by_label("A fact is unlikely below").fill("7")
    await page.keyboard.press("Tab")
    await expect(page.locator(".toast")).to_contain_text("less than or equal to 1")
    assert await axe() == []
    await page.get_by_role("switch").click()
    await expect(page.get_by_label("Record turns")).not_to_be_checked()
    assert tap.config_path.read_text().startswith("# mine\n[thoughts]\nenabled = false # for now\n")
    upstream.queue(Reply("Hello."))
    assert "X-Thinktap-Turn" not in (await tap.ask()).headers


def numbered(count, **fields):
    return [make_turn(f"Question {n}", id=f"t{n}", days_ago=n / 1e4, **fields) for n in range(count)]


@asynccontextmanager
async def delayed(page, pattern):
    """Requests that match wait until the block ends."""
    over = asyncio.Event()

    async def wait(route):
        await over.wait()
        await route.continue_()

    await page.route(pattern, wait)
    yield
    over.set()


async def test_keys_that_outrun_the_server(page, visit, add, tap):
    add(*numbered(52))
    await visit("/thoughts/?turn=t48")
    await expect(page.locator(".question")).to_have_text("Question 48")
    async with delayed(page, "**/thoughts/turn/t49"):
        await page.keyboard.type("js")
    assert [turn["id"] for turn in await eventually(lambda: tap.turns(starred="true"))] == ["t49"]
    async with delayed(page, re.compile("cursor=[^&]")):
        await page.keyboard.type("jjj")
    await expect(page.locator(".question")).to_have_text("Question 50")
    await page.keyboard.press("k")
    await expect(page.locator(".question")).to_have_text("Question 49")


async def test_a_bad_filter_says_so_and_offers_a_way_out(page, visit, add):
    add(*numbered(2))
    await visit("/thoughts/?day=soon&turn=t1")
    await expect(page.locator("#list")).to_contain_text("day")
    await expect(page.locator(".question")).to_have_text("Question 1")
    await page.get_by_role("link", name="Show all turns").click()
    await expect(page.locator(".item")).to_have_count(2)


async def test_reading_the_unread_keeps_the_rows_and_back_finds_the_turn(page, visit, add):
    add(*numbered(3))
    await visit("/thoughts/?unread=true&turn=t1")
    await expect(page.locator("[data-key='unread=true'] small")).to_have_text("2")
    await page.keyboard.press("j")
    await expect(page.locator("[data-key='unread=true'] small")).to_have_text("1")
    add(make_turn("Fresh"))
    await expect(page.locator(".asked")).to_have_text(["Fresh", "Question 0", "Question 1", "Question 2"])
    await page.get_by_role("button", name="Show all").click()
    await page.go_back()
    await expect(page.locator(".item")).to_have_count(2)
    await expect(page.locator(".question")).to_have_text("Question 2")


async def test_deleting_a_conversation_moves_on_to_a_turn_that_is_left(page, visit, add):
    add(*numbered(2, conversation="a"))
    add(make_turn("Second", conversation="b", days_ago=1), make_turn("Last", conversation="c", days_ago=2))
    await visit()
    for left in ("Second", "Last"):
        if left == "Second":  # after that, from the chat
            await page.locator("#turn .drop summary").click()
        await page.get_by_role("button", name="Delete").click()
        await page.get_by_role("button", name="Delete the conversation").click()
        await expect(page.locator("section:not(.exchange) > .question")).to_have_text(left)
        await page.locator("#turn .drop summary").click()
        await page.get_by_role("link", name="Read as a chat").click()
        await expect(page.locator(".exchange")).to_have_count(1)


async def test_an_open_turn_gains_rounds_even_outside_the_filter(page, visit, add):
    call = Round("Look.", tool_calls=[ToolCall("read", "{}")])
    add(make_turn(id="t", rounds=[call], status="awaiting_tools"))
    await visit("/thoughts/?starred=true&turn=t")
    await page.locator("#note").fill("half")
    add(make_turn(id="t", rounds=[call, Round("Seen.", "Done.")]))
    await expect(page.locator("[data-part=answer]")).to_have_text("Done.")
    await expect(page.locator("#note")).to_have_value("half")


async def test_a_note_and_the_view_outlast_a_lost_connection(page, visit, add, tap):
    add(*numbered(2))
    await visit()
    await expect(page.locator(".item.unread")).to_have_count(1)
    await page.route("**/*", lambda route: route.abort())
    add(make_turn("Meanwhile", days_ago=1))
    await expect(page.locator("#offline")).to_contain_text("not answering")
    await page.locator("#note").fill("keep this")
    await page.locator("[data-key=t1]").click()
    await expect(page.locator("#turn")).to_contain_text("not answering")
    await page.unroute("**/*")
    await expect(page.locator(".question")).to_have_text("Question 1")
    await expect(page.locator(".item")).to_have_count(3)
    await expect(page.locator("#offline")).to_be_hidden()
    assert await eventually(lambda: tap.turns(q="keep this"))


async def test_two_checks_switched_off_in_quick_succession_both_stay_off(page, visit, tap):
    await visit("/settings/")
    await expect(page.get_by_label("Guessed")).to_be_checked()
    async with delayed(page, "**/api/settings"):
        await page.get_by_label("Guessed").uncheck()
        await page.get_by_label("Looped").uncheck()
    await eventually(lambda: tap.config_path.exists() and '["guessed", "looped"]' in tap.config_path.read_text())


async def test_a_fact_leads_to_its_weakest_token(page, visit, tap, upstream):
    upstream.queue(Reply(["In", " 18", "74", "."], probs={"18": 0.2, "74": 0.1}))
    await tap.record("When was the bridge built?")
    await visit()
    await expect(page.locator("p.risk")).to_contain_text("2%")
    await expect(page.locator(".fact-list .chip")).not_to_contain_text("%")
    await page.locator(".fact-list .chip").click()
    await expect(page.locator("#runners-up .chosen")).to_contain_text("10%")
