"""From deltas to a round: think tags, tool calls and the place of each token."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proxy.config.schema import THINK_TAGS
from proxy.records import Token
from proxy.wire.reply import Choice, Delta
from tests.support.properties import cut, cut_points, seeded


def tokens(*texts):
    return [Token(text, "other", logprob=-0.5) for text in texts]


def round_of(*deltas, opened=False, call=False):
    choice = Choice()
    choice.deltas = list(deltas)
    if call:
        choice.add_call(0, "a", "clock", "{}")
    return choice.to_round(THINK_TAGS, opened)


def measured(round_, part):
    return [token.text for token in round_.tokens if token.part == part and token.logprob is not None]


def assert_spelled(round_):
    for part, text in (("thinking", round_.reasoning), ("answer", round_.answer)):
        own = [token for token in round_.tokens if token.part == part]
        assert "".join(token.text for token in own) == text
        assert all(text.startswith(token.text, token.offset) for token in own)


INLINE = [
    ("Use a ``` block.\n</think>\n\n```\nx\n```", "Use a ``` block.", "```\nx\n```"),
    ("<think>The ` key it is.</think>Press `Esc`.", "The ` key it is.", "Press `Esc`."),
    ("Say `ls</think>`ls` lists.", "Say `ls", "`ls` lists."),
    ("<think>Open with ```py.\n</think>\nUse ``` to open it.", "Open with ```py.", "Use ``` to open it."),
    ("<think>```\n</think>\n```\nso</think>```py\nx", "```\n</think>\n```\nso", "```py\nx"),
    ("<think>```py\nx\n</think>\n```py\ny\n```", "```py\nx", "```py\ny\n```"),
    ("Like so: ```xml\n</think>\n```", "", "Like so: ```xml\n</think>\n```"),
    ("1. Do\n   ~~~\n   </think>\n   ~~~", "", "1. Do\n   ~~~\n   </think>\n   ~~~"),
    ("Call `s.split('</think>', 1)` on it.", "", "Call `s.split('</think>', 1)` on it."),
    ('{"closing":"</reasoning>","n":1}', "", '{"closing":"</reasoning>","n":1}'),
    ('[{"a":"\\"</think> cut', "", '[{"a":"\\"</think> cut'),
    ('{"n":1} fits.</think>{"n":1}', '{"n":1} fits.', '{"n":1}'),
    ("<think>sum</think>Nine.", "sum", "Nine."),
    ("\n<think>\nsum\n</think>\n\nNine.", "sum", "Nine."),
    ("[THINK]hm[/THINK]Yes", "hm", "Yes"),
    ("two and two</think>Four.", "two and two", "Four."),
    ("<think>never done", "never done", ""),
    ("<think></think>Hi", "", "Hi"),
    ("Less-than is written <", "", "Less-than is written <"),
    ("Close it with `</think>`.", "", "Close it with `</think>`."),
    ("```xml\n</think>\n```", "", "```xml\n</think>\n```"),
    ("```xml\n</think>", "", "```xml\n</think>"),
    ("Wrap it in <think> and </think>.", "", "Wrap it in <think> and </think>."),
    ("<think>say `</think>` now</think>Done", "say `</think>` now", "Done"),
    ("<think>a</think>b</think>c<think>d", "a", "b</think>c<think>d"),
    ("<think>a</reasoning>b</think>c", "a</reasoning>b", "c"),
    ("<think>```py\nx = 1\n</think>One.", "```py\nx = 1", "One."),
    ("<think>a</think>think> is a tag's end", "a", "think> is a tag's end"),
]


@pytest.mark.parametrize(("text", "reasoning", "answer"), INLINE)
@seeded
@given(points=cut_points, blocking=st.booleans())
def test_inline_thinking_however_it_is_cut(text, reasoning, answer, points, blocking):
    pieces = cut(text, points)
    deltas = [Delta("", text, tokens(*pieces))] if blocking else [Delta("", piece, tokens(piece)) for piece in pieces]
    round_ = round_of(*deltas)
    assert (round_.reasoning, round_.answer) == (reasoning, answer)
    assert_spelled(round_)


@pytest.mark.parametrize(
    ("field", "content", "reasoning", "answer"),
    [
        ("x", "<think>x</think>Hi", "x", "Hi"),
        ("x", "</think>\n\nHi", "x", "Hi"),
        ("x", "So </think>yes </think>", "x", "So yes </think>"),
        ("x", " Hi ", "x", " Hi "),
    ],
)
def test_tags_after_a_reasoning_field(field, content, reasoning, answer):
    round_ = round_of(Delta(field), Delta("", content))
    assert (round_.reasoning, round_.answer) == (reasoning, answer)


def test_a_block_that_the_prompt_opened_and_nothing_closed():
    assert round_of(Delta("", "still going"), opened=True).reasoning == "still going"


@pytest.mark.parametrize(
    ("deltas", "thinking", "answer"),
    [
        ([Delta("hm", "Yes", tokens("<think>", "hm", "</think>", "Yes", ""))], ["hm"], ["Yes"]),
        ([Delta("so.", "think", tokens("so", ".</", "think", ">", "\n\n", "think"))], ["so", "."], ["think"]),
        ([Delta("Yes", "Yes", tokens("Yes"))], [], ["Yes"]),
        ([Delta("", "It is a cat is", tokens(" is"))], [], [" is"]),
        ([Delta("hm"), Delta("", "Yes", tokens("Yes"))], [], ["Yes"]),
        ([Delta("", "<time", tokens("time"))], [], ["time"]),
        ([Delta(tokens=tokens("Hi")), Delta("", "Hi"), Delta("", "!", tokens("!"))], [], ["Hi", "!"]),
        ([Delta("ok", "", tokens("ok", "</think>", "Hi")), Delta("", "Hi")], ["ok"], ["Hi"]),
        ([Delta("", "a b c d", tokens("a", " c", " d"))], [], ["a", " c", " d"]),
    ],
)
def test_tokens_that_do_not_line_up_with_the_text(deltas, thinking, answer):
    round_ = round_of(*deltas)
    assert (measured(round_, "thinking"), measured(round_, "answer")) == (thinking, answer)
    assert_spelled(round_)


def test_a_blocking_call_takes_the_tokens_after_the_text():
    round_ = round_of(Delta("", "Wait.", tokens("Wait", ".", "<tool_call>", "{}", "."), True), call=True)
    assert (measured(round_, "answer"), measured(round_, "tool_call")) == (["Wait", "."], ["<tool_call>", "{}", "."])


@seeded
@given(
    st.lists(st.tuples(st.sampled_from([" the", " a", "\n", "é", "日本", "."]), st.booleans()), min_size=1), st.data()
)
def test_missing_entries_never_shift_the_others(steps, data):
    thought = data.draw(st.integers(0, len(steps)))
    deltas = [
        Delta(*((text, "") if index < thought else ("", text)), [Token(text, "other", id=index)] if kept else None)
        for index, (text, kept) in enumerate(steps)
    ]
    placed = [token for token in round_of(*deltas).tokens if token.id is not None]
    assert len(placed) == sum(kept for _, kept in steps)
    for token in placed:
        part, first = ("thinking", 0) if token.id < thought else ("answer", thought)
        assert (token.part, token.offset) == (part, sum(len(text) for text, _ in steps[first : token.id]))


_scraps = st.lists(st.sampled_from(["<think>", "</think>", "</", "a", " ", "\n", "`"]), max_size=3).map("".join)


@seeded
@given(st.lists(st.tuples(_scraps, _scraps, st.lists(_scraps, min_size=1, max_size=3), st.booleans()), min_size=1))
def test_tokens_spell_the_text_whatever_a_server_sends(steps):
    assert_spelled(round_of(*(Delta(r, c, tokens(*texts), call) for r, c, texts, call in steps)))
