import re

import pytest
from playwright.async_api import expect

from proxy.store.lab.jobs import JobRecord, add_job
from tests.support.script import Gate, Reply

pytestmark = pytest.mark.browser
DRAFT = "The <b>tower</b> opened in 1889. It was built by Gustave Koechlin."


async def test_a_claim_check_a_retraction_and_two_live_runs(tap, upstream, page, axe):
    probes = ["1889", "In 1889.", "I don't know.", "Jean Nouvel", "<i>Stephen Sauvestre</i>", "Koechlin"]
    upstream.queue(*map(Reply, [DRAFT, *probes, *probes, DRAFT, "It opened in 1889, thanks to Koechlin."]))
    await tap.ask("Tell me about the tower.")
    turn_id = (await tap.only_turn())["id"]
    await page.goto(f"{tap.viewer_url}/lab/claims/?turn={turn_id}&start=1")
    await expect(page.locator("#job")).to_contain_text("Finished")
    await page.goto(f"{tap.viewer_url}/lab/claims/?turn={turn_id}")
    await expect(page.locator(".evidence")).to_contain_text(["<b>tower</b>", "<i>Stephen"])
    await expect(page.locator("#earlier li")).to_have_count(1)
    card = (await tap.get("/api/jobs/" + page.url.partition("job=")[2])).json()["state"]["cards"][0]

    await page.get_by_role("button", name="Retract").click()
    await expect(page.locator("#job")).to_contain_text("Finished")
    await expect(page.locator("#shown .card").first).to_contain_text("To be withdrawn, but still there: Gustave")
    await expect(page.locator("#shown h3")).to_have_count(7)
    await expect(page.locator("main")).not_to_contain_text(re.compile("[a-z]_[a-z]"), use_inner_text=True)
    assert await axe() == []

    gate = Gate()
    upstream.queue(Reply("It is very tall."), Reply(["It", " is", gate, " high."]))
    await page.get_by_label("Experiment").select_option("live")
    await page.get_by_role("textbox", name="Prompt", exact=True).fill("How is the tower?")
    await page.get_by_role("button", name="Start").click()
    await expect(page.locator(".pair .verbatim")).to_have_text(["It is very tall.", "It is"])
    gate.open()
    await expect(page.locator(".pair")).to_contain_text("the second run is no correction")

    run = {"turn_id": turn_id, "text": DRAFT, "mean_risk": 0.4, "card": card}
    tried = {"index": 4, "before": "The", "original": run, "candidates": [run | {"card": None}], "accepted": None}
    state = {"baseline": run, "second": run | {"label": "replay"}, "interventions": [tried | {"why": "No better."}]}
    job = JobRecord("live", "The tower", {}, status="done", state=state)
    with tap.database() as db:
        add_job(db, job)
    await page.goto(f"{tap.viewer_url}/lab/claims/?job={job.id}")
    await expect(page.locator(".candidate")).to_contain_text(["Asked blind", "No claim was checked"])
    diff = page.get_by_role("link", name="Diff the two runs")
    await expect(diff).to_have_attribute("href", f"/lab/?turn={turn_id}&b={turn_id}")


async def test_choosing_a_follow_up_on_a_phone(tap, upstream, page):
    upstream.queue(Reply("It opened in 1889."), *[Reply("1889")] * 3)
    said = [("user", "Where is the tower?"), ("assistant", "In Paris."), ("user", "And when?")]
    await tap.record([{"role": role, "content": text} for role, text in said])
    await page.set_viewport_size({"width": 390, "height": 500})
    await page.goto(f"{tap.viewer_url}/lab/claims/")
    await expect(page.get_by_text("The lab is experimental")).to_be_visible()
    await page.get_by_role("button", name="Choose a turn").click()
    await page.locator("dialog .choice", has_text="And when?").click()
    await expect(page.locator("#warning")).to_contain_text("cannot be checked blind")
    await page.locator("summary", has_text="Settings").click()
    await page.get_by_role("button", name="Start").click()
    await expect(page.locator("#shown .follow-up")).to_be_in_viewport()

    await page.get_by_label("Experiment").select_option("live")
    await page.get_by_role("textbox", name="Prompt", exact=True).fill(" ")
    await page.get_by_role("button", name="Start").click()
    await expect(page.locator(".toast")).to_have_text("The prompt is missing.")
