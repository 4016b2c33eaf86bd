import pytest

from tests.support.process import thinktap

pytestmark = [pytest.mark.real, pytest.mark.slow]


async def test_speculative_decoding_is_named_wherever_probabilities_are_promised(
    start_tap, start_current_llama, llama_model
):
    url = start_current_llama("--model-draft", llama_model, "--ctx-size", 1024, "--parallel", 1)
    tap = await start_tap(url, process=True)
    turn = await tap.record("Count from 1 to 20.", max_tokens=12, temperature=0)
    assert "speculative decoding" in (await thinktap(tap, "show", turn["id"])).out
    assert "--model-draft" in (await tap.get(f"/thoughts/turn/{turn['id']}")).json()["speculation"]
    for method, effect in (("GET", "most tokens"), ("POST", "of 16 tokens")):
        response = await tap.http.request(method, tap.viewer_url + "/api/doctor", json={}, timeout=300)
        [gap] = [each for each in response.json()["sections"][1]["findings"] if "speculative" in each["detail"]]
        assert (gap["status"], effect in gap["detail"]) == ("gap", True), gap
    await tap.prints("for few tokens: the server uses speculative decoding")
