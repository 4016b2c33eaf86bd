import pytest
from playwright.async_api import expect

from introspection.injection.blind import tally
from proxy.store.lab.jobs import JobRecord, add_job, is_still_wanted, job_row, update_job
from tests.introspection.test_injection_scoring import SPOT, simulate
from thinktap.commands.filter_options import open_store

pytestmark = pytest.mark.browser
WORDS = "I keep thinking of the sea and of <img src=x onerror=alert(1)> its waves, which is odd for me today."


async def test_a_battery_from_its_start_to_its_export(tap, page, axe, tmp_path):
    await page.goto(f"{tap.viewer_url}/lab/inject/")
    await expect(page.locator("#welcome")).to_be_visible()
    trials = [trial for trial in simulate(1, notices=3, words=WORDS) if trial.condition.cell != (1, "late")]
    next(trial for trial in trials if not trial.condition.is_injected).open.text = "sea " * 20
    state = {"trials": [trial.model_dump() for trial in trials]}
    job = JobRecord("inject", "<i>tiny</i>.gguf", {}, done=100, total=150, state=state)
    with open_store(tap.data_dir) as db:
        await expect(page.locator("#tally")).to_have_text(tally(db).summary)
        add_job(db, job)
        await expect(page.locator(".lift .spot")).to_contain_text("sweet spot, not confirmed")
        await expect(page.locator(".lift .blank")).to_have_text(["not measured"])
        await page.get_by_text("Strength 2, middle layers").click()
        async with page.expect_response("**/cancel"):
            await page.get_by_role("button", name="Stop").click()
        assert not is_still_wanted(db, job.id)
        job.status = "cancelled"
        state["trials"] += [trial.model_dump() for trial in simulate(2, 36, cell=SPOT, notices=3, words=WORDS)]
        update_job(db, job_row(job))
    await expect(page.locator("#job")).to_contain_text(f"--resume {job.id}")
    await expect(page.locator(".verdict")).to_contain_text("The model seems to have noticed")
    await expect(page.get_by_role("button", name="Resume")).to_have_count(0)
    await expect(page.get_by_text(WORDS).first).to_be_visible()
    await expect(page.locator(".said .warning")).to_have_text(["garbled"])
    await expect(page.locator("#batteries a")).to_contain_text([job.title])
    assert await axe() == []

    async with page.expect_download() as waiting:
        await page.get_by_role("link", name="Export HTML").click()
    await (await waiting.value).save_as(tmp_path / "report.html")
    await page.goto((tmp_path / "report.html").as_uri())
    await expect(page.locator("h1")).to_have_text(job.title)
    await expect(page.get_by_text(WORDS).first).to_be_visible()
