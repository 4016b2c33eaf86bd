"""What the evaluations that ask a model have in common."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import click

from introspection.evaluation.questions import Question
from proxy.assist.prompts import with_closing_sentence
from proxy.recorder import Recorder
from proxy.records import Json
from proxy.runtime import Runtime
from proxy.store import database
from thinktap.commands.options import json_option, locations, open_config, thinking_option, together, upstream_option
from thinktap.output.terminal import progress_bar

Result = TypeVar("Result")

QUESTION_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
how_to_ask = together(
    click.option(
        "-n", "--limit", type=click.IntRange(1), help="Ask a fixed random sample of this many.  [default: all]"
    ),
    thinking_option,
    click.option("--budget", type=click.IntRange(0), help="Most thinking tokens, on llama-server."),
    click.option("--max-tokens", type=click.IntRange(1), default=2048, show_default=True, help="Thinking included."),
    click.option("--temperature", type=click.FloatRange(0), help="[default: the server's]"),
    click.option("--model", help="[default: the first that the server lists]"),
    click.option("--parallel", type=click.IntRange(1, 64), default=1, show_default=True, help="Questions at a time."),
    upstream_option,
    json_option,
    locations,
)
asking_options = together(click.argument("questions", type=QUESTION_FILE), how_to_ask)


@dataclass(frozen=True)
class Asking:
    """The values of `asking_options`."""

    questions: Path
    limit: int | None
    thinking: bool | None
    budget: int | None
    max_tokens: int
    temperature: float | None
    model: str | None
    parallel: int
    upstream: str | None
    as_json: bool
    config_path: Path | None
    data_dir: Path

    @property
    def settings(self) -> Json:
        """What each request holds besides its messages."""
        settings = {
            "model": self.model,
            "max_tokens": self.max_tokens,
            "temperature": self.temperature,
            "thinking_budget_tokens": self.budget,
            "chat_template_kwargs": None if self.thinking is None else {"enable_thinking": self.thinking},
        }
        given = {name: value for name, value in settings.items() if value is not None}
        return with_closing_sentence(given, self.budget)

    def choose(self, rows: list[Question]) -> list[Question]:
        return random.Random(0).sample(rows, self.limit) if self.limit and self.limit < len(rows) else rows

    def run(self, work: Callable[[Recorder, Callable[[int, int], None]], Awaitable[Result]]) -> Result:
        """`work` gets the means to ask, and a progress bar."""
        config_file = open_config(self.config_path, {"upstream.url": self.upstream, "thoughts.token_probs": True})

        async def with_runtime() -> Result:
            async with aclosing(Runtime(config_file, database.prepare(self.data_dir))) as runtime:
                with progress_bar("Asking") as progress:
                    return await work(Recorder(runtime), progress)

        return asyncio.run(with_runtime())
