"""A stand-in for llama-server whose replies are costly to review: `python -m benchmarks.servers.stalls_server PORT`.

`POST /scripts` takes a reply's `tokens`, how many go `per_event`, the `gap_s` between events, and whether they repeat,
`endless`. It gives a number, which a request names as its `script`. The closing event says when it was sent, by a
clock that all processes share.
"""

import asyncio
import itertools
import sys
import time

import orjson
from aiohttp import web

from benchmarks.servers.synthetic_server import describing_app
from proxy.records import Json

# Lets the proxy finish reading, so that what an ending waits for is the work that follows it.
PAUSE_BEFORE_END_S = 0.05
_scripts: list[Json] = []


def _event(choice: Json, **fields: object) -> bytes:
    return b"data: %b\n\n" % orjson.dumps({"model": "bench", "choices": [{"index": 0, **choice}], **fields})


def _entry(token: str) -> Json:
    """Every number is unlikely."""
    return {"token": token, "logprob": -3.0 if token[-1].isdigit() else -0.01, "top_logprobs": []}


async def _add_script(request: web.Request) -> web.Response:
    _scripts.append(orjson.loads(await request.read()))
    return web.json_response(len(_scripts) - 1)


async def _chat(request: web.Request) -> web.StreamResponse:
    script = _scripts[orjson.loads(await request.read())["script"]]
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    tokens = itertools.cycle(script["tokens"]) if script.get("endless") else iter(script["tokens"])
    while batch := list(itertools.islice(tokens, script["per_event"])):
        measured = {"logprobs": {"content": list(map(_entry, batch))}}
        await response.write(_event({"delta": {"content": "".join(batch)}, **measured}))
        await asyncio.sleep(script["gap_s"])
    await response.write(_event({"delta": {}}, is_last=True))
    await asyncio.sleep(PAUSE_BEFORE_END_S)
    ending = _event({"delta": {}, "finish_reason": "stop"}, sent_at=time.monotonic())
    await response.write_eof(ending + b"data: [DONE]\n\n")
    return response


if __name__ == "__main__":
    app = describing_app(_chat)
    app.router.add_post("/scripts", _add_script)
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), print=None, access_log=None, handler_cancellation=True)
