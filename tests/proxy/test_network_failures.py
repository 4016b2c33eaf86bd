"""What a broken model server is said to have done."""

import asyncio

import pytest

from proxy.upstream.http_client import NETWORK_ERRORS, Client, describe, new_request

HEAD = b"HTTP/1.1 200 OK\r\n"


@pytest.mark.parametrize(
    ("scheme", "sent", "words"),
    [
        ("http", HEAD + b"Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n", "the reply stopped before its end"),
        ("http", HEAD + b"Content-Length: 9\r\n\r\nhi", "the reply stopped before its end"),
        ("http", HEAD + b"Content-Encoding: gzip\r\nContent-Length: 2\r\n\r\nhi", "could not be decompressed"),
        ("http", b"", "it closed the connection"),
        ("http", b"Hello there\r\n\r\n", "its reply was not HTTP"),
        ("https", HEAD + b"\r\n", "no secure connection could be made"),
    ],
)
async def test_a_failure_is_described_in_words(scheme, sent, words):
    async def answer(reader, writer):
        await reader.read(10_000)
        writer.write(sent)
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1") as server, Client() as client:
        url = f"{scheme}://127.0.0.1:{server.sockets[0].getsockname()[1]}/"
        with pytest.raises(NETWORK_ERRORS) as raised:
            await client.send(new_request("GET", url, [], b""))
    assert words in describe(raised.value)
