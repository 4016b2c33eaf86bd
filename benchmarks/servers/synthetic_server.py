"""A stand-in for llama-server that costs almost nothing: `python -m benchmarks.servers.synthetic_server PORT`.

The last message orders the reply, as the JSON list `[tokens, seconds between them]`. Half of it is reasoning.
"""

import asyncio
import json
import random
import sys

from aiohttp import web
from aiohttp.typedefs import Handler

from proxy.records import Json

_WORDS = "the of a model is reply and that to in it was for on check time answer so maybe 2019"
_VOCABULARY = [f" {word}" for word in _WORDS.split()]
_DISTINCT_EVENTS = 997
_HEAD = {"created": 1, "id": "chatcmpl-bench", "model": "bench", "object": "chat.completion.chunk"}
_SERVER = {"Server": "llama.cpp"}
# One answer for /props, /health and /v1/models.
_DESCRIPTION = {
    "status": "ok",
    "total_slots": 16,
    "build_info": "b9222-bench",
    "model_alias": "bench",
    "chat_template": "",
    "default_generation_settings": {"n_ctx": 8192, "params": {}},
    "object": "list",
    "data": [{"id": "bench", "object": "model", "owned_by": "llamacpp"}],
}


def _event(delta: Json, **fields: object) -> bytes:
    chunk = {"choices": [{"finish_reason": None, "index": 0, "delta": delta, **fields}], **_HEAD}
    return b"data: %b\n\n" % json.dumps(chunk, separators=(",", ":")).encode()


def _token_events(field: str, with_probabilities: bool) -> list[bytes]:
    rng = random.Random(0)

    def entry(text: str) -> Json:
        return {"id": _VOCABULARY.index(text), "token": text, "bytes": [*text.encode()], "logprob": -rng.random() / 4}

    events = []
    for _ in range(_DISTINCT_EVENTS):
        top = [entry(text) for text in rng.sample(_VOCABULARY, 3)]
        fields = {"logprobs": {"content": [{**top[0], "top_logprobs": top}]}} if with_probabilities else {}
        events.append(_event({field: top[0]["token"]}, **fields))
    return events


def make_app() -> web.Application:
    fields = ("reasoning_content", "content")
    tokens = {(field, asked): _token_events(field, asked) for field in fields for asked in (False, True)}

    async def chat(request: web.Request) -> web.StreamResponse:
        body = await request.json()
        count, gap_s = json.loads(body["messages"][-1]["content"])
        asked = bool(body.get("n_probs") or body.get("logprobs"))
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream", **_SERVER})
        await response.prepare(request)
        await response.write(_event({"role": "assistant"}))
        for number in range(count):
            await response.write(tokens[fields[number >= count // 2], asked][number % _DISTINCT_EVENTS])
            await asyncio.sleep(gap_s)
        await response.write_eof(_event({}, finish_reason="stop") + b"data: [DONE]\n\n")
        return response

    return describing_app(chat)


def describing_app(chat: Handler) -> web.Application:
    """Passes for llama-server, and leaves the replies to `chat`."""

    async def describe(_: web.Request) -> web.Response:
        return web.json_response(_DESCRIPTION, headers=_SERVER)

    app = web.Application(client_max_size=2**26)
    app.add_routes([web.post("/v1/chat/completions", chat)])
    app.add_routes(web.get(path, describe) for path in ("/props", "/health", "/v1/models"))
    return app


if __name__ == "__main__":
    web.run_app(make_app(), host="127.0.0.1", port=int(sys.argv[1]), print=None, access_log=None)
