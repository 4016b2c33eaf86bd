"""`thinktap inject vectors`."""

from functools import partial
from pathlib import Path

import click

from proxy.records import to_json
from thinktap.commands.options import json_option, locations
from thinktap.output.terminal import printable


@click.command()
@click.option("--model", required=True, type=click.Path(path_type=Path), metavar="FILE", help="The model's GGUF file.")
@click.option("--concept", "names", multiple=True, metavar="NAME", help="Build only this one. Repeatable.")
@click.option("--add", multiple=True, metavar="'NAME: PHRASE; PHRASE'", help="A concept of your own. Repeatable.")
@click.option("--add-file", type=click.Path(path_type=Path), metavar="FILE", help="Concepts as for --add, one a line.")
@click.option("--pairs", type=click.IntRange(1), help="Use only this many of the conversations.  [default: all]")
@json_option
@locations
def vectors(
    model: Path,
    names: tuple[str, ...],
    add: tuple[str, ...],
    add_file: Path | None,
    pairs: int | None,
    as_json: bool,
    config_path: Path | None,
    data_dir: Path,
) -> None:
    """Build a control vector for each concept.

    The concepts are ocean, fire, music, sleepiness, affection and shouting, and any that you add. Vectors work only
    with the model file that they were built from. Those that are already built are kept.
    """
    from introspection.injection.building import MOST_PAIRS, build_vectors
    from introspection.injection.concepts import SHIPPED, chosen, parse_concepts, read_concepts

    if pairs and pairs > MOST_PAIRS:
        raise click.BadParameter(f"there are only {MOST_PAIRS} conversations", param_hint="--pairs")
    own = (read_concepts(add_file) if add_file else {}) | parse_concepts(("--add", line) for line in add)
    known = read_concepts(SHIPPED) | own
    wanted = {name: known[name] for name in chosen(names, known)}
    built = build_vectors(data_dir, model, wanted, pairs or MOST_PAIRS, partial(click.echo, err=True))
    if as_json:
        files = {name: click.format_filename(path) for name, path in built.concepts.items()}
        shape = {"model_hash": built.model_hash, "layer_count": built.layer_count, "bands": built.bands}
        return click.echo(to_json(shape | {"concepts": files}))
    bands = ", ".join(f"{band} {first} to {last}" for band, (first, last) in built.bands.items())
    where = click.format_filename(built.folder)
    return click.echo(printable(f"Vectors in {where}: {', '.join(built.concepts)}\nLayers: {bands}"))
