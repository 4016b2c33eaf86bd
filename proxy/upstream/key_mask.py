"""Keeps the key that thinktap sends a server from reaching the client in that server's errors."""

import re
from collections.abc import AsyncIterator

import httpx

from proxy.wire.redact import SHORTEST_SURE_KEY, key_pattern, spellings

# Quotation marks are escaped inside a string, so a model cannot write one of these.
_ERROR = re.compile(
    rb'(?<!\\)"(?:error|errors|detail)"\s*:\s*["{\[]|(?<!\\)"type"\s*:\s*"error"'
    rb"|\n(?:event: ?error|error:)"
)
_LONGEST_MARK = 32
_DECODABLE = ("gzip", "deflate", "zstd")


def with_key_masked(response: httpx.Response, key: str) -> httpx.Response:
    """An answer is left alone, since a key such as "lm-studio" may well be a word in it."""
    # Headers are no answer, but a short key may be an ordinary word in one.
    headers = [
        (name, _starred(key, value) if len(key) >= SHORTEST_SURE_KEY else value) for name, value in response.headers.raw
    ]
    is_packed = response.headers.get("content-encoding", "").lower() in _DECODABLE
    if is_packed:
        headers = [header for header in headers if header[0].lower() not in (b"content-encoding", b"content-length")]
    stream = _Masked(response, key, is_packed)
    return httpx.Response(response.status_code, headers=headers, stream=stream, extensions=response.extensions)


class _Masked(httpx.AsyncByteStream):
    def __init__(self, response: httpx.Response, key: str, is_packed: bool) -> None:
        self._response, self._key, self._is_packed = response, key, is_packed

    async def __aiter__(self) -> AsyncIterator[bytes]:
        response, key = self._response, self._key
        is_error, before, rest = not response.is_success, b"\n", b""
        async for data in response.aiter_bytes() if self._is_packed else response.aiter_raw():
            start = 0
            if not is_error:
                mark = _ERROR.search(before + data) if b"error" in before + data or b"detail" in data else None
                if not mark:
                    before = (before + data[-_LONGEST_MARK:])[-_LONGEST_MARK:]
                    yield data
                    continue
                # An error ends a reply, so all from its line on belongs to it.
                is_error, start = True, data.rfind(b"\n", 0, max(0, mark.start() - len(before))) + 1
            masked = _starred(key, rest + data[start:])
            cut = len(masked) - _begun(key, masked)
            if ready := data[:start] + masked[:cut]:
                yield ready
            rest = masked[cut:]
        if rest:
            yield rest

    async def aclose(self) -> None:
        await self._response.aclose()


def _starred(key: str, data: bytes) -> bytes:
    """The length stays the same, and so a Content-Length stays true."""
    return re.sub(key_pattern(key).encode(), lambda found: b"*" * len(found[0]), data)


def _begun(key: str, data: bytes) -> int:
    """How many of the last bytes may be the start of the key."""
    starts = (each.encode()[:length] for each in spellings(key) for length in range(1, len(each)))
    return max((len(start) for start in starts if data.endswith(start)), default=0)
