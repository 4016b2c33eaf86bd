"""A stand-in for llama-server that says what it is told to: `python -m benchmarks.servers.soak_server PORT`.

The request's `script` field has the `reasoning`, the `answer`, perhaps a `call`, and `stall` for a reply without end.
"""

import asyncio
import re
import sys
import zlib

import orjson
from aiohttp import web

from benchmarks.servers.synthetic_server import describing_app
from proxy.records import Json


def _entry(token: str) -> Json:
    number = zlib.crc32(token.encode()) % 50_000
    chosen = {"id": number, "token": token, "logprob": -((number % 100 / 70) ** 4)}
    return chosen | {"top_logprobs": [chosen, {"id": number + 1, "token": f"{token}s", "logprob": -4.0}]}


def _chunk(choice: Json) -> bytes:
    return orjson.dumps({"id": "chatcmpl-soak", "model": "bench", "choices": [{"index": 0, **choice}]})


async def _chat(request: web.Request) -> web.StreamResponse:
    body = orjson.loads(await request.read())
    script = body["script"]
    texts = {"reasoning_content": script["reasoning"], "content": script["answer"]}
    calls = {"tool_calls": [script["call"]]} if "call" in script else {}
    ending = {"finish_reason": "tool_calls" if calls else "stop"}
    tokens = [(part, token) for part, text in texts.items() for token in re.findall(r"\s*\S+", text)]
    if not body["stream"]:
        measured = {"logprobs": {"content": [_entry(token) for _, token in tokens]}}
        return web.Response(
            body=_chunk({"message": texts | calls} | measured | ending), content_type="application/json"
        )
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    chunks = (_chunk({"delta": {part: token}, "logprobs": {"content": [_entry(token)]}}) for part, token in tokens)
    await response.write(b"".join(b"data: %b\n\n" % chunk for chunk in chunks))
    if script.get("stall"):
        await asyncio.Event().wait()
    await response.write_eof(b"data: %b\n\ndata: [DONE]\n\n" % _chunk({"delta": calls} | ending))
    return response


if __name__ == "__main__":
    app = describing_app(_chat)
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), print=None, access_log=None, handler_cancellation=True)
