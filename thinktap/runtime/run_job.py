"""Runs one of the lab's jobs in a command."""

import asyncio
import sqlite3
from collections.abc import Callable
from contextlib import aclosing, closing
from pathlib import Path
from typing import Any

import click
from pydantic import ValidationError
from rich.console import Console
from rich.progress import Progress, TextColumn

from introspection.jobs import Job, Jobs
from proxy.config.loader import ConfigFile
from proxy.errors import UserError, first_problem
from proxy.recorder import Recorder
from proxy.records import Json
from proxy.runtime import Runtime
from proxy.store import database
from proxy.store.lab.jobs import JobRecord
from proxy.store.pool import Readers
from thinktap.commands.options import json_option, locations, open_config, together, upstream_option
from thinktap.output.terminal import one_line, printable
from thinktap.runtime.app import stop_signal

_REDRAW_S = 0.2
_EXIT_CODES = {"error": 1, "cancelled": 130, "interrupted": 130}

resume_option = click.option("--resume", metavar="JOB", help="Go on with a job that was stopped or failed.")
job_options: Callable[[Any], Any] = together(resume_option, upstream_option, json_option, locations)


def start_or_resume(
    kind: str, options: Json, prepare: Callable[[Json], Json] = dict, overrides: Json | None = None
) -> JobRecord:
    """Runs a job to its end. Ctrl-C stops it, and keeps what it finished.

    `options` are those of `job_options` but `as_json`, and the job's params, with None for those not given.
    `prepare` turns the given ones into what a new job takes.
    """
    params = {name: value for name, value in options.items() if value is not None}
    resume, upstream, config_path = (params.pop(name, None) for name in ("resume", "upstream", "config_path"))
    data_dir = params.pop("data_dir")
    if resume and params:
        raise UserError("a job keeps its question and the settings that it began with, so give --resume without them")
    config_file = lab_config(config_path, upstream, overrides)
    return _run(config_file, data_dir, kind, {} if resume else prepare(params), resume)


def lab_config(config_path: Path | None, upstream: str | None, overrides: Json | None = None) -> ConfigFile:
    return open_config(config_path, {"upstream.url": upstream, "thoughts.token_probs": True} | (overrides or {}))


def _run(config_file: ConfigFile, data_dir: Path, kind: str, params: Json, resume: str | None) -> JobRecord:
    async def run() -> JobRecord:
        path, stop = database.prepare(data_dir), stop_signal()
        async with aclosing(Runtime(config_file, path)) as runtime:
            with closing(Readers(path, 1)) as readers:
                jobs = Jobs(Recorder(runtime), readers)
                job = await (jobs.resume(resume, kind) if resume else jobs.start(kind, params))
                await _show_progress(jobs, job, stop)
                return job.record

    try:
        return asyncio.run(run())
    except ValidationError as error:
        raise UserError(first_problem(error)) from None
    except sqlite3.OperationalError as error:
        raise UserError(f"the job cannot be stored in {data_dir}: {error}") from None


def end_with(record: JobRecord) -> None:
    """After the results are printed: says how to go on with a job that did not finish, and sets the exit code."""
    if record.status == "interrupted" and record.error:  # It kept to its budget, which is no failure.
        click.echo(f"Stopped: {record.error}. Go on with --resume {record.id}", err=True)
    elif record.status != "done":
        why = f"Error: {printable(record.error)}" if record.error else "Stopped"
        onward = f" What it finished is kept; go on with --resume {record.id}" if record.calls else ""
        click.echo(f"{why.rstrip('.')}.{onward}", err=True)
        raise SystemExit(_EXIT_CODES[record.status])


async def _show_progress(jobs: Jobs, job: Job, stop: asyncio.Event) -> None:
    record, console = job.record, Console(stderr=True)
    columns = (TextColumn("{task.description}", markup=False), *Progress.get_default_columns()[1:])
    ending = asyncio.ensure_future(jobs.finished(record.id))
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task, said = bar.add_task("", total=None), ""
        while not ending.done():
            await asyncio.wait([ending], timeout=_REDRAW_S)
            doing = one_line(record.doing, 60)
            bar.update(task, description=doing, completed=record.done, total=record.total)
            if doing and doing != said and not console.is_terminal:
                click.echo(said := doing, err=True)
            if stop.is_set():
                jobs.cancel(record.id)
