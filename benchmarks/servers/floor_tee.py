"""The least that a Python tee can do: `python -m benchmarks.servers.floor_tee UPSTREAM PORT`.

It asks for probabilities, parses each event, takes them out and relays the rest. It stores nothing.
The targets are multiples of its figures, so a change here moves them.
"""

import sys
from collections.abc import AsyncIterator

import aiohttp
import orjson
from aiohttp import web

_ROUTE = "/v1/chat/completions"


async def make_app(upstream: str) -> web.Application:
    session = aiohttp.ClientSession()

    async def read(body: bytes) -> AsyncIterator[bytes]:
        async with session.post(upstream + _ROUTE, data=body, headers={"content-type": "application/json"}) as reply:
            async for data in reply.content.iter_any():
                yield data

    async def chat(request: web.Request) -> web.StreamResponse:
        body = orjson.loads(await request.read()) | {"n_probs": 3}
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        rest, kept = b"", []
        async for data in read(orjson.dumps(body)):
            *events, rest = (rest + data).split(b"\n\n")
            for index, event in enumerate(events):
                if event.startswith(b"data: {"):
                    chunk = orjson.loads(event[6:])
                    kept.append(chunk["choices"][0].pop("logprobs", None))
                    events[index] = b"data: " + orjson.dumps(chunk)
            if events:
                await response.write(b"\n\n".join(events) + b"\n\n")
        return response

    app = web.Application(client_max_size=2**26)
    app.router.add_post(_ROUTE, chat)
    app.on_cleanup.append(lambda _: session.close())
    return app


if __name__ == "__main__":
    web.run_app(make_app(sys.argv[1]), host="127.0.0.1", port=int(sys.argv[2]), print=None, access_log=None)
