"""config, view and open, and the settings API."""

import asyncio
import sys

import httpx
import pytest


def test_set_keeps_comments_and_get_reads_it_back(run, tmp_path):
    file = tmp_path / "new" / "config.toml"
    run("config", "set", "thoughts.top_tokens", "5", "--config", file)
    file.write_bytes(b"\xef\xbb\xbf# mine\r\n" + file.read_bytes())
    run("config", "set", "agents.my.bot.thoughts.enabled", "off", "--config", file)
    run("config", "set", "review.disabled", '["guessed"]', "--config", file)
    assert file.read_text().startswith("# mine\n[thoughts]\ntop_tokens = 5\n")
    for key, value in (("agents.my.bot.thoughts.enabled", "false"), ("review.disabled", '["guessed"]')):
        assert run("config", "get", key, "--config", file).stdout == f"{value}\n"


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [("thoughts.enabeld", "true", "did you mean thoughts.enabled"), ("thoughts.top_tokens", "many", "integer"),
     ("review.disabled", "guessed", "TOML list"), ("review.disabled", '["gessed"]', "the checks are")],
)  # fmt: skip
def test_a_bad_setting_leaves_the_file_alone(run, tmp_path, key, value, message):
    file = tmp_path / "config.toml"
    file.write_text("# mine\n")
    result = run("config", "set", key, value, "--config", file)
    assert (result.exit_code, message in result.stderr, file.read_text()) == (1, True, "# mine\n")


@pytest.mark.parametrize("key", ["upstream.url", "proxy.allowed_origins", "viewer.host", "agents.a.thoughts.tags"])
async def test_no_page_can_change_an_address(tap, key):
    response = await tap.http.patch(f"{tap.viewer_url}/api/settings", json={"key": key, "value": "x"})
    assert (response.status_code, tap.config_path.read_text()) == (403, "")


async def test_view_serves_without_the_proxy_and_open_finds_it(run, tmp_path, monkeypatch):
    command = ["-m", "thinktap", "view", "--viewer-port", "0", "--data-dir", tmp_path / "data"]
    viewer = await asyncio.create_subprocess_exec(sys.executable, *command, stdout=asyncio.subprocess.PIPE)
    try:
        url = (await asyncio.wait_for(viewer.stdout.readline(), 30)).decode().split()[-1]
        async with httpx.AsyncClient(trust_env=False) as client:
            assert "default-src 'none'" in (await client.get(url)).raise_for_status().headers["Content-Security-Policy"]
        opened = []
        monkeypatch.setattr("webbrowser.open", opened.append)
        run("open", "--viewer-port", httpx.URL(url).port)
        assert opened == [url]
    finally:
        viewer.terminate()
        await viewer.communicate()
    assert viewer.returncode == 0
