"""A run's path through an embedding model's space. Every point comes from a real server."""

import asyncio
import math
from collections.abc import Sequence
from hashlib import sha256

import httpx
from pydantic import BaseModel, ValidationError

from introspection.scope.regimes import regime_markers
from introspection.scope.subject import Subject, find_subject
from introspection.scope.vectors import Vectors, project
from proxy.config.schema import EmbeddingsConfig
from proxy.errors import UserError, first_problem
from proxy.records import Json, to_json
from proxy.store.lab.scopes import save_vectors
from proxy.store.pool import Readers
from proxy.upstream.http_client import NETWORK_ERRORS, Client, describe, new_request
from proxy.wire.redact import scrub_error

MOST_POSITIONS = 256
WINDOW_TOKENS, WINDOW_CHARACTERS = 32, 320
_BATCH = 16
_BATCH_S = 180
_HOW = (
    "Start an embeddings server, such as `llama-server -m MODEL.gguf --embeddings --pooling mean --port 8081`, "
    'and set url = "http://127.0.0.1:8081" under [embeddings] in the settings.'
)


class _Embedding(BaseModel):
    embedding: list[float]
    index: int = 0


class _Reply(BaseModel):
    data: list[_Embedding]
    model: str | None = None


async def paths(readers: Readers, config: EmbeddingsConfig, typed: Sequence[str]) -> Json:
    """The runs in one frame. Without a server, only stored vectors can give that."""
    subjects = [await readers.run(find_subject, each) for each in typed]
    if config.url:
        if not all(_windows(subject) for subject in subjects):
            return {"available": False, "how": "A run without text has no path."}
        runs = [await _vectors(readers, config, subject, subject.vectors) for subject in subjects]
        if not runs[0].matches(runs[-1]):  # the server has had another model since one was stored
            runs = [await _vectors(readers, config, subject, None) for subject in subjects]
        if not runs[0].matches(runs[-1]):
            raise UserError("the embeddings server changed its model between the two runs; try again")
    else:
        runs = [subject.vectors for subject in subjects if subject.vectors]
        if len(runs) < len(subjects) or not runs[0].matches(runs[-1]):
            return {"available": False, "how": _HOW}
    explained, points = await asyncio.to_thread(project, runs)
    return {
        "available": True,
        "model": runs[0].model,
        "explained": explained,
        "runs": [_path(*each) for each in zip(subjects, runs, points, strict=True)],
    }


def _path(subject: Subject, vectors: Vectors, points: list[list[float]]) -> Json:
    velocity = vectors.velocity()
    return {
        "id": subject.turn.id,
        "indices": vectors.indices,
        "sampled": len(vectors.indices) < len(subject.tokens),
        "points": points,
        "velocity": velocity,
        "curvature": vectors.curvature(),
        "markers": regime_markers(velocity_spike=dict(zip(vectors.indices, velocity, strict=True))),
    }


def _windows(subject: Subject) -> dict[int, str]:
    """The text up to each position. Positions are evenly spaced, so that the steps between them compare."""
    tokens = subject.tokens
    stride = math.ceil(len(tokens) / MOST_POSITIONS) or 1
    windows = {
        at: "".join(token.text for token in tokens[max(0, at + 1 - WINDOW_TOKENS) : at + 1])[-WINDOW_CHARACTERS:]
        for at in reversed(range(len(tokens) - 1, -1, -stride))
    }
    return {at: text for at, text in windows.items() if text.strip()}


async def _vectors(readers: Readers, config: EmbeddingsConfig, subject: Subject, stored: Vectors | None) -> Vectors:
    windows = _windows(subject)
    source = sha256(to_json([config.url, config.model, list(windows.items())])).hexdigest()
    if stored and stored.source == source:
        return stored
    texts, rows, model = list(windows.values()), list[list[float]](), config.model
    async with Client() as client:
        for start in range(0, len(texts), _BATCH):
            reply = await _embed(client, config, texts[start : start + _BATCH])
            rows += (each.embedding for each in sorted(reply.data, key=lambda each: each.index))
            model = model or reply.model or ""
    try:
        vectors = Vectors.of(model or "an unnamed model", list(windows), rows, source)
    except ValueError as error:
        raise UserError(f"the embeddings server at {config.url} gave no usable vectors: {error}") from None
    await readers.run(save_vectors, subject.turn.id, vectors.model, vectors.pack())
    return vectors


async def _embed(client: httpx.AsyncClient, config: EmbeddingsConfig, texts: list[str]) -> _Reply:
    headers = [(b"Content-Type", b"application/json")]
    if config.api_key:
        headers.append((b"Authorization", f"Bearer {config.api_key}".encode()))
    body = to_json({"input": texts} | ({"model": config.model} if config.model else {}))
    server = f"the embeddings server at {config.url}"
    try:
        async with asyncio.timeout(_BATCH_S):
            response = await client.send(new_request("POST", f"{config.url}/v1/embeddings", headers, body))
    except TimeoutError:
        raise UserError(f"{server} did not answer in {_BATCH_S} s") from None
    except NETWORK_ERRORS as error:
        raise UserError(f"cannot reach {server}: {describe(error)}") from None
    if not response.is_success:
        said = scrub_error(response.text, filter(None, [config.api_key]))
        raise UserError(f"{server} answered {response.status_code}: {' '.join(said.split())[:300]}")
    try:
        return _Reply.model_validate_json(response.content)
    except ValidationError as error:
        raise UserError(f"{server} gave no usable vectors: {first_problem(error)}") from None
