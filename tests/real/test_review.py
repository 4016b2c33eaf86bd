import re

import pytest

pytestmark = pytest.mark.real

# The wording is scripted, and both years are the model's own.
GRAMMAR = r"""root ::= sentence "\n</think>\n\n" sentence
sentence ::= "The Orvane bridge was built in 1" [0-9]{3} "."
"""


async def test_a_year_that_was_guessed_in_the_thinking_is_flagged(start_tap, each_llama_url):
    tap = await start_tap(each_llama_url)
    # A grammar would make it a structured request, and those have no risk.
    settings = {"grammar": GRAMMAR, "temperature": 0, "max_tokens": 80, "headers": {"X-Thinktap-Kind": "chat"}}
    turn = await tap.record("When was the Orvane bridge built?", **settings)
    [round_], [year] = turn["rounds"], turn["specifics"]
    assert re.findall(r"\d{4}", round_["reasoning"]) == [year["text"]]
    copied = [t["logprob"] for t in round_["tokens"] if t["part"] == "answer" and t["text"].isdigit()]
    assert min(copied) > -0.5
    assert (year["first"]["part"], turn["fact_confidence"]) == ("thinking", year["probability"])
    flagged = {flag["code"]: flag["evidence"] for flag in turn["flags"] if flag["severity"] == "warning"}
    assert year["text"] in flagged["low_confidence"]
    assert flagged["ungrounded"] == year["text"]
