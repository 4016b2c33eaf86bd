import os
import re
import time
from pathlib import Path

import pytest

from proxy.config.loader import ConfigFile, known_settings
from proxy.config.schema import Config, server_root
from proxy.errors import UserError

EXAMPLE = Path(__file__).parents[3] / "config.example.toml"


@pytest.fixture
def load(tmp_path):
    def load(content, **overrides):
        path = tmp_path / "config.toml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return ConfigFile(path, overrides).current()

    return load


def test_the_example_shows_every_setting_with_its_default(load):
    assert load(EXAMPLE.read_bytes()).model_dump() == Config().model_dump()
    config = load(re.sub(r"(?m)^#:(?=\w+ = .*#)", "", EXAMPLE.read_text(encoding="utf-8")))
    assert config.model_dump() == Config().model_dump()
    shown = {f"{table}.{key}" for table in config.model_fields_set for key in getattr(config, table).model_fields_set}
    assert shown == {setting for setting, _ in known_settings()}


def test_the_examples_commented_tables_are_valid_too(load):
    assert load(re.sub(r"(?m)^#:", "", EXAMPLE.read_text(encoding="utf-8"))).agents


@pytest.mark.parametrize("typed", ["localhost:8080", "http://localhost:8080/", " HTTP://localhost:8080/v1/ "])
def test_addresses(typed):
    assert server_root(typed) == "http://localhost:8080"


@pytest.mark.parametrize("typed", ["ftp://host", "http://", "host:port", "http://me:secret@host", "a b"])
def test_bad_addresses_are_refused_without_being_echoed(load, typed):
    with pytest.raises(UserError, match=r"^upstream\.url: ") as caught:
        load("", **{"upstream.url": typed})
    assert "secret" not in str(caught.value)


def test_a_file_saved_on_windows(load):
    assert load(b"\xef\xbb\xbf[thoughts]\r\n\r\nmax_records = 7\r\n").thoughts.max_records == 7


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[thoughts]\nenabled = true\ntoken_prob = false", r"line 3: .*did you mean thoughts\.token_probs\?"),
        ("\n[Thoughts]\nenabled = true", r"line 2: .*did you mean thoughts\?"),
        ("[proxy]\nmax_records = 1", r"line 2: .*did you mean thoughts\.max_records\?"),
        ("[viewer]\nprot = 1", r"did you mean viewer\.port\?"),
        ("[agents.a.thoughts]\nenabeld = false", r"line 2: .*did you mean agents\.a\.thoughts\.enabled\?"),
        ("[proxy]\nport = 1\n[viewer]\nport = 'x'", r"line 4: viewer\.port: .*integer"),
        ("[thoughts]\nenabled = ", "line 2"),
        ("[thoughts]".encode("utf-16"), "not UTF-8"),
    ],
)
def test_mistakes_are_named(load, content, message):
    with pytest.raises(UserError, match=message):
        load(content)


def test_flags_beat_the_environment_which_beats_the_file(load, monkeypatch):
    monkeypatch.setenv("THINKTAP_PROXY_PORT", "2")
    monkeypatch.setenv("THINKTAP_VIEWER_PORT", "2")
    monkeypatch.setenv("THINKTAP_UPSTREAM_PORTS", "[4, 5]")
    config = load("proxy.port = 1\nviewer.port = 1", **{"proxy.port": 3})
    assert (config.proxy.port, config.viewer.port, config.upstream.ports) == (3, 2, (4, 5))


def test_an_agent_overrides_only_the_keys_that_it_names(load):
    config = load("thoughts.top_tokens = 5\nagents.Voice.thoughts.enabled = false")
    assert (config.for_agent("voice").thoughts.enabled, config.for_agent("voice").thoughts.top_tokens) == (False, 5)
    assert config.for_agent("other").thoughts.enabled


def test_an_empty_file_applies_only_once_it_has_stayed_empty(tmp_path):
    path = tmp_path / "config.toml"
    path.write_text("thoughts.enabled = false")
    config = ConfigFile(path)
    path.write_text("")
    assert not config.current().thoughts.enabled
    os.utime(path, (time.time() - 3,) * 2)
    assert config.current().thoughts.enabled
