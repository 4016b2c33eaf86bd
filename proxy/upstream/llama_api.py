"""The one client for llama-server's own routes: templates, tokens, raw completions and slots."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import aclosing, asynccontextmanager, suppress
from typing import Any, NamedTuple

import httpx
import orjson

from proxy.errors import UserError
from proxy.records import Json, Token, to_json
from proxy.upstream.http_client import NETWORK_ERRORS, Client, Headers, UnreachableError, describe, new_request
from proxy.wire.loose_json import as_count, as_object, as_objects, as_text, load_object
from proxy.wire.probabilities import read_entries
from proxy.wire.sse import EventSplitter, payload

# Takes a method, a route, headers and a body, as `Upstream.send` does.
Send = Callable[[str, str, Headers, bytes], Awaitable[httpx.Response]]
_PATIENCE_S = 600
# A busy server answers only between two batches.
_SLOTS_S = 0.5


def sender(client: httpx.AsyncClient, url: str) -> Send:
    def send(method: str, route: str, headers: Headers, body: bytes) -> Awaitable[httpx.Response]:
        return asyncio.wait_for(client.send(new_request(method, url + route, headers, body)), _PATIENCE_S)

    return send


class RouteError(UserError):
    """The server answered, but not with what was asked for."""


class LlamaRoutes:
    """A router needs the `model` with every call."""

    def __init__(self, send: Send, model: str = "") -> None:
        self._send, self._model = send, {"model": model} if model else {}

    @classmethod
    def at(cls, client: httpx.AsyncClient, url: str) -> "LlamaRoutes":
        return cls(sender(client, url))

    async def templated(self, chat: Json) -> str:
        return str(await self._post("/apply-template", chat, "prompt"))

    async def ids(self, text: str, *, is_prompt: bool = False) -> list[int]:
        body = {"content": text, "add_special": is_prompt, "parse_special": True}
        return list(await self._post("/tokenize", body, "tokens"))

    async def tokens(self, text: str) -> list[Token]:
        """Unmeasured. Where a character takes several, the last has its text."""
        tokens, pending = [], b""
        for each in as_objects(await self._post("/tokenize", {"content": text, "with_pieces": True}, "tokens")):
            pending += each["piece"].encode() if isinstance(each["piece"], str) else bytes(each["piece"])
            whole = pending.decode(errors="ignore")
            tokens.append(Token(whole, "other", id=each["id"]))
            pending = pending[len(whole.encode()) :]
        return tokens

    async def text(self, ids: Sequence[int]) -> str:
        return str(await self._post("/detokenize", {"tokens": ids}, "content"))

    async def next_tokens(self, prompt: str, count: int) -> dict[int, float]:
        """The likeliest tokens' ids, with their log probabilities."""
        body = {"prompt": prompt, "n_predict": 1, "n_probs": count, "temperature": 0}
        steps = (await self._answer("/completion", body, "content")).get("completion_probabilities")
        top = steps[0]["top_logprobs"] if steps else []
        return {each["id"]: each["logprob"] for each in top if each["logprob"] is not None}

    async def forced(self, prompt: Sequence[int], ids: Sequence[int], *, then_end: bool = False) -> dict[int, Token]:
        """Makes the model write `ids`, and gives those that the server measured, by position.

        The probabilities are raw, from before the grammar. A grammar cannot name the end token or a part of a
        character, but it allows nothing except an end token once it is used up.
        """
        body = {
            "prompt": prompt,
            "grammar": "root ::= " + " ".join(f"<[{id_}]>" for id_ in ids),
            "n_predict": len(ids) + then_end,
            "n_probs": 2,
            "temperature": 0,
            # Only a stream is sure to stop when we hang up.
            "stream": True,
        }
        measured, splitter = dict[int, Token](), EventSplitter()
        async with self._posted("/completion", body) as got:
            if not got.is_success:
                raise _refusal("/completion", load_object(await got.aread()) or {}, got)
            async for data in got.aiter_bytes():
                for event in splitter.feed(data):
                    step = load_object(payload(event) or b"{}") or {}
                    if "error" in step:
                        raise _refusal("/completion", step, got)
                    if step.get("stop"):
                        return measured
                    entries = read_entries(step.get("completion_probabilities"))
                    if entries and (count := as_count(step.get("tokens_predicted"))):
                        measured[count - 1] = entries[-1]
        raise UserError("the server's /completion broke off")

    async def _post(self, route: str, body: Json, field: str) -> Any:
        return (await self._answer(route, body, field))[field]

    async def _answer(self, route: str, body: Json, required: str) -> Json:
        async with self._posted(route, body) as got:
            answer = load_object(await got.aread()) or {}
        if not isinstance(answer.get(required), str | list):
            raise _refusal(route, answer, got)
        return answer

    @asynccontextmanager
    async def _posted(self, route: str, body: Json) -> AsyncIterator[httpx.Response]:
        try:
            sent = to_json(body | self._model)
            async with aclosing(await self._send("POST", route, [(b"Content-Type", b"application/json")], sent)) as got:
                yield got
        except (UnreachableError, *NETWORK_ERRORS) as error:
            raise UserError(f"the server's {route} failed: {describe(error)}") from None


def _refusal(route: str, answer: Json, got: httpx.Response) -> RouteError:
    said = as_text(as_object(answer.get("error")).get("message")) or f"HTTP {got.status_code}"
    return RouteError(f"the server's {route} failed: {said[:200]}")


class Slot(NamedTuple):
    id: int
    busy: bool
    # Rises with each request. -1 if the slot has had none.
    task: int
    # How many it holds. None on builds that do not say.
    tokens: int | None


async def slots_of(send: Send, headers: Headers) -> list[Slot]:
    """Empty if the server does not show them in time. Of the client's `headers`, only its key is used."""
    keys = [(name, value) for name, value in headers if name.lower() in (b"authorization", b"x-api-key")]
    listed = None
    with suppress(TimeoutError, orjson.JSONDecodeError, UnreachableError, *NETWORK_ERRORS):
        async with asyncio.timeout(_SLOTS_S), aclosing(await send("GET", "/slots", keys, b"")) as response:
            listed = orjson.loads(await response.aread())
    slots = []
    for slot in as_objects(listed):
        if (number := as_count(slot.get("id"))) is not None:
            task, busy = as_count(slot.get("id_task")), slot.get("is_processing") is True
            tokens = as_count(slot.get("n_prompt_tokens"))
            slots.append(Slot(number, busy, -1, 0) if task is None else Slot(number, busy, task, tokens))
    return slots


@asynccontextmanager
async def own_llama(url: str) -> AsyncIterator[LlamaRoutes]:
    """For a server that thinktap has started itself."""
    async with Client() as client:
        yield LlamaRoutes.at(client, url)
