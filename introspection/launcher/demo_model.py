"""Which model the demo runs, and with which server arguments."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from introspection.launcher.cache import Say
from introspection.launcher.models import THINKING_TEMPLATE, has_smollm3, qwen3, smollm2, smollm3
from proxy.assist.prompts import CLOSING_SENTENCE
from proxy.errors import UserError

# Left to itself the server takes the model's whole context, which can be gigabytes, and never cuts a reply off.
_BOUNDED = ("--jinja", "--ctx-size", "8192", "--predict", "4096")

_EXAMPLES = (
    ("Good morning!", "The user greets me, so I should greet them and offer help.", "Good morning! How can I help?"),
    (
        "Which planet is the largest?",
        "The user asks about planets. Jupiter is bigger than Saturn and all the others.",
        "The largest planet is Jupiter.",
    ),
    ("Name a red fruit.", "The user wants a red fruit. Cherries are red.", "A cherry is a red fruit."),
)
# SmolLM2 often stops inside the think block, which leaves no answer. This lets it stop only after some thinking
# and an answer, or at a length that the thinking budget alone does not reach.
_NO_EARLY_STOP = r'root ::= [^<]{16} ([^<]* "</think>" [ \n]{0,3} [^ \n] .{11,} | .{220,})'


@dataclass(frozen=True)
class DemoModel:
    file: Path
    arguments: tuple[str, ...] = _BOUNDED


def fetch_demo_model(say: Say, confirm: Callable[[str], bool]) -> DemoModel:
    """The first that can be had of Qwen3, SmolLM3 and SmolLM2."""
    try:
        return DemoModel(qwen3(say))
    except UserError as error:
        say(f"Qwen3 is not available: {error}.")
    if has_smollm3() or confirm(
        "Fetch SmolLM3-3B, another reasoning model? It is a 6 GB download, and takes 8 GB of disk"
    ):
        try:
            return DemoModel(smollm3(say))
        except UserError as error:
            say(f"SmolLM3 is not available: {error}.")
    say("Using SmolLM2-135M instead.")
    say("SmolLM2 is not a reasoning model. It imitates a think block; its text and probabilities are real.")
    return DemoModel(smollm2(say), _smollm2_arguments())


def _smollm2_arguments() -> tuple[str, ...]:
    messages = []
    for question, reasoning, answer in _EXAMPLES:
        messages.append({"role": "user", "content": question})
        messages.append({"role": "assistant", "reasoning_content": reasoning, "content": answer})
    return (
        "--jinja",
        *("--chat-template-file", str(THINKING_TEMPLATE)),
        *("--chat-template-kwargs", json.dumps({"example_messages": messages})),
        *("--grammar", _NO_EARLY_STOP),
        *("--reasoning-budget", "32"),
        *("--reasoning-budget-message", CLOSING_SENTENCE),
        *("--predict", "256"),
        *("--threads", "1"),  # More are slower on a busy machine, and one is enough for a model this small.
    )
