import json

import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st

from proxy.wire import framing
from proxy.wire.dialects.gemini import Gemini
from proxy.wire.dialects.registry import RECORDED_ROUTES
from proxy.wire.tap import Tap
from tests.support.other_apis import candidate, done, gemini_array, said
from tests.support.properties import cut, cut_points, seeded
from tests.support.script import Raw

OLLAMA, ARRAY = RECORDED_ROUTES["/api/chat"], Gemini(streamed=True, as_events=False)
FIELDS = "contents parts text role tools functionDeclarations parameters functionCall functionResponse candidates"
any_json = st.recursive(
    st.none() | st.integers(0, 1) | st.just("model"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(FIELDS.split()), inner, max_size=4),
    max_leaves=10,
)


def ollama_stream(*words):
    return [*map(said, words), done()]


def array_stream(*words):
    return gemini_array(*(candidate({"text": word}) for word in words), candidate(finish="STOP"))


STREAMS = [(OLLAMA, ollama_stream), (ARRAY, array_stream)]


@seeded
@given(st.sampled_from(STREAMS), st.lists(st.text('a{}[],"\\\né', min_size=1), min_size=1, max_size=4), cut_points)
def test_a_stream_reads_the_same_however_it_is_cut(api, words, points):
    stream = b"".join(api[1](*words))
    for pieces in (cut(stream, points), [bytes([byte]) for byte in stream]):
        tap = Tap(api[0], {}, pytest.fail)
        early = b"".join(map(tap.feed, pieces))
        tap.end()
        assert (early + tap.release(), tap.reply.finished) == (stream, True)
        assert [delta.content for delta in tap.reply.choices[0].deltas] == words


@seeded
@given(st.dictionaries(st.sampled_from(FIELDS.split()), any_json, max_size=4))
def test_anything_can_be_read_as_gemini(body):
    assert all(isinstance(message.text, str) for message in ARRAY.read_request(body).messages)
    assert isinstance(ARRAY.context(body, False).messages, list)
    Tap(ARRAY, {}, lambda: pytest.fail("unread")).feed(json.dumps([body]).encode())


@pytest.mark.parametrize(("dialect", "stream"), STREAMS)
def test_an_event_that_is_too_large_goes_by_unread(dialect, stream, monkeypatch):
    monkeypatch.setattr(framing, "LARGEST_EVENT", 300)
    data, tap = b"".join(stream("a" * 1000)), Tap(dialect, {}, pytest.fail)
    early = b"".join(tap.feed(data[start : start + 50]) for start in range(0, len(data), 50))
    assert (b"a" * 1000 in early, tap.missed_some, early + tap.release()) == (True, True, data)


@pytest.mark.parametrize("holds_all", [True, False])
@pytest.mark.parametrize(("dialect", "stream"), STREAMS)
def test_an_error_can_stand_in_for_what_was_held(dialect, stream, holds_all):
    tap = Tap(dialect, {}, pytest.fail, [lambda _: holds_all])
    sent = b"".join(map(tap.feed, stream("secret"))) + dialect.heartbeat
    error = dialect.error_body(403, "rejected", "No.")
    sent += dialect.error_event(error, tap.release())
    events = json.loads(sent) if dialect is ARRAY else [json.loads(line) for line in sent.splitlines()]
    assert (events[-1], b"secret" in sent) == (error, not holds_all)


async def test_the_openai_client_raises_an_error_that_ends_a_response(upstream):
    dialect = RECORDED_ROUTES["/v1/responses"]
    upstream.queue(Raw(dialect.error_event(dialect.error_body(403, "rejected", "It was rejected."))))
    async with openai.AsyncOpenAI(base_url=f"{upstream.url}/v1", api_key="unused") as client:
        with pytest.raises(openai.APIError, match="It was rejected"):
            await anext(aiter(await client.responses.create(model="tiny", input="Hi", stream=True)))
