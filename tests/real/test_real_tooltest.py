"""The tool test on the real llama-server."""

import json

from click.testing import CliRunner

from proxy.model_client import ask
from thinktap.cli import main


def test_both_transports_are_judged_and_the_template_is_read(each_llama_url, tmp_path, monkeypatch):
    # Left to sample, so small a model now and then replies with nothing, which counts as an error.
    def greedily(recorder, body, *rest, **options):
        return ask(recorder, body | {"temperature": 0}, *rest, **options)

    monkeypatch.setattr("introspection.tooltest.trials.ask", greedily)
    (tools := tmp_path / "tools.json").write_text('[{"name": "get_time"}]')
    options = [
        "--tools",
        tools,
        "--repeats",
        1,
        "--max-tokens",
        12,
        "--upstream",
        each_llama_url,
        "--data-dir",
        tmp_path,
    ]
    ran = CliRunner().invoke(main, ["tooltest", *map(str, options), "--json"], catch_exceptions=False)
    report = json.loads(ran.stdout)
    assert report["template_shows_tools"] is True
    for transport in ("streamed", "blocking"):
        assert report[transport]["total"] == 1
        assert "error" not in report[transport]["verdicts"]
