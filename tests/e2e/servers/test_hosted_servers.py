import asyncio
import ssl
import subprocess

import pytest
from aiohttp import web

from proxy.errors import UserError
from proxy.upstream import pool
from tests.support.other_apis import GEMINI, candidate, last_post, post
from tests.support.personalities import LMStudio
from tests.support.script import Reply, eventually, raw_json
from tests.support.upstream import Upstream

KEY = "sk-zebra-0123456789"


class Hosted(Upstream):
    def __init__(self, tls):
        super().__init__(LMStudio())
        self._tls = tls

    @property
    def url(self):
        return f"https://127.0.0.1:{self.port}"

    async def start(self):
        self._runner = web.ServerRunner(web.Server(self._handle, access_log=None), shutdown_timeout=0.01)
        await self._runner.setup()
        await web.SockSite(self._runner, self._socket, ssl_context=self._tls).start()

    def _choose(self, path, received):
        """It serves under `/api` too, as OpenRouter does."""
        return super()._choose(path.removeprefix("/api"), received)


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem"
    names = "-subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(f"{command} {names}".split(), cwd=folder, check=True, capture_output=True)
    return folder / "cert.pem", folder / "key.pem"


@pytest.fixture
async def hosted(certificate, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate[0]))
    monkeypatch.setenv("HOSTED_KEY", KEY)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*certificate)
    async with Hosted(tls) as server:
        yield server


def named(url, variable="HOSTED_KEY"):
    return f"upstreams.hosted = {{ url = '{url}', api_key_env = '{variable}' }}\n"


async def test_the_key_reaches_the_server_and_nothing_else(start_tap, hosted, caplog):
    tap = await start_tap(config=named(f"{hosted.url}/api/v1"))
    assert (await tap.record(headers={"Authorization": "Bearer mine"}))["answer"] == "The capital is Canberra."
    asked = hosted.asked[0]
    assert (asked.target, asked.headers["Authorization"]) == ("/api/v1/chat/completions", f"Bearer {KEY}")
    hosted.queue(raw_json({"error": {"message": f"Incorrect key: {KEY}"}}, 401))
    refused = await tap.ask()
    assert "Incorrect key" in (await tap.turn(refused))["rounds"][0]["error"]
    shown = [refused.text, caplog.text, (await tap.get("/healthz")).text, (await tap.get("/metrics")).text]
    assert KEY.encode() not in tap.stored_bytes() + "".join(shown).encode()


async def test_gemini_is_found_by_its_model_and_left_in_peace(start_tap, hosted, upstream, monkeypatch):
    monkeypatch.setattr(pool, "_WATCH_S", 0.01)
    hosted.pages["/v1/models"] = raw_json({"error": {}}, 401)
    hosted.pages["/v1beta/models"] = raw_json({"models": [{"name": "models/gemini-test"}]})
    tap = await start_tap(upstream.url, config=named(hosted.url))
    looks = len(upstream.requests)
    await eventually(lambda: len(upstream.requests) > looks + 6)
    assert len(hosted.requests) == 2
    assert await tap.metric("thinktap_upstream_up") == 2
    reply, path = raw_json(candidate({"text": "Yes."}, finish="STOP")), f"{GEMINI}:generateContent"
    response = await post(tap, hosted, f"{path}?key=mine", {}, reply, headers={"Authorization": "Bearer mine"})
    sent = last_post(hosted)
    assert (sent.target, sent.headers["x-goog-api-key"], "Authorization" in sent.headers) == (path, KEY, False)
    assert (await tap.turn(response))["answer"] == "Yes."
    assert not any(KEY in str(request.headers) for request in upstream.requests)


async def test_the_serve_command_trusts_the_certificates_that_the_environment_names(start_tap, hosted):
    tap = await start_tap(hosted.url, process=True)
    assert (await tap.record())["answer"] == "The capital is Canberra."


async def test_plain_http_loads_no_certificates(start_tap, upstream, monkeypatch):
    monkeypatch.setattr("ssl.create_default_context", None)
    upstream.queue(Reply("Hi."))
    assert (await (await start_tap(upstream.url)).record())["answer"] == "Hi."


async def test_an_unknown_certificate_is_refused(start_tap, hosted, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    asyncio.get_running_loop().set_exception_handler(lambda *_: None)  # the server's side of the failed handshake
    response = await (await start_tap(config=named(hosted.url))).ask()
    assert (response.status_code, "certificate" in response.text, hosted.requests) == (502, True, [])


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [("HOSTED_KEY", "", "HOSTED_KEY, which is empty"), ("HOSTED_KEY", "zebra two", "a space"), (KEY, "", "not set")],
)
async def test_an_unusable_variable_is_named(start_tap, tap, upstream, monkeypatch, variable, value, message):
    monkeypatch.setenv("HOSTED_KEY", value)
    with pytest.raises(UserError, match=message) as raised:
        await start_tap(config=named(upstream.url, variable))
    tap.configure(f"upstream.api_key_env = '{variable}'")
    response = await tap.ask()
    assert (response.status_code, message in response.text, upstream.asked) == (502, True, [])
    assert "zebra" not in f"{raised.value} {response.text}"
