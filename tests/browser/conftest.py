"""A real Chromium. Each test fails on a script error, a blocked load, or a request to another machine."""

import shutil
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.async_api import Error, async_playwright, expect
from playwright.sync_api import sync_playwright

from tests.support.script import PATIENCE

AXE = Path(__file__).parents[2] / "node_modules/axe-core/axe.min.js"
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
UNWANTED_FEATURES = [
    # Even a headless window loads its address bar's pop-ups, which takes more work than most tests.
    *("WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "WebUIOmniboxFullPopup"),
    # Our switch replaces Playwright's, so what matters of that is repeated: no swallowed input, no calls home.
    *("PaintHolding", "AvoidUnnecessaryBeforeUnloadCheckSync", "DestroyProfileOnBrowserClose", "HttpsUpgrades"),
    *("AimEnabled", "LensOverlay", "MediaRouter", "NetworkTimeServiceQuerying", "OptimizationHints"),
    *("PreconnectToSearch", "AvoidCorsURLLoaderRestartOnRedirect"),
]
expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture(scope="session")
def chromium():
    """The program on PATH, or else None, which to Playwright means its own download."""
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not program:
        try:
            with sync_playwright() as playwright:
                playwright.chromium.launch(args=QUIET).close()
        except Error:  # It was not downloaded, or it lacks system libraries.
            pytest.skip("needs Chromium")
    return program


@pytest.fixture
async def page(chromium, start_tap):  # after start_tap, so that the browser closes before thinktap does
    async with async_playwright() as playwright:
        switches = [*QUIET, "--disable-features=" + ",".join(UNWANTED_FEATURES)]
        browser = await playwright.chromium.launch(executable_path=chromium, args=switches)
        permissions = ["clipboard-read", "clipboard-write"]
        page = await (
            await browser.new_context(viewport={"width": 1440, "height": 900}, permissions=permissions)
        ).new_page()
        page.set_default_timeout(PATIENCE * 1000)
        faults = []
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on(
            "request", lambda sent: urlsplit(sent.url).hostname not in (None, "127.0.0.1") and faults.append(sent.url)
        )
        yield page
        await browser.close()
    assert not faults


@pytest.fixture
def axe(page):
    """Gives the serious and critical faults of the page as it stands, in light and in dark."""
    if not AXE.exists():
        pytest.skip("needs axe-core from npm")

    async def faults():
        await page.evaluate(AXE.read_text(encoding="utf-8"))
        found = []
        for scheme in ("dark", "light"):
            await page.emulate_media(color_scheme=scheme)
            violations = await page.evaluate("axe.run({preload: false}).then((result) => result.violations)")
            grave = [each for each in violations if each["impact"] in ("serious", "critical")]
            found += [(scheme, each["id"], each["nodes"][0]["html"]) for each in grave]
        return found

    return faults
