"""Credentials and media that come in unusual places."""

import json

import pytest

from tests.e2e.record.test_privacy import PIXELS, everything_kept
from tests.support.messages import user
from tests.support.script import Raw, raw_json


@pytest.mark.parametrize("place", [283, 1982])
async def test_a_key_is_not_stored_where_an_error_is_cut_off_in_it(tap, upstream, place):
    key = "sk-zebra-0123456789"
    said = "x" * (place - 1) + f" {key} was refused"
    upstream.queue(Raw(said.encode(), status=500) if place < 300 else raw_json({"error": said}, 500))
    turn = await tap.record(headers={"Authorization": f"Bearer {key}"})
    assert turn["rounds"][0]["error"].endswith("x [not stored]")
    assert b"zebra" not in await everything_kept(tap)


async def test_only_known_settings_keep_their_text(tap, upstream):
    address = "https://me:zebra@llm.test/v1?key=zebra"
    secret = {"api_base": address, "passwd": "zebra", "headers": "X-Key: zebra", "pin": "zebra", "x": [{"y": "zebra"}]}
    kept = {"stop": ["END"], "reasoning_effort": "low", "top_k": 4, "new_knob": 0.5, "options": {"stop": ["END"]}}
    upstream.queue(raw_json({"error": f"cannot reach {address}"}, 500))
    tool = {"type": "mcp", "api_base": address, "headers": ["X-Key: zebra"], "passwd": "zebra"}
    body = {"messages": [user("Hello?")], "tools": [tool], **secret, **kept}
    headers = {"X-Thinktap-Meta": json.dumps({"api_base": address, "passwd": "zebra"})}
    turn = await tap.turn(await tap.http.post(f"{tap.proxy_url}/v1/chat/completions", json=body, headers=headers))
    assert secret.items() <= upstream.asked[0].json.items()
    assert kept.items() <= turn["rounds"][0]["settings"].items()
    assert b"zebra" not in await everything_kept(tap)


@pytest.mark.parametrize(
    "part",
    [
        {"type": "input_video", "input_video": {"data": PIXELS, "format": "mp4"}},
        {"type": "video", "video": [PIXELS]},
        {"type": "hologram", "hologram": {"base64": PIXELS}},
    ],
)
async def test_media_of_any_kind_is_not_stored(tap, part):
    await tap.record([user([{"type": "text", "text": "What is this?"}, part])])
    assert PIXELS[100:140].encode() not in await everything_kept(tap)
