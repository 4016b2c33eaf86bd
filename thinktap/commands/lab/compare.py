"""`thinktap compare`."""

import asyncio
import textwrap
from collections.abc import Iterator
from contextlib import aclosing
from dataclasses import asdict
from pathlib import Path
from urllib.parse import urlencode

import click

from introspection.replay.comparison import Comparison, Side
from introspection.replay.one_prompt import ORIGIN, ask_both
from proxy.config.schema import server_root
from proxy.recorder import Recorder
from proxy.records import Json, to_json
from proxy.runtime import Runtime
from proxy.store import database
from thinktap.commands.options import json_option, locations, open_config
from thinktap.output.terminal import one_line, printable
from thinktap.runtime.links import viewer_url

_VERDICTS = {
    "same": "The answers agree.",
    "different": "The answers disagree.",
    "unclear": "It is unclear whether the answers agree.",
}
_WIDTH = 300


@click.command()
@click.argument("prompt")
@click.option("--model", "models", metavar="NAME", multiple=True, help="Give it twice.")
@click.option(
    "--upstream",
    "urls",
    metavar="URL",
    multiple=True,
    help="Once for both models, or twice in their order.  [default: the server that lists the model]",
)
@click.option("--system", metavar="TEXT", help="A system prompt for both.")
@click.option("--max-tokens", type=click.IntRange(1, 2**31), default=2048, show_default=True, help="Thinking included.")
@json_option
@locations
def compare(
    prompt: str,
    models: tuple[str, ...],
    urls: tuple[str, ...],
    system: str | None,
    max_tokens: int,
    as_json: bool,
    config_path: Path | None,
    data_dir: Path,
) -> None:
    """Run one prompt on two models, and show where they differ."""
    if len(models) != 2 or not all(models):
        raise click.UsageError("give --model twice, with a name each time")
    if len(urls) > 2:
        raise click.UsageError("give --upstream once for both models, or twice")
    if not prompt.strip():
        raise click.UsageError("the prompt is empty")
    try:
        "".join((prompt, system or "", *models)).encode()
        roots = [server_root(url) for url in urls]
    except UnicodeEncodeError:
        raise click.UsageError("the prompt, the system prompt and the models' names must be UTF-8") from None
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--upstream") from None
    config_file = open_config(config_path, {"upstream.url": roots[0] if len(roots) == 1 else None})
    messages = [{"role": role, "content": text} for role, text in (("system", system), ("user", prompt)) if text]
    body: Json = {"messages": messages, "max_tokens": max_tokens}

    async def run() -> Comparison:
        async with aclosing(Runtime(config_file, database.prepare(data_dir))) as runtime:
            return await ask_both(Recorder(runtime), body, models, roots)

    result, config = asyncio.run(run()), config_file.current()
    link = None
    if config.for_agent(ORIGIN).thoughts.enabled:
        query = urlencode({"a": result.a.id, "b": result.b.id})
        link = f"{viewer_url(config_file, data_dir)}/compare/?{query}"
    if as_json:
        click.echo(to_json(asdict(result) | {"link": link}))
        return
    ending = f"Side by side, while the viewer runs: {link}" if link else "Recording is off, so neither turn was stored."
    lines = [*_lines("A", result.a), *_lines("B", result.b), _VERDICTS[result.verdict], ending]
    click.echo(printable("\n".join(lines)))


def _lines(letter: str, side: Side) -> Iterator[str]:
    outcome = "" if side.outcome == "answered" else side.outcome
    about = filter(None, (side.model, side.upstream, side.risk_words, outcome))
    yield f"{letter}: {one_line(' · '.join(about), _WIDTH)}"
    yield textwrap.indent(side.answer.strip() or "(no answer)", "  | ")
    if side.specifics:
        yield f"  Specifics only in {letter}: " + ", ".join(dict.fromkeys(each.text for each in side.specifics))
    if side.sentences:
        yield f"  Only {letter} says:"
        yield from (f"    - {one_line(each.text, _WIDTH)}" for each in side.sentences)
    if side.raised:
        yield f"  Only {letter}'s thinking raised:"
        yield from (f"    - {point.kind}: {one_line(point.text, _WIDTH)}" for point in side.raised)
    elif side.reasoning:
        yield f"  Only {letter}'s thinking raised: nothing found."
    else:
        yield "  No thinking came with it."
    yield ""
