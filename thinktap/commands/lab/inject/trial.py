"""`thinktap inject trial`."""

import math
from functools import partial
from pathlib import Path
from typing import Any

import click

from introspection.injection.trials import BANDS
from proxy.errors import UserError
from proxy.records import Json, to_json
from thinktap.commands.options import json_option, locations
from thinktap.runtime.run_job import end_with, resume_option, start_or_resume


@click.command()
@click.option("--model", type=click.Path(path_type=Path), metavar="FILE", help="[default: that of the latest vectors]")
@click.option("--concept", "concepts", multiple=True, metavar="NAME", help="Repeatable.  [default: all that are built]")
@click.option(
    "--scale",
    "scales",
    multiple=True,
    type=click.FloatRange(0, 1000, min_open=True),
    help="A strength, in calibrated units. Repeatable.  [default: 1, 3, 5]",
)
@click.option("--band", "bands", multiple=True, type=click.Choice(BANDS, False), help="Repeatable.  [default: all]")
@click.option("--repeats", type=click.IntRange(1, 100), help="Trials of each condition.  [default: 1]")
@click.option("--seed", type=click.IntRange(0, 2**32), help="Of the order and the wording.  [default: 0]")
@click.option("--max-tokens", type=click.IntRange(1, 3000), help="For the open answer.  [default: 32]")
@click.option("--thinking", is_flag=True, help="Allow thinking before the open answer. Raise --max-tokens too.")
@click.option("--no-confirm", is_flag=True, help="Run no fresh trials at a sweet spot.")
@click.option("--server-arg", "server_arguments", multiple=True, metavar="WORD", help="For llama-server. Repeatable.")
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Write the trials as JSON lines.")
@resume_option
@json_option
@locations
def trial(output: Path | None, as_json: bool, **options: Any) -> None:
    """Run a battery of trials, each with a concept, a random vector or nothing injected.

    It starts and stops a llama-server of its own, so stop any other that needs the same memory. Ctrl-C stops it,
    and --resume goes on.
    """
    from introspection.injection.battery import KIND

    if output and not output.parent.is_dir():
        raise UserError(f"cannot write {output}: there is no folder {output.parent}")
    given = {name: None if value == () or value is False else value for name, value in options.items()}
    record = start_or_resume(KIND, given, partial(_prepared, options["data_dir"]))
    trials = record.state.get("trials", [])
    if as_json:
        click.echo(to_json({"id": record.id, "status": record.status, "error": record.error} | record.state))
    elif trials:
        click.echo(f"The battery {record.id} has {len(trials)} of {record.state['planned']} trials.")
        click.echo("Score it with: thinktap inject report")
    if output and trials:
        try:
            output.write_bytes(b"".join(to_json(each) + b"\n" for each in trials))
        except OSError as error:
            raise UserError(f"cannot write {output}: {error.strerror}; the database has the trials") from None
    end_with(record)


def _prepared(data_dir: Path, given: Json) -> Json:
    """The job's params. Calibration is slow, so it comes after every check."""
    from introspection.injection.concepts import chosen
    from introspection.injection.questions import MOST_CONCEPTS
    from introspection.injection.steering import unit_strengths
    from introspection.injection.vectors import latest_model, load_vectors
    from introspection.launcher.programs import find_program

    if any(map(math.isnan, scales := given.get("scales", ()))):
        raise UserError("--scale must be a number")
    model, say = given.get("model") or latest_model(data_dir), partial(click.echo, err=True)
    vectors = load_vectors(data_dir, model)
    concepts = sorted(chosen(given.get("concepts", ()), vectors.concepts))
    if not 2 <= len(concepts) <= MOST_CONCEPTS:
        raise UserError(f"a battery needs 2 to {MOST_CONCEPTS} concepts to choose among, and has {len(concepts)}")
    typed_bands, confirm = given.pop("bands", BANDS), not given.pop("no_confirm", False)
    bands, program = [band for band in BANDS if band in typed_bands], find_program("llama-server", say)
    if scales:
        given["scales"] = sorted(set(scales))
    _warn_if_too_small(given, len(concepts), len(bands))
    return given | {
        "model": model.absolute(),
        "data_dir": data_dir.absolute(),
        "concepts": concepts,
        "units": unit_strengths(program, model, vectors, say, bands, given.get("server_arguments", ())),
        "confirm": confirm,
    }


def _warn_if_too_small(given: Json, concepts: int, bands: int) -> None:
    from introspection.injection.battery import Inject
    from introspection.injection.sample_size import repeats_needed, what_it_takes
    from introspection.injection.scoring import ALPHA

    scales, repeats = (given.get(name, Inject.model_fields[name].default) for name in ("scales", "repeats"))
    cells = bands * len(scales)
    if repeats < (needed := repeats_needed(concepts, cells, ALPHA)):
        takes = what_it_takes(needed, concepts, cells, repeats * concepts * cells)
        click.echo(f"This battery has too few trials to tell whether the model notices. {takes}", err=True)
