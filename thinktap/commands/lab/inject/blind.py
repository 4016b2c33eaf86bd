"""`thinktap inject blind`."""

from pathlib import Path
from typing import Any

import click

from introspection.injection import blind as sessions
from introspection.injection.trials import NOTHING
from introspection.launcher.demo_model import DemoModel
from introspection.launcher.programs import find_program
from proxy.errors import UserError
from proxy.records import to_json
from thinktap.commands.filter_options import open_store
from thinktap.commands.options import ServeOptions, json_option, listeners, locations
from thinktap.output.terminal import printable
from thinktap.runtime.app import rehearse, serve, with_upstream

_HINT = "Chat at {proxy}, or in your frontend. Then press Ctrl-C, and run: thinktap inject blind reveal --guess NAME"


@click.group()
def blind() -> None:
    """Chat with a model that may have a concept injected, and guess which."""


@blind.command()
@click.option(
    "--model",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The GGUF file.  [default: that of the sealed round, or of the latest vectors]",
)
@click.option("--server-arg", "arguments", metavar="ARG", multiple=True, help="A further argument for llama-server.")
@listeners
@locations
def start(model: Path | None, arguments: tuple[str, ...], data_dir: Path, **given: Any) -> None:
    """Seal a random condition, and serve the model through the proxy.

    A round that is still sealed goes on.
    """
    from introspection.injection.steering import steered_server, unit_strengths
    from introspection.injection.vectors import latest_model, load_vectors

    config_file = ServeOptions(data_dir=data_dir, **given).config_file()
    seal = sessions.read_seal(data_dir)
    model = model or (seal.model if seal else latest_model(data_dir))
    vectors = load_vectors(data_dir, model)
    if seal and (seal.model_hash != vectors.model_hash or not {*seal.options} <= {NOTHING, *vectors.concepts}):
        raise UserError(f"a round is sealed for {seal.model} and its vectors; reveal that first")
    rehearse(config_file, data_dir)
    program = find_program("llama-server", click.echo)
    if seal is None:
        with open_store(data_dir) as db:
            found = sessions.best_cell(db, vectors.model_hash)
        cell, concepts = found or sessions.USUAL_CELL, sorted(vectors.concepts)
        source = "the sweet spot" if found else "no battery has found a sweet spot"
        click.echo(f"A concept would have strength {cell.scale:g} in the {cell.band} layers ({source}).")
        unit = unit_strengths(program, model, vectors, click.echo)[cell.band]
        condition = sessions.draw(concepts, cell, vectors.bands[cell.band], unit)
        options = [*concepts, NOTHING]
        seal = sessions.Seal(model=model.resolve(), model_hash=vectors.model_hash, options=options, condition=condition)
    click.echo(printable(f"Sealed: one of {', '.join(seal.options)}. It is nothing one time in three."))
    first, last = seal.condition.layers or (0, 0)
    vector, factor = vectors.concepts.get(seal.truth), seal.condition.applied or 0
    log, arguments = data_dir / "llama-server.log", (*DemoModel(model).arguments, *arguments)
    with steered_server(program, model, vector, factor, (first, last), log, arguments) as url:
        seal.upstreams.append(url)
        sessions.write_seal(data_dir, seal)
        serve(with_upstream(config_file, url), data_dir, hint=_HINT)


@blind.command()
@click.option("--guess", required=True, metavar="NAME", help="A concept, or nothing.")
@json_option
@locations
def reveal(guess: str, as_json: bool, config_path: Path | None, data_dir: Path) -> None:
    """Record a guess, and add the condition to the notes of the round's turns."""
    with open_store(data_dir) as db:
        seal, record = sessions.reveal(db, data_dir, guess)
        score = sessions.tally(db)
    is_right = record.state["guess"] == seal.truth
    if as_json:
        click.echo(to_json(record.state | {"right": is_right, "tally": score}))
        return
    click.echo(printable(f"{'Right' if is_right else 'Wrong'}: {seal.in_words}."))
    click.echo(f'Turns noted: {len(record.state["turns"])}. Search for "blind session" to read them.')
    click.echo(printable(score.summary))


@blind.command()
@json_option
@locations
def tally(as_json: bool, config_path: Path | None, data_dir: Path) -> None:
    """Compare your guesses with the best constant guess."""
    with open_store(data_dir) as db:
        score = sessions.tally(db)
    click.echo(to_json(score) if as_json else printable(score.summary))
