from unittest.mock import Mock

import pytest
from aiohttp.test_utils import make_mocked_request

from proxy.config.schema import ProxyConfig
from proxy.http.auth import denial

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
