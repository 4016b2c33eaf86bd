import pytest
from playwright.async_api import expect

from tests.support.script import raw_json

pytestmark = pytest.mark.browser


async def test_the_settings_page_tests_the_server_only_when_asked(tap, upstream, page, axe):
    upstream.pages["/v1/embeddings"] = raw_json({"error": {"message": "<b>no vectors</b>"}}, 501)
    await page.goto(tap.viewer_url + "/settings/")
    doctor = page.locator("#doctor")
    await expect(doctor).to_contain_text("llama-server, with tiny")
    assert not upstream.asked
    await doctor.get_by_role("button", name="Test the server").click()
    await expect(doctor).to_contain_text("The server refused (HTTP 501): <b>no vectors</b>")
    assert await axe() == []
