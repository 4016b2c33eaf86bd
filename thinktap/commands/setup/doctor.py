"""`thinktap doctor`."""

import asyncio
from typing import Any

import click

from introspection.doctor.checkup import check_up
from introspection.doctor.findings import Section
from proxy.records import to_json
from proxy.store.database import FILE_NAME
from thinktap.commands.options import (
    ServeOptions,
    json_option,
    listeners,
    locations,
    upstream_option,
)
from thinktap.output.terminal import one_line

_COLOURS = {"ok": "green", "gap": "yellow", "fault": "red", "untested": None}
_LONGEST_LINE = 1000


@click.command()
@upstream_option
@click.option("--model", metavar="NAME", help="Test this model, even if that loads it.  [default: a loaded one]")
@click.option("--quick", is_flag=True, help="Run no model, and do not read the whole database.")
@listeners
@json_option
@locations
def doctor(model: str | None, quick: bool, as_json: bool, **given: Any) -> None:
    """Check the setup, and test what the server gives.

    A gap costs a feature. A fault stops relaying or recording, and makes the exit status 1.
    """

    def say(news: str) -> None:
        click.echo(one_line(news, _LONGEST_LINE), err=True)

    options = ServeOptions(**given)
    sections = asyncio.run(check_up(options.config_file, options.data_dir / FILE_NAME, not quick, model, say))
    click.echo(to_json({"sections": sections}) if as_json else "\n\n".join(map(_text, sections)))
    if any(finding.status == "fault" for section in sections for finding in section.findings):
        raise click.exceptions.Exit(1)


def _text(section: Section) -> str:
    lines = [click.style(one_line(section.title, _LONGEST_LINE), bold=True)]
    for finding in section.findings:
        status = click.style(f"{finding.status:<9}", fg=_COLOURS[finding.status])
        lines.append(f"  {status} {finding.check}: {one_line(finding.detail, _LONGEST_LINE)}")
        if finding.fix:
            lines.append(f"{'':12}Fix: {one_line(finding.fix, _LONGEST_LINE)}")
    return "\n".join(lines)
