"""A budget on the real servers. SmolLM2 never ends its thinking unaided."""

import pytest

from proxy.assist.prompts import CLOSING_SENTENCE

pytestmark = pytest.mark.real
BUDGET = "adaptive.enabled = true\nadaptive.first_budget = 6"
# Without the end token, so that an answer follows.
ASKED = {"temperature": 0, "logit_bias": [[2, False]]}


def note(turn):
    return next(flag["detail"] for flag in turn["flags"] if flag["code"] == "thinking_cut")


@pytest.mark.parametrize("stream", [True, False])
async def test_our_budget_ends_with_a_sentence_that_is_not_scored(start_tap, current_llama_url, stream):
    tap = await start_tap(upstream_url=current_llama_url)
    tap.configure(BUDGET)
    turn = await tap.record("Why is the sky blue?", stream=stream, max_tokens=36, **ASKED)
    [round_] = turn["rounds"]
    assert round_["reasoning"].rstrip().endswith(CLOSING_SENTENCE.strip())
    forced = [token["text"] for token in round_["tokens"] if token["forced"] and token["part"] == "thinking"]
    assert "".join(forced).strip() == CLOSING_SENTENCE.strip()
    assert note(turn).startswith("A budget of 6 tokens ended the thinking.") and turn["highlight"] == ""


async def test_an_older_build_takes_no_sentence_and_the_note_says_so(start_tap, llama_url):
    tap = await start_tap(upstream_url=llama_url)
    tap.configure(BUDGET)
    assert "--reasoning-budget-message" in note(await tap.record("Why is the sky blue?", max_tokens=14, **ASKED))
