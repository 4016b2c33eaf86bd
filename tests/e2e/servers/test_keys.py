import gzip
from unittest.mock import Mock

import pytest
from aiohttp.test_utils import make_mocked_request

from proxy.config.schema import ProxyConfig
from proxy.http.auth import denial
from tests.support.script import Raw, Reply, content, dumps, raw_json

KEYS = "proxy.api_keys = ['old', 'sesame']\nviewer.token = 'open'"


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 401),
        ({"Authorization": "Bearer open"}, 401),
        ({"Authorization": "Basic !"}, 401),
        ({"Authorization": "Bearer sesame", "Host": "host.docker.internal:8790"}, 200),
        ({"x-api-key": "sesame"}, 200),
        ({"Authorization": "Bearer sesame", "Origin": "https://elsewhere.example"}, 403),
    ],
)
async def test_the_proxy_needs_a_key_and_never_passes_it_on(tap, upstream, headers, status):
    tap.configure(KEYS)
    assert ((await tap.ask(headers=headers)).status_code, len(upstream.asked)) == (status, status == 200)
    assert not any("sesame" in value for request in upstream.requests for value in request.headers.values())
    assert b"sesame" not in tap.stored_bytes()


@pytest.mark.parametrize("path", ["/thoughts/", "/static/lib/dom.js", "/api/turns", "/api/live", "/report", "/metrics"])
async def test_the_token_covers_the_side_port(tap, path):
    tap.configure(KEYS)
    ways = ({}, {"auth": ("me", "sesame")}, {"auth": ("me", "open")}, {"headers": {"Authorization": "Bearer open"}})
    for way, status in zip(ways, (401, 401, 200, 200), strict=True):
        async with tap.http.stream("GET", tap.viewer_url + path, **way) as response:
            assert (response.status_code, "WWW-Authenticate" in response.headers) == (status, status == 401)


async def test_health_needs_no_token_and_then_tells_nothing_more(tap):
    tap.configure(KEYS)
    assert (await tap.get("/healthz")).json() == {"status": "ok"}


def test_a_port_beyond_loopback_closes_when_its_keys_are_removed():
    transport = Mock(get_extra_info=lambda name: ("192.0.2.1", 8790))
    request = make_mocked_request("GET", "/", {"Host": "localhost"}, transport=transport)
    assert "proxy.api_keys" in denial(request, ProxyConfig()).reason
    assert denial(request, ProxyConfig(allow_unauthenticated=True)) is None


PREFLIGHT = {"Access-Control-Request-Method": "POST", "Host": "elsewhere.example", "X-Mine": "1"}
SERVER_KEY = "sk-zebra/0123+456789"
KEYED = f"upstream.api_key = '{SERVER_KEY}'\n"


async def test_a_preflight_without_a_key_reaches_the_server_bare(tap, upstream):
    tap.configure(KEYED + KEYS)
    upstream.pages["/any/path"] = Raw(b"private", headers={"Access-Control-Allow-Origin": "*", "X-Private": "1"})
    url, origin = f"{tap.proxy_url}/any/path?run=1", {"Origin": "http://localhost:3000"}
    assert (await tap.http.request("OPTIONS", url, headers=PREFLIGHT, content=b"{}")).status_code == 401
    answer = await tap.http.request("OPTIONS", url, headers=PREFLIGHT | origin, content=b"{}")
    assert (answer.status_code, answer.content, answer.headers["Access-Control-Allow-Origin"]) == (200, b"", "*")
    (asked,) = [request for request in upstream.requests if request.method == "OPTIONS"]
    assert (asked.target, asked.body, asked.headers["Origin"]) == ("/any/path", b"", origin["Origin"])
    assert not {"Authorization", "X-Mine"} & asked.headers.keys() and "X-Private" not in answer.headers


REFUSAL = dumps({"error": {"message": f"bad key {SERVER_KEY}!"}})
ERRORS = {
    "status": raw_json({"error": f"bad key {SERVER_KEY}!"}, 401),
    "plain text": Raw(f"bad key {SERVER_KEY}!".encode(), status=500, content_type="text/plain"),
    "under 200": raw_json({"error": f"bad key {SERVER_KEY}!"}),
    "event": Raw(content("Hi"), b"data: %b\n\n" % REFUSAL),
    "named event": Raw(b'event: error\ndata: {"message": "bad key %b!"}\n\n' % SERVER_KEY.encode()),
    "byte by byte": Raw(*(bytes([byte]) for byte in b"data: %b\n\n" % REFUSAL)),
    "escaped": Raw(REFUSAL.replace(b"/", b"\\/"), status=401),
    "compressed": Raw(gzip.compress(REFUSAL), status=401, headers={"Content-Encoding": "gzip"}),
    "header": Raw(b"bad key!", status=401, headers={"WWW-Authenticate": f"Bearer token={SERVER_KEY}"}),
}


@pytest.mark.parametrize("error", ERRORS.values(), ids=ERRORS)
async def test_the_servers_key_reaches_no_client_in_an_error(tap, upstream, error):
    tap.configure(f"{KEYED}thoughts.token_probs = false")
    upstream.queue(error, error)
    upstream.pages["/v1/embeddings"] = error
    embedded = await tap.http.post(f"{tap.proxy_url}/v1/embeddings", json={"input": "a"})
    for response in (await tap.ask(), await tap.ask(headers={"X-Thinktap-Record": "off"}), embedded):
        assert response.status_code == error.status and "bad key" in response.text and "!" in response.text
        assert "zebra" not in response.text + str(response.headers.raw)
    assert b"zebra" not in tap.stored_bytes()


@pytest.mark.parametrize("stream", [True, False])
async def test_an_answer_may_name_the_key(tap, upstream, stream):
    tap.configure("upstream.api_key = 'lm-studio'\nthoughts.token_probs = false")
    upstream.queue(Reply(['On {"error": "401"} ', "pass lm-studio as the key."]))
    assert (await tap.ask(stream=stream)).content == upstream.asked[0].sent
