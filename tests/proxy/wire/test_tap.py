import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proxy.config.schema import THINK_TAGS
from proxy.wire.dialects.registry import CHAT, RECORDED_ROUTES
from proxy.wire.loose_json import load_object, with_fields
from proxy.wire.tap import Tap
from tests.support.properties import cut, cut_points, seeded

FIELDS = (
    "choices delta message content text reasoning reasoning_details tool_calls function name arguments index id type "
    "logprobs tokens token logprob top_logprobs usage timings finish_reason item response output content_block "
    "partial_json stop_reason stop completion_probabilities messages input prompt role tools system include"
)
WORDS = "response.completed response.output_item.done function_call content_block_delta tool_use user tool assistant"
any_json = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 2) | st.floats(-2, 2) | st.sampled_from(WORDS.split()),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(FIELDS.split()), inner, max_size=5),
    max_leaves=12,
)
any_object = st.dictionaries(st.sampled_from(FIELDS.split()), any_json, max_size=5)
dialects = st.sampled_from(list({dialect.api: dialect for dialect in RECORDED_ROUTES.values()}.values()))


def event(value):
    return b"data: " + json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode() + b"\n\n"


def relayed(tap, pieces):
    early = b"".join(map(tap.feed, pieces))
    tap.end()
    return early, tap.release()


@seeded
@given(dialects, st.lists(any_object, max_size=4), st.binary(max_size=20), cut_points)
def test_any_stream_is_relayed_as_it_came(dialect, chunks, tail, points):
    stream = b"".join(map(event, chunks)) + tail
    tap = Tap(dialect, {}, lambda: None)
    assert b"".join(relayed(tap, cut(stream, points))) == stream
    tap.reply.choices[0].to_round(THINK_TAGS, False)


@seeded
@given(dialects, any_object)
def test_any_request_can_be_read(dialect, body):
    assert all(isinstance(message.text, str) for message in dialect.read_request(body).messages)
    assert isinstance(dialect.context(body, False).messages, list)


@seeded
@given(st.lists(st.text(st.sampled_from("a é\u2028💜\n"), min_size=1), min_size=1, max_size=5), cut_points)
def test_only_our_probabilities_are_withheld_and_only_the_ending_waits(words, points):
    def chunk(word, **more):
        return event({"choices": [{"index": 0, "delta": {"content": word}, **more}], "extra": 1})

    ending = event({"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}) + b"data: [DONE]\n\n"
    stream = b"".join(chunk(word, logprobs={"content": [{"token": word, "logprob": -1}]}) for word in words) + ending
    tap = Tap(CHAT, {"n_probs": 3}, pytest.fail)
    assert relayed(tap, cut(stream, points)) == (b"".join(map(chunk, words)), ending)
    assert [token.text for token in tap.reply.choices[0].to_round(THINK_TAGS, False).tokens] == words


@pytest.mark.parametrize(
    ("raw", "sent"),
    [
        (b'{ "seed": 18446744073709551617 }\n', b'{ "seed": 18446744073709551617 ,"n_probs":3}'),
        (b'{"n_probs": 0}', b'{"n_probs":3}'),
        (b"{}", b'{"n_probs":3}'),
    ],
)
def test_adding_a_field_leaves_the_others_as_they_were(raw, sent):
    assert with_fields(raw, load_object(raw), {"n_probs": 3}) == sent


def test_json_that_is_not_quite_json():
    assert load_object(b'{"a": -Infinity, "b": "\\ud83d!", "c": "\xe2"}') == {"a": None, "b": "?!", "c": "\ufffd"}
    assert load_object(b"[" * 100_000) is None


@pytest.mark.parametrize(
    "value",
    [rb'"\ud83d"', rb'"\udc80 \\ud83d \u00e9' + b'\xc3\xa9\xe2"', b"NaN", b"[" * 300 + b"]" * 300],
    ids=["half a pair", "half a character", "NaN", "deep"],
)
def test_withholding_repairs_nothing(value):
    sent = b'{"choices":[{"delta":{"content":%b},"logprobs":{"content":[]}}]}' % value
    wanted = b'{"choices":[{"delta":{"content":%b}}]}' % value
    assert Tap(CHAT, {"n_probs": 3}, pytest.fail).feed(b"data: %b\n\n" % sent) == b"data: %b\n\n" % wanted
    assert Tap(CHAT, {"n_probs": 3}, pytest.fail).whole(b"[%b]" % sent) == b"[%b]" % wanted


def llama_event(word, probs=True, **more):
    entry = {"id": 1, "token": word, "logprob": -1.5}
    choice = {"finish_reason": None, "index": 0, "delta": {"content": word}}
    choice |= {"logprobs": {"content": [entry | {"top_logprobs": [entry]}]}} if probs else {}
    return event({"choices": [choice | more], "created": 1, "id": "a", "model": "m", "object": "chat.completion.chunk"})


@seeded
@given(
    st.lists(
        st.tuples(st.sampled_from(["a", "é", '"', "\\", "\n", '}],"created":1', ']},"']), st.booleans()), min_size=1
    ),
    st.sampled_from([{}, {"unknown": {"a": [{"b": [{}]}]}}]),
    st.sampled_from([{}, {"n_probs": 3}]),
)
def test_tokens_that_are_passed_on_unread_come_out_the_same_and_are_all_recorded(steps, more, added):
    tap, steps = Tap(CHAT, added, pytest.fail), steps * 9
    for word, probs in steps:
        assert tap.feed(llama_event(word, probs=probs, **more)) == llama_event(word, probs=probs and not added, **more)
    tap.catch_up()
    assert [(delta.content, bool(delta.tokens)) for delta in tap.reply.choices[0].deltas] == steps
