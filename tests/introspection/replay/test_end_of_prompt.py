import pytest

from introspection.replay.rescoring.reply import _without_end_of_prompt
from proxy.records import Round, Token, Usage


@pytest.mark.parametrize(("counted", "finish", "kept"), [(3, "stop", 2), (2, "length", 2), (4, "stop", 3)])
def test_leading_spacing_is_the_prompts_only_if_the_servers_count_says_so(counted, finish, kept):
    tokens = [Token("\n", "answer"), Token("Yes", "answer", 1, -0.1, 7), Token(".", "answer", 4, -0.1, 13)]
    round_ = Round(answer="\nYes.", finish_reason=finish, usage=Usage(completion_tokens=counted), tokens=tokens)
    assert _without_end_of_prompt(round_).tokens == tokens[-kept:]
