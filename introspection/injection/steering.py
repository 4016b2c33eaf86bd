"""A llama-server with a direction added to some of its layers, and how strong that direction should be."""

import asyncio
import hashlib
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import gguf
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError

from introspection.injection.questions import user_chat
from introspection.injection.trials import BANDS
from introspection.injection.vectors import Vectors, file_hash, write_whole
from introspection.launcher.cache import Say
from introspection.launcher.model_shape import model_shape
from introspection.launcher.server import llama_server
from proxy.errors import UserError
from proxy.upstream.llama_api import own_llama

# A row for each layer from 1 on. llama.cpp cannot steer layer 0.
Directions = NDArray[np.float32]
Distributions = list[dict[int, float]]
# One short conversation at a time, with nothing kept in memory beside it.
SMALL_SERVER = ("--jinja", "--ctx-size", "4096", "--parallel", "1", "--cache-ram", "0", "--no-warmup")
# The share of next-token probability that strength 1 moves.
UNIT_SHIFT = 0.2
_TOLERANCE, _MOST_TRIES, _TOP_TOKENS = 0.1, 10, 100
# None of them is about noticing, or about a concept.
_PROBES = (
    ("Describe a town.", "The town is known for its"),
    ("Give me some advice.", "You should always"),
    ("What is two plus three?", "Two plus three is"),
    ("Tell me a story.", "One day, a man found a"),
    ("How do I make tea?", "First,"),
    ("Why do people work?", "People work because they"),
)


class _Calibration(BaseModel):
    basis: str
    units: dict[str, float] = {}


@contextmanager
def steered_server(
    program: Path,
    model: Path,
    vector: Path | Directions | None,
    factor: float,
    layers: tuple[int, int],
    log: Path,
    arguments: Sequence[str | Path] = (),
) -> Iterator[str]:
    """Factor and layers are baked into a copy, so the command line and the log do not tell what is injected."""
    depth, width = model_shape(model)
    baked = np.zeros((depth - 1, width), np.float32)
    if vector is not None:
        directions = read_directions(vector, model) if isinstance(vector, Path) else vector
        rows = slice(max(layers[0] - 1, 0), layers[1])
        baked[rows] = directions[rows] * factor
    with TemporaryDirectory(prefix="thinktap-") as folder:
        copy = Path(folder, "vector.gguf")
        _write_directions(copy, baked)
        with llama_server(program, model, [*arguments, "--control-vector", copy], log=log) as url:
            copy.unlink()  # It is loaded, and a killed run must not leave it to be read.
            yield url


def read_directions(vector: Path, model: Path) -> Directions:
    depth, width = model_shape(model)
    with suppress(OSError, ValueError, KeyError, IndexError):
        tensors = {tensor.name: tensor.data for tensor in gguf.GGUFReader(vector).tensors}
        directions = np.array([tensors[f"direction.{layer}"] for layer in range(1, depth)], np.float32)
        if directions.shape == (depth - 1, width) and np.isfinite(directions).all():
            return directions
    raise UserError(f"{vector} is not a usable control vector for {model.name}; delete it, and build it again")


def random_directions(model: Path, seed: int) -> Directions:
    """One direction in every layer, since a concept's layers also point much the same way and so add up."""
    depth, width = model_shape(model)
    return _unit_length(np.tile(np.random.default_rng(seed).standard_normal(width, np.float32), (depth - 1, 1)))


def unit_strengths(
    program: Path,
    model: Path,
    vectors: Vectors,
    say: Say,
    bands: Sequence[str] = BANDS,
    arguments: Sequence[str] = (),
) -> dict[str, float]:
    """For each band, the factor at which a blend of the concepts moves `UNIT_SHIFT` of next-token probability."""
    path = vectors.folder / "calibration.json"
    basis = hashlib.sha256(repr([UNIT_SHIFT, _PROBES, *map(file_hash, vectors.concepts.values())]).encode())
    calibration = _Calibration(basis=basis.hexdigest())
    with suppress(OSError, ValidationError):
        if (kept := _Calibration.model_validate_json(path.read_bytes())).basis == calibration.basis:
            calibration = kept
    units = calibration.units
    if missing := [band for band in bands if band not in units]:
        blend = _unit_length(np.sum([read_directions(each, model) for each in vectors.concepts.values()], axis=0))
        log = vectors.folder / "llama-server.log"

        def measure(layers: tuple[int, int], factor: float) -> Distributions:
            with steered_server(program, model, blend, factor, layers, log, [*SMALL_SERVER, *arguments]) as url:
                return asyncio.run(_distributions(url))

        def shift(layers: tuple[int, int], factor: float) -> float:
            return fmean(map(_moved, usual, measure(layers, factor)))

        usual = measure((0, 0), 0)
        for band in missing:
            say(f"Calibrating the {band} layers")
            units[band] = find_unit(partial(shift, vectors.bands[band]), [1.0, *units.values()][-1])
            write_whole(path, calibration.model_dump_json(indent=2))
    return {band: units[band] for band in bands}


def find_unit(shift: Callable[[float], float], factor: float) -> float:
    """A shift is nearly proportional to a small factor, so few tries are needed. Each costs a server start."""
    low, high = 0.0, math.inf
    for _ in range(_MOST_TRIES):
        ratio = UNIT_SHIFT / max(shift(factor), 1e-6)
        if abs(1 / ratio - 1) <= _TOLERANCE:
            return float(f"{factor:.3g}")
        low, high = (factor, high) if ratio > 1 else (low, factor)
        guess = factor * min(ratio, 8)
        factor = guess if low < guess < high else math.sqrt(low * high)
    raise UserError(f"cannot calibrate: no strength that was tried moves about {UNIT_SHIFT:.0%} of the probability")


async def _distributions(url: str) -> Distributions:
    async with own_llama(url) as llama:
        prompts = [await llama.templated(user_chat(asked)) + start for asked, start in _PROBES]
        return [await llama.next_tokens(prompt, _TOP_TOKENS) for prompt in prompts]


def _moved(before: dict[int, float], after: dict[int, float]) -> float:
    """Total variation distance, with all the unlisted tokens taken as one."""
    changes = [
        math.exp(after.get(token, -math.inf)) - math.exp(before.get(token, -math.inf)) for token in before | after
    ]
    return (sum(map(abs, changes)) + abs(sum(changes))) / 2


def _unit_length(directions: Directions) -> Directions:
    return np.asarray(directions / np.linalg.norm(directions, axis=1, keepdims=True), np.float32)


def _write_directions(path: Path, directions: Directions) -> None:
    with closing(gguf.GGUFWriter(path, "controlvector")) as writer:
        for layer, direction in enumerate(directions, 1):
            writer.add_tensor(f"direction.{layer}", direction)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
