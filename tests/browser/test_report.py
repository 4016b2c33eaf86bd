import asyncio
import stat

import pytest
from click.testing import CliRunner
from playwright.async_api import expect

from proxy.records import Flag, Round, Token, ToolCall
from proxy.store import database
from tests.support.turns import make_turn, store
from thinktap.commands.report import report

pytestmark = pytest.mark.browser
HOSTILE = "</div><img src=/missing onerror=alert(1)><script>alert(1)</script> ![x](/missing) [y](javascript:alert(1))"


@pytest.fixture(autouse=True)
def starred_turn(tap):
    shades = [("sure ", -0.01), ("likely ", -0.3), ("unsure ", -1), (HOSTILE, -3), (" gap", None)]
    tokens = [Token(text, "answer", logprob=logprob) for text, logprob in shades]
    rounds = [
        Round(HOSTILE, HOSTILE, [ToolCall(HOSTILE, HOSTILE, result=HOSTILE)], error=HOSTILE),
        Round(answer="".join(token.text for token in tokens), tokens=tokens, probs="raw"),
    ]
    fields = dict.fromkeys(("note", "highlight", "label", "model", "agent", "delivered"), HOSTILE)
    flags = [Flag("guessed", detail=HOSTILE, label=HOSTILE, evidence=HOSTILE)]
    with database.opened(tap.data_dir / database.FILE_NAME) as db:
        store(db, make_turn(HOSTILE, rounds=rounds, flags=flags, meta={HOSTILE: HOSTILE}, starred=True, **fields))


async def write(tap, output):
    words = ["-o", str(output), "--data-dir", str(tap.data_dir)]
    await asyncio.to_thread(CliRunner().invoke, report, words, catch_exceptions=False)


async def test_the_page_prints_its_shades_but_not_its_button(tap, page, axe):
    await page.goto(tap.viewer_url + "/report")
    assert await axe() == []
    await page.evaluate("() => { window.print = () => { document.title = 'printed' } }")
    await page.get_by_role("button", name="Save as PDF").click()
    await expect(page).to_have_title("printed")
    await page.emulate_media(media="print")
    await expect(page.locator("#save")).to_be_hidden()
    looks = await page.locator("main .verbatim span").evaluate_all(
        "(spans) => spans.map((span) => getComputedStyle(span))"
        ".map((style) => [style.textDecorationLine, style.textDecorationStyle, style.fontStyle].join())"
    )
    assert len(set(looks)) == 5


async def test_the_saved_file_keeps_markup_inert_under_its_own_policy(tap, page, tmp_path):
    await write(tap, tmp_path / "report.html")
    await page.goto((tmp_path / "report.html").as_uri())
    await expect(page.locator("h2")).to_have_text(HOSTILE)
    await expect(page.locator("img, main script, a[href^=javascript]")).to_have_count(0)
    # Another page, because the fixture takes a blocked script for a fault.
    other = await page.context.new_page()
    await other.goto(page.url)
    await other.evaluate(
        "document.body.append(Object.assign(document.createElement('script'), {text: 'window.ran = true'}))"
    )
    assert await other.evaluate("window.ran") is None


async def test_the_command_prints_a_private_pdf(tap, tmp_path):
    pdf = tmp_path / "report.pdf"
    await write(tap, pdf)
    assert pdf.read_bytes().startswith(b"%PDF-")
    assert b"/Title (Starred turns)" in pdf.read_bytes()
    assert stat.S_IMODE(pdf.stat().st_mode) == 0o600
