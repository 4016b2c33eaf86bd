"""Orders replies from the synthetic server, directly or through a proxy, and times them."""

import json
import time
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import aiohttp
import orjson

from benchmarks.report import BrokenRunError
from proxy.records import Json

_HEADERS = {"Content-Type": "application/json", "Authorization": "Bearer sk-benchmark"}


class Order(NamedTuple):
    """A request, encoded ahead of the clock, and the number of tokens that it asks for."""

    body: bytes
    tokens: int


class Timing(NamedTuple):
    first_token_s: float
    end_s: float


def order(tokens: int, gap_s: float, fields: Json, history: Sequence[Json] = ()) -> Order:
    """`history`, if there is any, ends in a tool call, and the order is its result."""
    sender = {"role": "tool", "tool_call_id": history[-1]["tool_calls"][0]["id"]} if history else {"role": "user"}
    messages = [*history, {**sender, "content": json.dumps([tokens, gap_s])}]
    return Order(orjson.dumps({"model": "bench", "stream": True, "messages": messages, **fields}), tokens)


class Client:
    def __init__(self, session: aiohttp.ClientSession, name: str, url: str) -> None:
        self._session, self._name, self._url = session, name, f"{url}/v1/chat/completions"
        # How many replies of each length came back.
        self.replies: Counter[int] = Counter()

    async def stream(self, wanted: Order) -> Timing:
        start, first_token_s, received = time.perf_counter(), 0.0, bytearray()
        try:
            async with self._session.post(
                self._url, data=wanted.body, headers=_HEADERS, raise_for_status=True
            ) as response:
                async for data in response.content.iter_any():
                    received += data
                    if not first_token_s and b"reasoning_content" in received:
                        first_token_s = time.perf_counter() - start
                end_s = time.perf_counter() - start
        except (aiohttp.ClientError, TimeoutError) as error:
            raise BrokenRunError(f"a request to {self._name} failed: {str(error) or 'timed out'}") from None
        if not first_token_s or received.count(b"data:") < wanted.tokens or b"[DONE]" not in received:
            raise BrokenRunError(f"{self._name} gave an incomplete stream, ending in {bytes(received[-200:])!r}")
        self.replies[wanted.tokens] += 1
        return Timing(first_token_s, end_s)
