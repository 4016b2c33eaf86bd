"""The ids before a fork, where a stream lost some. The tokeniser is a stand-in with whole think tags."""

import re
from datetime import UTC, datetime

import pytest

from introspection.scope.prefix import prefix_of
from proxy.records import Round, Token, Turn, Usage

PIECES = ["Q", "<think>", "</think>", "\n", "\n\n", "Hm", ".", ".\n", "Yes"]


class Tokeniser:
    async def templated(self, body):
        return "Q"

    async def ids(self, text, is_prompt=False):
        return [PIECES.index(piece) for piece in re.findall(r"</?think>|\.\n|\n\n|Hm|Yes|.|\n", text)]

    async def text(self, ids):
        return "".join(PIECES[each] for each in ids)


def listed(part, *texts):
    return [Token(text, part, id=PIECES.index(text)) for text in texts]


async def rebuilt(tokens, counted, count=None):
    """`counted` includes the end token."""
    reasoning = "".join(token.text for token in tokens if token.part == "thinking")
    round_ = Round(reasoning=reasoning, finish_reason="stop", usage=Usage(completion_tokens=counted), tokens=tokens)
    turn, tags = Turn(datetime.now(UTC), "Q", [round_]), (("<think>", "</think>"),)
    prefix = await prefix_of(Tokeniser(), turn, round_, len(tokens) if count is None else count, tags)
    return await Tokeniser().text(prefix.written), prefix.guesses_spacing


WHOLE = "<think>\nHm.\n</think>\n\nYes"
THOUGHT, BARE, YES = listed("thinking", "\n", "Hm", ".\n"), listed("thinking", "Hm", "."), listed("answer", "Yes")
TRIMMED = Token(".", "thinking", id=PIECES.index(".\n"))


@pytest.mark.parametrize(
    ("tokens", "counted", "text", "is_guess"),
    [
        ([*THOUGHT, *listed("answer", "\n\n"), *YES], 8, WHOLE, False),
        ([*THOUGHT, *listed("other", "\n\n"), *YES], 8, WHOLE, False),
        ([*THOUGHT, *listed("other", "\n\n"), *YES], 20, WHOLE, False),
        ([*listed("other", "\n"), *BARE, *listed("other", "\n", "\n\n"), *YES], 9, WHOLE, False),
        ([*THOUGHT[:2], TRIMMED, *YES], 20, WHOLE, True),
        ([*BARE, *YES], 9, WHOLE, True),
        ([*BARE, *YES], 6, "<think>Hm.</think>Yes", False),
        ([*BARE, *YES], None, "<think>Hm.</think>Yes", False),
    ],
)
async def test_spacing_is_added_only_where_it_is_lacking_and_was_counted(tokens, counted, text, is_guess):
    assert await rebuilt(tokens, counted) == (text, is_guess)


async def test_a_fork_in_the_thinking_has_no_closing_tag():
    assert await rebuilt([*THOUGHT, *YES], 8, 2) == ("<think>\nHm", False)


@pytest.mark.parametrize(("counted", "count", "text"), [(3, 3, "Yes."), (3, 2, "Yes"), (4, 3, "\nYes.")])
async def test_leading_spacing_is_the_prompts_only_if_the_servers_count_says_so(counted, count, text):
    assert (await rebuilt([Token("\n", "answer"), *listed("answer", "Yes", ".")], counted, count))[0] == text
