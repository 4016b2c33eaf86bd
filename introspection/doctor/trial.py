"""Short requests straight to a server. None is recorded."""

import asyncio
import logging
import time
from dataclasses import dataclass

import httpx

from proxy.config.schema import ThoughtsConfig
from proxy.records import Json, Round, to_json
from proxy.upstream.discovery import Server
from proxy.upstream.http_client import NETWORK_ERRORS, describe, new_request
from proxy.wire.dialects.registry import CHAT
from proxy.wire.loose_json import as_object, as_text, load_object
from proxy.wire.tap import Tap
from proxy.wire.think_tags import opens_thinking

log = logging.getLogger(__name__)
PATIENCE_S = 90.0
_LONGEST_MESSAGE = 300
_MOST_BYTES = 4 * 2**20


class NoAnswerError(Exception):
    """No whole reply came."""


class BusyError(NoAnswerError):
    """It ran out of time, which a sound server with a long queue also causes."""


class RefusedError(Exception):
    def __init__(self, status: int, message: str) -> None:
        message = " ".join(message.split())[:_LONGEST_MESSAGE].rstrip(".")
        super().__init__(f"The server refused (HTTP {status}): {message or 'it gave no reason'}.")
        self.status = status


@dataclass
class Outcome:
    round: Round
    # When each piece of text arrived.
    arrivals: list[float]


@dataclass
class Trial:
    client: httpx.AsyncClient
    server: Server
    model: str
    thoughts: ThoughtsConfig

    @property
    def probability_fields(self) -> Json:
        return CHAT.ask_for_probs({}, self.server.profile, self.thoughts.top_tokens) or {}

    async def chat(self, prompt: str, max_tokens: int, fields: Json | None = None) -> Outcome:
        """Streamed, because only then does hanging up always free the server's slot."""
        messages = [{"role": "user", "content": prompt}]
        body = {"model": self.model, "messages": messages, "max_tokens": max_tokens, "temperature": 0, "stream": True}
        request = _request(f"{self.server.url}/v1/chat/completions", body | (fields or {}))
        tap = Tap(CHAT, {}, lambda: log.exception("A piece of the reply could not be read."))
        choice, received = tap.reply.choices[0], bytearray()
        arrivals: list[float] = []
        try:
            async with asyncio.timeout(PATIENCE_S):
                response = await self.client.send(request, stream=True)
                try:
                    async for data in response.aiter_bytes():
                        received += data
                        if len(received) > _MOST_BYTES:
                            raise NoAnswerError("The reply went on far past its token limit.")
                        tap.feed(data)
                        tap.catch_up()
                        pieces = sum(bool(delta.reasoning or delta.content) for delta in choice.deltas)
                        arrivals += [time.perf_counter()] * (pieces - len(arrivals))
                finally:
                    await response.aclose()
        except NETWORK_ERRORS as error:
            raise _no_answer(error) from None
        tap.end()
        if tap.reply.error or not response.is_success:
            raise RefusedError(response.status_code, tap.reply.error or received.decode(errors="replace"))
        if not tap.reply.finished:
            raise NoAnswerError("The server ended its reply early.")
        tags, in_field = self.thoughts.tags, any(delta.reasoning for delta in choice.deltas)
        opened = not in_field and opens_thinking(self.server.prompt_ending or "", tags)
        round_ = choice.to_round(tags, opened)
        round_.usage, round_.timings = tap.reply.usage, tap.reply.timings
        return Outcome(round_, arrivals)


async def fetch(client: httpx.AsyncClient, url: str, patience_s: float, body: Json | None = None) -> Json:
    try:
        async with asyncio.timeout(patience_s):
            response = await client.send(_request(url, body))
    except NETWORK_ERRORS as error:
        raise _no_answer(error) from None
    reply = load_object(response.content) or {}
    # LM Studio sends its errors with 200.
    if (problem := reply.get("error")) or not response.is_success:
        message = as_text(as_object(problem).get("message")) or as_text(problem) or response.text
        raise RefusedError(response.status_code, message)
    return reply


def _request(url: str, body: Json | None) -> httpx.Request:
    if body is None:
        return new_request("GET", url, [], b"")
    return new_request("POST", url, [(b"Content-Type", b"application/json")], to_json(body))


def _no_answer(error: Exception) -> NoAnswerError:
    if isinstance(error, TimeoutError):
        return BusyError("The server did not answer in time; it may be busy.")
    return NoAnswerError(f"The server did not answer: {describe(error)}.")
