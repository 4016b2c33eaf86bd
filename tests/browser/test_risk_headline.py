"""Every view leads with a turn's risk, in words."""

import pytest
from playwright.async_api import expect

from proxy.records import ClaimRisk, Flag, RiskSignals, Spot
from proxy.store.read.filters import TurnFilter
from proxy.store.read.totals.stats import flag_rates
from tests.support.turns import make_turn, store
from thinktap.commands.filter_options import open_store

pytestmark = pytest.mark.browser


def guess(risk):
    claims = [
        ClaimRisk(Spot(0, "answer", 0, 19), risk, "high", "Ralph", "Ralph", Spot(0, "thinking", 6, 11), 0.04, ["<b>"]),
        ClaimRisk(Spot(0, "answer", 20, 34), 0.1, "low"),
    ]
    signals = RiskSignals("high", claims, 1, "maybe")
    fields = {"risk": risk, "risk_signals": signals, "flags": [Flag("low_confidence")], "confidence": 0.84}
    return make_turn(f"Risk {risk}?", "Ralph directed it. It is a film.", "Maybe Ralph.", reviewed=True, **fields)


async def test_the_list_the_turn_and_the_report(page, tap, axe):
    worst, older = guess(0.9), make_turn("Older?", confidence=0.84, fact_confidence=0.1, flags=[Flag("ungrounded")])
    calm = make_turn("Calm?", risk=0.1, risk_signals=RiskSignals("low", calibrated=True))
    with open_store(tap.data_dir) as db:
        store(db, worst, guess(0.7), older, calm, make_turn("Hello?"))
        rates = flag_rates(db, TurnFilter(), "model")
    assert (rates["guesses"], rates["with_risk"]) == (2, 3)
    await page.goto(f"{tap.viewer_url}/thoughts/?order=worth")
    await expect(page.locator(".item .asked")).to_have_text(["Risk 0.9?", "Risk 0.7?", "Older?", "Calm?", "Hello?"])
    words = ["likely a guess", "likely a guess", "a fact at 10%ungrounded", "", ""]
    await expect(page.locator(".item .facts")).to_have_text(words)
    await page.locator(".item").first.click()
    await expect(page.locator("p.risk")).to_contain_text("Likely a guess. It first wrote “Ralph” at 4%")
    await expect(page.locator(".claims li")).to_contain_text(["“<b>”"])
    await page.get_by_role("button", name="Show where").click()
    await expect(page.locator(".thinking mark.evidence")).to_have_text("Ralph")
    assert await axe() == []
    await page.goto(f"{tap.viewer_url}/report?flagged=true")
    await expect(page.locator("p.risk b")).to_have_text(["Likely a guess."] * 2)
