"""A scripted model server on real sockets. Run one with `python -m tests.support.upstream`."""

import argparse
import asyncio
import json
import socket
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from aiohttp import web

from tests.support.messages import ALL_PATHS
from tests.support.personalities import PERSONALITIES, LlamaServer
from tests.support.render import render
from tests.support.script import DROP, Gate, Raw, Reply, raw_json

APIS = {path: api for api, path in ALL_PATHS.items()}
USUAL_REPLY = Reply("The capital is Canberra.", reasoning="Sydney is only the largest.", probs={"Canberra.": 0.5})


@dataclass
class Received:
    """A request as it arrived, and what became of it."""

    method: str
    target: str
    headers: Mapping[str, str]
    body: bytes
    sent: bytes = b""
    hung_up: bool = False

    @property
    def json(self):
        return json.loads(self.body)


class Upstream:
    """Answers model requests with the queued replies, then with USUAL_REPLY."""

    def __init__(self, personality=None, port=0):
        self.personality = personality or LlamaServer()
        self.pages = {}  # a Raw by path, for any method
        self.requests = []  # all of them, thinktap's own probes included
        self.asked = []  # those that asked the model
        self.port = port
        self._replies = deque()
        self._spent = set()
        self._runner = None
        self._reserve_port()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def queue(self, *replies):
        """Each is a Reply, a Raw, or a function that gives one for the Received request."""
        self._replies.extend(replies)

    def forget(self):
        """Drops what it was asked, and the replies that are left."""
        self.asked.clear()
        self._replies.clear()

    async def start(self, personality=None):
        self.personality = personality or self.personality
        server = web.Server(self._handle, handler_cancellation=True, auto_decompress=False, access_log=None)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.SockSite(self._runner, self._socket).start()

    async def stop(self):
        if self._runner:
            await self._runner.cleanup()
            self._runner = None
            self._reserve_port()

    async def __aenter__(self):
        await self.start()
        return self

    async def __aexit__(self, *error):
        await self.stop()
        self._socket.close()

    def _reserve_port(self):
        # Bound but not listening: connections are refused, and the port is not handed to anyone else.
        self._socket = socket.socket()
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._socket.bind(("127.0.0.1", self.port))
        self.port = self._socket.getsockname()[1]

    async def _handle(self, request):
        # llama-server offers keep-alive and then closes. Closing on reuse makes a pooling client lose that race always.
        if request.protocol in self._spent:
            request.transport.abort()
            return web.Response()
        received = Received(request.method, request.raw_path, request.headers, await request.content.read())
        self.requests.append(received)
        try:
            return await self._play(self._choose(request.path, received), request, received)
        except (asyncio.CancelledError, ConnectionError):
            received.hung_up = True
            raise asyncio.CancelledError from None

    def _choose(self, path, received):
        if received.method != "POST" or path not in APIS or path in self.pages:
            return (self.personality.pages() | self.pages).get(path) or self.personality.unknown_route(path)
        self.asked.append(received)
        body = None
        with suppress(ValueError, RecursionError):
            body = received.json
        if isinstance(body, dict) and (refusal := self.personality.refusal(APIS[path], body)):
            return raw_json({"error": {"code": 400, "message": refusal}}, 400)
        reply = self._replies.popleft() if self._replies else USUAL_REPLY
        reply = reply(received) if callable(reply) else reply
        if isinstance(reply, Raw):
            return reply
        if not isinstance(body, dict):
            return raw_json({"error": {"code": 400, "message": "the body is not a JSON object"}}, 400)
        return render(reply, APIS[path], body, self.personality)

    async def _play(self, raw, request, received):
        response = web.StreamResponse(status=raw.status, headers={"Server": self.personality.server_header})
        response.headers.update(raw.headers)
        if response.content_type != "text/event-stream":
            response.content_length = sum(len(piece) for piece in raw.pieces if isinstance(piece, bytes))
        elif self.personality.closes_after_stream:
            self._spent.add(request.protocol)
        for piece in raw.pieces:
            if isinstance(piece, Gate):
                await piece.pass_through()
            elif piece is DROP:
                request.transport.close()
                return response
            else:
                await response.prepare(request)
                received.sent += piece
                if request.method != "HEAD":
                    await response.write(piece)
                # Lets the reader run, so that it sees the boundary between two writes.
                await asyncio.sleep(0.001)
        return response


async def _serve_for_ever(personality, port):
    async with Upstream(personality, port) as upstream:
        print(upstream.url, flush=True)
        await asyncio.Event().wait()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="A model server that gives the same scripted reply to everything.")
    parser.add_argument("--like", choices=PERSONALITIES, default="llama-server")
    parser.add_argument("--port", type=int, default=0)
    arguments = parser.parse_args()
    with suppress(KeyboardInterrupt):
        asyncio.run(_serve_for_ever(PERSONALITIES[arguments.like](), arguments.port))
