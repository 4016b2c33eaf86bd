"""The HTTP client for model servers."""

import os
import socket
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from functools import lru_cache

import aiohttp
import httpx
from aiohttp.http_exceptions import ContentEncodingError
from httpx_aiohttp import AiohttpTransport

# httpx-aiohttp lets some of aiohttp's errors through as they are.
NETWORK_ERRORS = (httpx.HTTPError, aiohttp.ClientError, OSError)
# A model may think for any length of time, so only connecting has a limit.
_TIMEOUTS = {"timeout": httpx.Timeout(None, connect=5).as_dict()}
_PIECE_BYTES = 2**19
_parsed = lru_cache(maxsize=32)(httpx.URL)
Headers = Sequence[tuple[bytes, bytes]]
BROKE_OFF = "the reply stopped before its end"
# The first that fits an error, or one of its causes, names it.
_FAILURES: list[tuple[type[BaseException] | tuple[type[BaseException], ...], str]] = [
    (ConnectionRefusedError, "connection refused"),
    (socket.gaierror, "its host name was not found"),
    (ssl.SSLCertVerificationError, "its certificate could not be verified"),
    (ssl.SSLError, "no secure connection could be made; check whether its address begins with http or https"),
    ((TimeoutError, httpx.TimeoutException), "it took too long"),
    ((httpx.DecodingError, ContentEncodingError), "its reply could not be decompressed"),
    (aiohttp.ClientPayloadError, BROKE_OFF),
    ((aiohttp.ServerDisconnectedError, ConnectionError), "it closed the connection"),
    (aiohttp.ClientResponseError, "its reply was not HTTP"),
    ((aiohttp.InvalidURL, httpx.UnsupportedProtocol), "its address is not a valid URL"),
]


class UnreachableError(Exception):
    pass


class Client(httpx.AsyncClient):
    """Use only `send` and `relay`: the other methods add headers, and hand one caller's cookies to the next."""

    def __init__(self) -> None:
        self._plain = _transport(lambda: True)
        # The system's certificates are slow to load, so that waits for the first HTTPS request.
        secure = _transport(ssl.create_default_context)
        super().__init__(transport=self._plain, mounts={"https://": secure}, trust_env=False)

    def relay(self, request: httpx.Request) -> Awaitable[httpx.Response]:
        """Streamed. Next to a local server, `send`'s work on cookies and redirects shows in the first token's time."""
        return (
            self._plain.handle_async_request(request)
            if request.url.scheme == "http"
            else self.send(request, stream=True)
        )


def _transport(tls: Callable[[], ssl.SSLContext | bool]) -> AiohttpTransport:
    def session() -> aiohttp.ClientSession:
        # llama-server closes connections that it has offered to keep, so none is reused.
        connector = aiohttp.TCPConnector(limit=0, force_close=True, ssl=tls())
        return aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())

    # The session's own context is the one that is used. Without this empty one, httpx would load certificates too.
    return AiohttpTransport(verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), client=session)


def new_request(method: str, url: str, headers: Headers, body: bytes) -> httpx.Request:
    # A query may hold a key, which is not to be kept.
    address = httpx.URL(url) if "?" in url else _parsed(url)
    if len(body) <= _PIECE_BYTES:
        return httpx.Request(method, address, headers=list(headers), content=body, extensions=_TIMEOUTS)

    async def pieces() -> AsyncIterator[bytes]:
        """A large body written at once would stall the other streams."""
        for start in range(0, len(body), _PIECE_BYTES):
            yield body[start : start + _PIECE_BYTES]

    sized = [*headers, (b"Content-Length", b"%d" % len(body))]
    return httpx.Request(method, address, headers=sized, content=pieces(), extensions=_TIMEOUTS)


def describe(error: BaseException) -> str:
    """In ordinary words, since the libraries' own messages quote their classes."""
    if isinstance(error, UnreachableError):
        return str(error)
    causes = [error]
    while cause := causes[-1].__cause__:
        causes.append(cause)
    for kinds, words in _FAILURES:
        if any(isinstance(each, kinds) for each in causes):
            return words
    numbers = (each.errno for each in causes if isinstance(each, OSError))
    return os.strerror(number).lower() if (number := next(filter(None, numbers), None)) else "the connection failed"
