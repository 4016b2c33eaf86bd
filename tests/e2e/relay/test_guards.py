"""A web page elsewhere can reach neither the model nor the records."""

import pytest


def side_port(tap, headers):
    return tap.http.get(tap.viewer_url + "/api/turns", headers=headers)


def proxy_port(tap, headers):
    return tap.http.get(tap.proxy_url + "/v1/models", headers=headers)


both_ports = pytest.mark.parametrize(("visit", "table"), [(proxy_port, "proxy"), (side_port, "viewer")])
FOREIGN_HOSTS = ["example.test", "example.test:8790", "localhost.example.test", "127.0.0.1.example.test"]
FOREIGN_ORIGINS = ["https://example.test", "http://localhost.example.test", "http://127.0.0.1.example.test", "null"]
LOCAL_ORIGINS = [
    "http://localhost:3000",
    "https://127.0.0.1",
    "http://[::1]:5173",
    "app://obsidian.md",
    "tauri://localhost",
]


@both_ports
async def test_foreign_hosts_and_origins_are_refused_with_the_setting_to_change(tap, visit, table):
    for header, values in (("Host", FOREIGN_HOSTS), ("Origin", [*FOREIGN_ORIGINS, "http://["])):
        for value in values:
            response = await visit(tap, {header: value})
            assert response.status_code == 403, value
            assert f"{table}.allowed_{header.lower()}s" in response.text


@both_ports
async def test_loopback_hosts_are_accepted(tap, visit, table):
    for host in ("localhost", "LOCALHOST:8790", "127.0.0.1:1", "[::1]:8790"):
        assert (await visit(tap, {"Host": host})).status_code == 200, host


@both_ports
async def test_the_named_settings_allow_them_on_that_port_alone(tap, visit, table):
    tap.configure(f'[{table}]\nallowed_hosts = ["box.test"]\nallowed_origins = ["https://chat.test"]')
    other = side_port if visit is proxy_port else proxy_port
    for headers in ({"Host": "box.test:8790"}, {"Origin": "https://chat.test"}):
        assert [(await port(tap, headers)).status_code for port in (visit, other)] == [200, 403]
    assert (await visit(tap, {"Origin": "https://chat.test.example.test"})).status_code == 403


async def test_local_pages_and_desktop_apps_may_use_the_proxy_but_not_the_side_port(tap):
    for origin in (*LOCAL_ORIGINS, tap.proxy_url):
        statuses = [(await visit(tap, {"Origin": origin})).status_code for visit in (proxy_port, side_port)]
        assert statuses == [200, 403], origin
    assert (await side_port(tap, {"Origin": tap.viewer_url})).status_code == 200


@pytest.mark.parametrize("headers", [{"Origin": "https://example.test"}, {"Host": "example.test"}], ids=str)
async def test_a_refused_request_goes_nowhere(tap, upstream, headers):
    headers = headers | {"X-Mine": "1"}
    responses = [
        await tap.ask(headers=headers),
        await tap.ask(headers=headers, prefix="/agent/luna"),
        await tap.http.options(tap.proxy_url + "/tools", headers=headers),
    ]
    assert [response.status_code for response in responses] == [403] * 3
    assert [request for request in upstream.requests if "X-Mine" in request.headers] == []
    assert await tap.turns() == []


async def test_the_server_still_sees_the_origin_that_it_guards_its_own_routes_by(tap, upstream):
    await tap.ask(headers={"Origin": "http://localhost:3000"})
    assert upstream.asked[0].headers["Origin"] == "http://localhost:3000"
