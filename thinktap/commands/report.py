"""`thinktap report`."""

import os
from pathlib import Path
from typing import Any

import click

from proxy.errors import UserError
from proxy.store.database import FILE_NAME
from thinktap.commands.filter_options import filter_options, open_store, turn_filter
from thinktap.commands.options import locations
from thinktap.output.terminal import one_line
from viewer.reports.pdf import find_browser, print_to_pdf
from viewer.reports.turns import build_report


@click.command()
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    default="thinktap-report.html",
    show_default=True,
    help="File to write: HTML, or a PDF if it ends in .pdf.",
)
@click.option("--browser", metavar="PATH", help="Chromium or Chrome, for a PDF.  [default: looked for]")
@click.option("--markdown", is_flag=True, help="Render Markdown, instead of shading each token.")
@filter_options
@locations
def report(
    output: Path, browser: str | None, markdown: bool, config_path: Path | None, data_dir: Path, **filters: Any
) -> None:
    """Write turns as one printable page, oldest first.

    Without filters that is the starred turns.
    """
    wanted = turn_filter(filters)
    if output.resolve() == (data_dir / FILE_NAME).resolve():
        raise UserError(f"{output} is the database itself; choose another file")
    printer = find_browser(browser) if output.suffix.lower() == ".pdf" else None
    with open_store(data_dir) as db:
        page = build_report(db, wanted, markdown)
    _write_privately(output, print_to_pdf(page.html, printer) if printer else page.html.encode())
    click.echo(f"Wrote {page.shown} turn{'s' * (page.shown != 1)} to {one_line(str(output), 300)}.", err=True)
    if page.notice:
        click.echo(page.notice, err=True)


def _write_privately(output: Path, content: bytes) -> None:
    os.umask(0o077)
    try:
        with click.open_file(output, "wb") as file:
            if str(output) != "-" and output.is_file():
                output.chmod(0o600)  # a file that was there before keeps its mode otherwise
            file.write(content)
    except BrokenPipeError:
        raise  # click ends quietly on this
    except OSError as error:
        raise UserError(f"cannot write {output}: {error.strerror}") from None
