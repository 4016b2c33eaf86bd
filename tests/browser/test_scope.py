"""The lab's scope: replay, bookmarks, branching, the diff, new runs and the path."""

import json
import re

import pytest
from playwright.async_api import expect

from tests.support.personalities import Generic
from tests.support.script import Call, Gate, Reply, eventually, raw_json
from tests.support.turns import make_turn, store
from thinktap.commands.filter_options import open_store

pytestmark = pytest.mark.browser
BRIDGE = Reply("The <b>bridge</b> was built in 1874 of iron.", "Let me see.", probs={"1874": 0.3})
YEAR = 8


@pytest.fixture
def personality():
    """A server that is sent a branch as text. Exact ids are tested on the real llama-server."""
    return Generic()


@pytest.fixture
async def turn(tap, upstream):
    upstream.queue(BRIDGE)
    return await tap.record("When was the bridge built?")


@pytest.fixture
def without_plotly(monkeypatch):
    monkeypatch.setattr("viewer.pages.find_spec", lambda name: None)


def continued(upstream):
    return upstream.asked[-1].json["messages"][-1]["content"]


async def test_replay_bookmarks_and_charts(page, tap, turn, axe):
    await page.goto(f"{tap.viewer_url}/lab/?turn={turn['id']}&at=3")
    current, card, cursor = page.locator("#strip .current"), page.locator("#token"), page.locator("#charts .cursor")
    await expect(cursor).to_be_visible()
    await expect(page.locator("#path")).to_contain_text("--embeddings")
    start = await cursor.bounding_box()
    await page.keyboard.press("ArrowRight")
    await expect(current).to_have_text("<b>bridge</b>")
    await expect(card).to_contain_text("Steady")
    assert (await cursor.bounding_box())["x"] > start["x"]
    await page.keyboard.press("Shift+ArrowRight")
    await expect(current).to_have_text("1874")
    await expect(card).to_contain_text("The decoder was unsteady here: ")
    await expect(page.locator("#alerts")).to_contain_text("1874")

    await page.keyboard.press("b")
    await page.get_by_placeholder("Label").press_sequentially("bad 1 date")
    await page.keyboard.press("Enter")

    async def labelled():
        marks = (await tap.get(f"/api/scope/{turn['id']}")).json()["bookmarks"]
        return [(mark["index"], mark["label"]) for mark in marks] == [(YEAR, "bad 1 date")]

    await eventually(labelled)
    await expect(page.locator("#strip .bookmarked.current")).to_have_text("1874")
    await expect(page.locator("dialog, .fork :checked")).to_have_count(0)
    assert await axe() == []

    await page.keyboard.press("Escape")
    await page.keyboard.press("Space")
    await expect(current).to_have_text("iron.")
    await expect(page).to_have_url(re.compile("at=10"))
    await page.mouse.move(start["x"], start["y"] + 40)
    await expect(page.locator("#charts .hoverlayer")).to_contain_text("The")
    await page.mouse.click(start["x"], start["y"] + 40)
    await expect(current).to_have_text("The")


@pytest.mark.usefixtures("without_plotly")
async def test_branching_and_the_diff_need_no_charts(page, tap, upstream, turn, axe):
    await page.goto(f"{tap.viewer_url}/lab/?turn={turn['id']}")
    await expect(page.locator("#charts-note")).to_contain_text("the lab extra")
    await page.locator("#strip").get_by_text("1874").click()
    upstream.queue(Reply(" by the river, of iron."), Reply(" of iron."))
    await page.keyboard.press("2")
    second = await page.locator(".fork label:has(:checked) code").text_content()
    await page.keyboard.press("Enter")
    await expect(page.locator("#strip-b .differs")).to_have_text(["1874"])
    assert continued(upstream).endswith(f"built in{second.replace('␣', ' ')}")
    await expect(page.locator("#strip .forked.differs")).to_have_text("rival2")
    await expect(page.locator("#diff")).to_contain_text(f"First divergencetoken {YEAR}")
    await expect(page.locator(".lineage")).to_contain_text(re.compile("approximate.*takes no token ids"))
    assert await axe() == []
    await page.keyboard.press("d")
    await expect(page.locator("#strip-b")).to_be_hidden()
    await page.keyboard.press("d")
    await expect(page.locator("#strip-b")).to_contain_text("1874")

    await page.get_by_role("button", name="Rerun the parent unchanged").click()
    await expect(page.locator("#diff")).to_contain_text("none: the same text")
    await expect(page.locator("#tree ul ul li")).to_contain_text(["rival2", "Unchanged rerun"])


@pytest.mark.usefixtures("without_plotly")
async def test_branching_from_a_later_round_on_the_thoughts_page(page, tap, upstream, axe):
    upstream.queue(Reply("Let me look.", calls=[Call("look")]), BRIDGE, Reply(" of stone."), Reply(" of wood."))
    asked = [{"role": "user", "content": "When?"}]
    said = (await tap.ask(asked, stream=False)).json()["choices"][0]["message"]
    result = {"role": "tool", "tool_call_id": said["tool_calls"][0]["id"], "content": "nothing"}
    turn = await tap.record([*asked, said, result])
    assert len(turn["rounds"]) == 2
    own = page.get_by_label("Your own text")
    for choose, chosen in ((lambda: page.keyboard.press("1"), "rival1"), (lambda: own.fill(" as 1 said"), "as 1 said")):
        await page.goto(f"{tap.viewer_url}/thoughts/?turn={turn['id']}")
        await page.locator("[data-part=answer] .token", has_text="built").click()
        await choose()
        await expect(page.get_by_role("link", name="Check claims", include_hidden=True)).to_have_attribute(
            "href", f"/lab/claims/?turn={turn['id']}&start=1"
        )
        assert chosen != "rival1" or await axe() == []
        await page.keyboard.press("Enter")
        await expect(page.locator("#strip-b")).to_contain_text("1874")
        await expect(page.locator("#strip .current")).to_contain_text(chosen)
        assert re.search(f"was ?{chosen}$", continued(upstream))


@pytest.mark.usefixtures("without_plotly")
async def test_a_run_is_generated_stopped_exported_and_imported(page, tap, upstream):
    upstream.queue(Reply(["Once", " upon", Gate(), " a"]))
    await page.goto(f"{tap.viewer_url}/lab/")
    await page.locator("[name=prompt]").fill("Tell a story")
    await page.get_by_label("Seed").fill("0")
    await page.get_by_role("button", name="Generate").click()
    await expect(page.locator("#arriving")).to_have_text("Once upon")
    assert upstream.asked[-1].json["seed"] == 0
    await page.get_by_role("button", name="Stop").click()
    await expect(page.locator("#strip .token")).to_have_text(["Once", "upon"])

    async with page.expect_download() as download:
        await page.get_by_role("link", name="Export").click()
    run = json.loads((await (await download.value).path()).read_bytes())
    run["run_id"], run["meta"]["prompt"] = "elsewhere", "From a file"
    for content, words in ((b"nonsense", "JSON"), (json.dumps(run).encode(), "Imported 1 run")):
        await page.set_input_files("#file", {"name": "run.json", "mimeType": "application/json", "buffer": content})
        await expect(page.locator(".toast")).to_contain_text(words)
    await expect(page.locator(".prompt")).to_have_text("From a file")
    await page.get_by_role("button", name="Open").click()
    await page.locator("dialog .choice", has_text="Tell a story").click()
    await expect(page.locator(".prompt")).to_have_text("Tell a story")


@pytest.mark.usefixtures("without_plotly")
async def test_the_orbit_turns_and_the_unmeasured_has_no_risk(page, tap, upstream, turn):
    vectors = [{"embedding": [1, at % 2, at % 3, at]} for at, _ in enumerate(turn["rounds"][0]["tokens"])]
    upstream.pages["/v1/embeddings"] = raw_json({"data": vectors})
    plain = make_turn("Plain", "No figures.")
    with open_store(tap.data_dir) as db:
        store(db, plain)
    await page.goto(f"{tap.viewer_url}/lab/?turn={plain.id}&b=gone")
    await expect(page.get_by_role("alert")).to_contain_text("gone")
    await expect(page.locator("#marks")).to_contain_text("not the same as steady")
    await expect(page.locator("#run")).not_to_contain_text("Steady")

    tap.configure(f'embeddings.url = "{upstream.url}"')
    await page.goto(f"{tap.viewer_url}/lab/?turn={turn['id']}")
    space, pictures = page.locator("#space"), set()
    await expect(space).to_be_visible()
    for act in (
        space.hover,
        page.locator("#orbit").click,
        lambda: space.press("ArrowLeft"),
        page.locator("#forward").click,
    ):
        await act()
        pictures.add(await space.evaluate("(canvas) => canvas.toDataURL()"))
    assert len(pictures) == 4
    await expect(page.locator("#provenance")).not_to_contain_text("No embeddings")


@pytest.mark.usefixtures("without_plotly")
async def test_a_running_branch_says_its_prefix_once_and_a_failed_one_is_marked(page, tap, upstream, turn):
    gate = Gate()
    upstream.queue(raw_json({"error": "out of memory"}, 500), Reply([" of", gate, " stone."]))
    await page.goto(f"{tap.viewer_url}/lab/?turn={turn['id']}&at={YEAR}")
    await page.get_by_role("button", name="Rerun unchanged").click()
    await expect(page.locator("#job")).to_contain_text("Failed")
    await page.goto(f"{tap.viewer_url}/lab/?turn={turn['id']}")
    await expect(page.locator("#tree .bad")).to_have_text(["failed"])
    await page.locator("#tree").get_by_role("link", name="Unchanged rerun").click()
    await expect(page.locator("#unfinished")).to_contain_text("This branch failed")
    await page.get_by_role("button", name="Resume").click()
    await expect(page.locator("#arriving")).to_contain_text("1874 of")
    await page.goto(page.url.replace(page.url.partition("turn=")[2].partition("&")[0], turn["id"]))
    await expect(page.locator("#arriving mark")).to_have_text("1874")
    await expect(page.locator("#arriving")).to_have_text("Let me see.The <b>bridge</b> was built in 1874 of")
    gate.open()
    await expect(page.locator("#strip")).to_contain_text("stone")
    await expect(page.locator("#unfinished")).to_have_count(0)
