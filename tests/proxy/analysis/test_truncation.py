import random

import pytest

from proxy.analysis.truncation import truncation
from proxy.records import ToolCall
from proxy.wire.dialects.base import Message, Request, Tool

TAGS = [("<think>", "</think>")]
WORDS = "one two three " * 2000


def render(messages):
    return "".join(f"<|im_start|>{each.role}\n{each.text}<|im_end|>\n" for each in messages) + "<|im_start|>assistant\n"


@pytest.mark.parametrize(
    "message",
    [
        Message("user", "a" + " " * 50_000 + "b"),
        Message("user", "=" * 20_000),
        Message("user", "我们今天去图书馆" * 200),
        Message("user", "नमस्ते दुनिया " * 400),
        Message("user", "def f(x):\n" + " " * 64 + "return x.strip()\n" * 200),
        Message("assistant", f"<think>{WORDS}</think>Yes."),
        Message("assistant", f"{WORDS}</think>Yes."),
        Message("tool", WORDS),
    ],
)
def test_a_low_count_alone_is_no_truncation(message):
    request = Request({}, [message, Message("user", "Well?")], [Tool("clock", WORDS)])
    assert truncation(request, 12, 1024, TAGS) is None


def test_a_size_that_was_passed_is_not_the_real_one():
    assert truncation(Request({}, [Message("user", WORDS)]), 6000, 1024, TAGS) is None


@pytest.mark.parametrize("seed", range(20))
def test_the_messages_that_are_missing_from_the_prompt_are_counted(seed):
    rng = random.Random(seed)
    texts = ["Go on.", "Go on. And then?", "Done.", "好的", "First\nthen more", "Go on. " * 40]
    for _ in range(20):
        system = [Message("system", "Go on. Be brief.")] * rng.randrange(2)
        chat = [Message(("user", "assistant")[n % 2], rng.choice(texts)) for n in range(rng.randrange(1, 8) * 2 + 1)]
        dropped = rng.randrange(len(chat))
        prompts = render(system + chat), render(system + chat[dropped:])
        cut = truncation(Request({}, system + chat), 500, 4096, TAGS, prompts)
        assert (cut.dropped_messages if cut else 0) == dropped


@pytest.mark.parametrize(
    ("shows_tools", "dropped"), [(False, 1), (False, 2), (False, 3), *((True, n) for n in range(1, 6))]
)
def test_calls_and_results_are_not_mistaken_for_earlier_words(shows_tools, dropped):
    chat = [Message("user", "Please read the notes. Done."), Message("assistant", "Which?"), Message("user", "Mine.")]
    chat += [Message("assistant", "", [ToolCall("read", "{}")]), Message("tool", "Done."), Message("assistant", "Ok.")]

    def prompt(messages):
        shown = [each for each in messages if shows_tools or (each.text and each.role != "tool")]
        return render([Message(each.role, each.text or "<call>read()</call>") for each in shown])

    cut = truncation(Request({}, chat), 500, 4096, TAGS, (prompt(chat), prompt(chat[dropped:])))
    assert cut.dropped_messages == dropped
