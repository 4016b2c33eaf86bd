"""`serve` starts quickly and stays small because of what it does not import."""

import re

HEAVY = re.compile(
    r"(numpy|pandas|plotly|gguf|rattler|huggingface_hub|mcp|rich|pygments|jsonschema|jinja2|markdown_it|tomlkit"
    r"|opentelemetry|introspection\.(claims|doctor|injection|launcher|reflection|scope))\."
)


def imported(tap):
    return set(re.findall(r"^import '([\w.]+)' #", tap.output, re.MULTILINE))


async def test_heavy_modules_wait_for_the_page_that_needs_them(start_tap, upstream, monkeypatch):
    monkeypatch.setenv("PYTHONVERBOSE", "1")
    tap = await start_tap(upstream.url, process=True)
    assert (await tap.record())["answer"]
    for path in ("/thoughts/", "/api/turns", "/metrics", "/healthz"):
        assert (await tap.get(path)).status_code == 200
    assert "aiohttp.web" in imported(tap)
    assert sorted(filter(HEAVY.match, imported(tap))) == []
    assert (await tap.get("/api/scope/last")).status_code == 200
    assert "viewer.lab.scope" in imported(tap)


async def test_what_checks_a_call_in_mid_stream_is_imported_beforehand(start_tap, upstream, monkeypatch):
    monkeypatch.setenv("PYTHONVERBOSE", "1")
    tap = await start_tap(upstream.url, config="agents.aider.tools.rescue = true", process=True)
    assert "jsonschema" in imported(tap)
