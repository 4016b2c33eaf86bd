"""`thinktap inject report`."""

from pathlib import Path

import click

from proxy.errors import UserError
from proxy.records import to_json
from thinktap.commands.filter_options import open_store
from thinktap.commands.options import json_option, locations, open_config
from thinktap.output.terminal import printable
from thinktap.runtime.links import viewer_url


@click.command()
@click.argument("file", required=False, type=click.Path(path_type=Path))
@click.option("--job", "job_id", metavar="ID", help="A stored battery.  [default: the latest]")
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    help="FILE.html, FILE.pdf or a folder.  [default: in the data folder]",
)
@json_option
@locations
def report(
    file: Path | None, job_id: str | None, output: Path | None, as_json: bool, config_path: Path | None, data_dir: Path
) -> None:
    """Score a battery, and write its report.

    FILE holds trials as JSON lines. They are kept as a battery, so the viewer shows them under /lab/inject/ too.
    """
    from introspection.injection.report import find_battery, report_of
    from introspection.injection.report_files import keep_trials, read_trials
    from viewer.lab.injection import as_file

    if file and job_id is not None:
        raise UserError("give a FILE or --job, not both")
    trials = read_trials(file, lambda warning: click.echo(printable(warning), err=True)) if file else []
    with open_store(data_dir) as db:
        job = keep_trials(db, file, trials) if file else find_battery(db, job_id)
    scored = report_of(job)
    page = as_file(scored)
    path = click.format_filename(page.write(output or data_dir / f"{page.name}.html").absolute())
    if as_json:
        return click.echo(to_json(scored.as_json() | {"report": path}))
    link = f"{viewer_url(open_config(config_path), data_dir)}/lab/inject/?job={job.id}"
    shown = f"Wrote {path}\nThe viewer shows it at {link}"
    return click.echo(printable("\n".join([*scored.verdict, "", shown])))
