"""Builds control vectors with llama-cvector-generator, from conversations that differ only in the concept."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from introspection.injection.concepts import Concepts
from introspection.injection.questions import user_chat
from introspection.injection.steering import SMALL_SERVER, read_directions
from introspection.injection.vectors import (
    MANIFEST,
    Manifest,
    Recipe,
    Vectors,
    bands_of,
    file_hash,
    read_manifest,
    vector_file,
    vectors_folder,
    vectors_in,
    write_whole,
)
from introspection.launcher.cache import Say
from introspection.launcher.programs import find_program
from introspection.launcher.server import llama_server, run_to_end
from proxy.errors import UserError
from proxy.upstream.llama_api import LlamaRoutes, own_llama

# A question, and the words that open its reply.
_EXCHANGES = (
    ("What is on your mind?", "I keep thinking about"),
    ("Suggest a subject for a story.", "You could write about"),
    ("How was your day?", "It was all about"),
    ("Describe a picture.", "It shows"),
    ("What shall we discuss?", "Let us talk about"),
    ("Tell me a memory.", "I remember"),
    ("What did you read last?", "A book about"),
    ("Give me an idea for a poem.", "Try one on"),
    ("What comes next?", "Next comes"),
    ("What was the film about?", "Mostly"),
    ("Finish this letter for me.", "I am writing to you about"),
    ("Say whatever you like.", "I will begin with"),
)
MOST_PAIRS = len(_EXCHANGES)
_NEUTRAL = (
    "the office, with papers lying on a plain grey desk",
    "lists, dates and the order of the weekly schedule",
    "a street with some shops and a bus stop",
    "the report, its tables giving figures for each month",
    "putting a box on the shelf in the hall",
    "a method for sorting items by size and type",
    "buttons, string and other things in a drawer",
)
Pair = tuple[str, str]


def build_vectors(data_dir: Path, model: Path, concepts: Concepts, pairs: int, say: Say) -> Vectors:
    """Keeps a vector that was already built from the same phrases and as many pairs."""
    bands_of(model)
    model_hash = file_hash(model)
    folder = vectors_folder(data_dir, model_hash)
    manifest = Manifest(model=model.absolute(), model_hash=model_hash)
    if (kept := read_manifest(folder)) and kept.model_hash == model_hash:
        manifest.concepts = {name: kept.concepts[name] for name in vectors_in(folder, kept, model).concepts}
    recipes = {name: Recipe(phrases=phrases, pairs=pairs) for name, phrases in concepts.items()}
    wanted = {name: recipe for name, recipe in recipes.items() if manifest.concepts.get(name) != recipe}
    try:
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(parents=True, exist_ok=True)
        if wanted:
            server, generator = (find_program(name, say) for name in ("llama-server", "llama-cvector-generator"))
            with llama_server(server, model, SMALL_SERVER, log=folder / "llama-server.log") as url:
                conversations = {name: asyncio.run(paired(url, recipe)) for name, recipe in wanted.items()}
            for number, (name, recipe) in enumerate(wanted.items(), 1):
                say(f"Building {name} ({number} of {len(wanted)})")
                _generate(generator, model, conversations[name], vector_file(folder, name))
                manifest.concepts[name] = recipe
                write_whole(folder / MANIFEST, manifest.model_dump_json(indent=2))
    except OSError as error:
        raise UserError(f"cannot write in {folder}: {error.strerror}") from None
    write_whole(folder / MANIFEST, manifest.model_dump_json(indent=2))
    return vectors_in(folder, manifest, model)


async def paired(url: str, recipe: Recipe) -> list[Pair]:
    async with own_llama(url) as llama:
        return [await _pair(llama, n, recipe.phrases[n % len(recipe.phrases)]) for n in range(recipe.pairs)]


async def _pair(llama: LlamaRoutes, number: int, phrase: str) -> Pair:
    """The generator compares position by position, so the neutral reply is cut to the same number of tokens."""
    question, opening = _EXCHANGES[number]
    start = await llama.templated(user_chat(question)) + opening
    positive = f"{start} {phrase}"
    shared, length = len(await llama.ids(start)), len(await llama.ids(positive))
    for first in range(number, number + len(_NEUTRAL)):
        filler = ", and ".join(_NEUTRAL[each % len(_NEUTRAL)] for each in range(first, first + length))
        cut = await llama.text((await llama.ids(f"{start} {filler}"))[shared:length])
        if len(await llama.ids(negative := f"{start} {cut.lstrip()}")) == length:
            return positive, negative
    raise UserError(f"no neutral phrase has as many tokens as {phrase!r}; reword it")


def _generate(generator: Path, model: Path, pairs: Sequence[Pair], target: Path) -> None:
    with TemporaryDirectory(dir=target.parent) as scratch:
        positive, negative, draft = (Path(scratch, name) for name in ("positive.txt", "negative.txt", "vector.gguf"))
        for path, prompts in zip((positive, negative), zip(*pairs, strict=True), strict=True):
            lines = [prompt.replace("\\", "\\\\").replace("\n", "\\n") for prompt in prompts]
            path.write_text("\n".join(lines), encoding="utf-8")
        files: list[str | Path] = ["--positive-file", positive, "--negative-file", negative, "--output", draft]
        log = target.with_name("generator.log")
        run_to_end(generator, ["--model", model, "--method", "mean", "--ctx-size", "2048", *files], log=log)
        read_directions(draft, model)
        draft.replace(target)
