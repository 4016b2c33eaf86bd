"""What can be known of the container files without running them."""

import re
import tomllib

import pytest
import yaml

from proxy.config.loader import ConfigFile
from proxy.http.auth import unprotected


@pytest.fixture
def services(deploy):
    return yaml.safe_load((deploy / "compose.yaml").read_text())["services"]


def test_ports_are_published_on_loopback_only(services):
    assert {port.split(":")[0] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}


def test_mounted_files_exist(services, deploy):
    mounts = [mount for name in ("prometheus", "grafana") for mount in services[name]["volumes"]]
    assert {(deploy / mount.split(":")[0]).exists() for mount in mounts if mount.startswith(".")} == {True}


def test_the_image_has_every_package_and_is_not_root(deploy):
    recipe = (deploy / "Containerfile").read_text()
    build = tomllib.loads((deploy.parent / "pyproject.toml").read_text())["tool"]["hatch"]["build"]
    wheel = build["targets"]["wheel"]
    assert set(re.findall(r"^COPY (\w+) \1$", recipe, re.M)) >= {*wheel["packages"], *wheel["force-include"]}
    assert int(re.findall(r"^USER (\d+)$", recipe, re.M)[-1]) > 0


def test_the_environment_opens_both_ports_behind_keys(services, deploy, tmp_path, monkeypatch):
    in_image = dict(re.findall(r"(THINKTAP_\w+)=(\S+)", (deploy / "Containerfile").read_text()))
    for name, value in (in_image | services["thinktap"]["environment"]).items():
        monkeypatch.setenv(name, re.sub(r"\$\{(\w+)[^}]*\}", r"\1", value))
    config = ConfigFile(tmp_path / "config.toml").current()
    assert (config.proxy.api_keys, config.viewer.token) == (("API_KEY",), "VIEWER_TOKEN")
    assert config.upstream.url == "http://llama-server:8080"
    for listener in (config.proxy, config.viewer):
        assert (listener.host, unprotected(listener, listener.host)) == ("0.0.0.0", None)
    assert int(services["thinktap"]["stop_grace_period"].removesuffix("s")) > config.proxy.shutdown_s
