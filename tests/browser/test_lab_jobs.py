"""What every page that runs a job does alike."""

import pytest
from playwright.async_api import expect

from proxy.config.loader import ConfigFile
from proxy.store.lab.jobs import JobRecord, add_job
from tests.support.script import Gate, Reply

pytestmark = pytest.mark.browser


@pytest.mark.parametrize("path", ["", "claims/", "reflect/"])
async def test_a_double_click_a_restart_a_resume_and_a_deletion(tap, upstream, page, monkeypatch, path):
    monkeypatch.setattr("viewer.pages.find_spec", lambda name: None)
    upstream.queue(Reply(["It", " is", gate := Gate()]), Reply("It is tall."))
    await page.goto(f"{tap.viewer_url}/lab/{path}")
    if path == "claims/":
        await page.get_by_label("Experiment").select_option("retract")
    elif path:
        await page.get_by_label("Iterations").fill("1")
    await page.locator("[name=prompt], [name=question]").fill("How is the tower?")
    await page.locator("main form .primary").dblclick()
    await gate.reached()
    await expect(page.get_by_role("button", name="Stop")).to_be_visible()
    assert len((await tap.get("/api/jobs")).json()["jobs"]) == 1

    port = {"viewer.port": int(tap.viewer_url.rpartition(":")[2])}
    monkeypatch.setattr("tests.support.tap.ConfigFile", lambda file, given: ConfigFile(file, given | port))
    await tap.stop()
    await expect(page.locator("#job")).to_contain_text("not answering")
    await tap.start()
    await expect(page.locator("#job")).to_contain_text("Interrupted")
    await expect(page.locator("main")).not_to_contain_text("running", ignore_case=True, use_inner_text=True)
    await page.reload()
    await page.get_by_role("button", name="Resume").dblclick()
    await expect(page.locator("#job")).to_contain_text("Finished")
    await expect(page.locator("main")).to_contain_text("It is tall.")

    await page.get_by_role("button", name="Delete…").click()
    await expect(page.get_by_role("dialog")).to_contain_text(f"The {len(upstream.asked)} turns that it made will be")
    await page.get_by_role("button", name="Delete the job").click()
    await expect(page.locator("#earlier")).to_have_text("Nothing yet.")
    with tap.database() as db:
        assert db.execute("SELECT count(*) FROM turns").fetchone() == (0,)


async def test_the_list_follows_a_job_that_is_not_open(tap, page):
    with tap.database() as db:
        add_job(db, JobRecord("live", "The tower", {}))
    await page.goto(f"{tap.viewer_url}/lab/claims/")
    await expect(page.locator("#earlier")).to_contain_text("running")
    with tap.database() as db:
        db.execute("UPDATE jobs SET alive_at = 0")
    await expect(page.locator("#earlier")).to_contain_text("interrupted")
