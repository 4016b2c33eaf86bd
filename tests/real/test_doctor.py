import pytest

pytestmark = pytest.mark.real


async def test_what_the_real_server_gives(start_tap, each_llama_url):
    tap = await start_tap(each_llama_url)
    response = await tap.http.post(tap.viewer_url + "/api/doctor", json={}, timeout=300)
    found = {finding["check"]: finding for finding in response.json()["sections"][1]["findings"]}
    assert [found[check]["status"] for check in ("reasoning", "probabilities", "thinking budget")] == ["ok"] * 3, found
    assert found["context"]["status"] == found["probabilities with tools"]["status"] == "ok"
    assert "ms a token" in found["cost of probabilities"]["detail"]
    assert found["tools"]["status"] == "ok" or "The server took the tool" in found["tools"]["detail"]
    assert (found["embeddings"]["cause"], "--embeddings" in found["embeddings"]["detail"]) == ("refused", True)
