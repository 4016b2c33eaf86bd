import pytest
from hypothesis import given
from hypothesis import strategies as st

from proxy.wire.sse import EventSplitter, payload, with_payload
from tests.support.properties import cut, cut_points, seeded


def split(pieces):
    splitter = EventSplitter()
    return [event for piece in pieces for event in splitter.feed(piece)], bytes(splitter.rest)


@seeded
@given(st.lists(st.sampled_from([b"\n", b"\r", b"data:", b" ", b"x", b"\xe2\x80\xa8"])).map(b"".join), cut_points)
def test_no_byte_is_lost_or_added(data, points):
    events, rest = split(cut(data, points))
    assert b"".join(events) + rest == data


@seeded
@given(
    st.lists(st.text(st.characters(exclude_characters="\r\n", codec="utf-8"), min_size=1), max_size=6),
    st.sampled_from([b"\n", b"\r\n", b"\r"]),
    st.sampled_from([b"", b"event: delta", b": ping"]),
    cut_points,
)
def test_payloads_do_not_depend_on_the_cuts(texts, end, first_line, points):
    before = first_line + end if first_line else b""
    stream = b"".join(before + b"data: " + text.encode() + end + end for text in texts)
    for pieces in (cut(stream, points), cut(stream, range(len(stream)))):
        events, rest = split(pieces)
        assert [data.decode() for event in events if (data := payload(event)) is not None] == texts
        assert rest == b""


@pytest.mark.parametrize(
    ("event", "data"),
    [
        (b"data:{}\r\n\r\n", b"{}"),
        (b"data: {\ndata: }\n\n", b"{\n}"),
        (b"\xef\xbb\xbfdata: 1\n\n", b"1"),
        (b'error: {"code":400}\n\n', b'{"error":{"code":400}}'),
        (b":\n\n", None),
        (b": data: 1\n\n", None),
    ],
)
def test_payload(event, data):
    assert payload(event) == data


def test_new_data_keeps_the_other_fields_and_the_line_ends():
    assert with_payload(b"event: a\r\ndata:1\r\nid: 7\r\n\r\n", b"2") == b"event: a\r\ndata:2\r\nid: 7\r\n\r\n"
