"""`thinktap service` on macOS, with a stand-in for launchctl."""

import json
import os
import plistlib
import sys

import pytest
from click.testing import CliRunner

from thinktap.cli import main

# Like launchd, it refuses to load an agent twice, and still shows one for a moment after bootout.
LAUNCHCTL = r"""#!/bin/sh
echo "$*" >> "$HOME/calls"
if [ "$1" = "$FAILING" ]; then echo "It went wrong." >&2; exit 5; fi
state=
case "$1 $2" in
bootstrap*) name=${3##*/}; file="$HOME/${name%.plist}.state" ;;
*/*/*) file="$HOME/${2##*/}.state" ;;
*) exit 0 ;;
esac
if [ -e "$file" ]; then read -r state < "$file"; fi
case "$1 $state" in
"bootstrap ") echo running > "$file" ;;
"bootout running") echo stopping > "$file" ;;
"print stopping") echo > "$file" ;;
"print running") printf 'agent = {\n\tstate = running\n\truns = 3\n\tpart = {\n\t\tstate = active\n\t}\n}\n' ;;
enable*) ;;
*) exit 113 ;;
esac
"""


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Nothing but the stand-ins is on PATH, so no test can reach a real launchd."""
    for name, text in (("launchctl", LAUNCHCTL), ("llama-server", ""), ("model.gguf", "")):
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    for variable in ("PATH", "HOME"):
        monkeypatch.setenv(variable, str(tmp_path))
    monkeypatch.setattr("platform.system", lambda: "Darwin")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def agents(home):
    return home / "Library" / "LaunchAgents"


def service(*arguments, code=0):
    result = CliRunner().invoke(main, ["service", *arguments], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def read(path):
    return plistlib.loads(path.read_bytes())


def test_installing_twice_asking_and_uninstalling(home, agents):
    assert "not installed" in service("status")
    assert "thinktap.log" in service("install", "--model", "model.gguf", "--data-dir", "é <a> & $b")
    proxy, server = read(agents / "thinktap.plist"), read(agents / "thinktap-llama-server.plist")
    assert proxy["ProgramArguments"][:5] == [sys.executable, "-P", "-m", "thinktap", "serve"]
    assert str(home / "é <a> & $b") in proxy["ProgramArguments"]
    assert (proxy["Label"], proxy["KeepAlive"], proxy["ExitTimeOut"]) == ("thinktap", {"SuccessfulExit": False}, 35)
    assert server["ProgramArguments"][:3] == [str(home / "llama-server"), "--model", str(home / "model.gguf")]
    assert (home / "Library" / "Logs" / "thinktap").is_dir()
    assert f"bootstrap gui/{os.getuid()} {agents}/thinktap.plist" in (home / "calls").read_text()

    proxy["EnvironmentVariables"]["MY_KEY"] = "secret"
    (agents / "thinktap.plist").write_bytes(plistlib.dumps(proxy))
    service("install", "--upstream", "http://127.0.0.1:1234")
    (path,) = agents.iterdir()
    assert read(path)["ProgramArguments"][-1] == "http://127.0.0.1:1234"
    assert read(path)["EnvironmentVariables"]["MY_KEY"] == "secret"
    assert path.stat().st_mode & 0o077 == 0
    (unit,) = json.loads(service("status", "--json"))["units"]
    assert (unit["active"], unit["detail"], unit["restarts"]) == ("active", "running", 2)

    service("uninstall")
    assert list(agents.iterdir()) == []
    assert [path.read_text() for path in home.glob("*.state")] == ["\n", "\n"]


def test_an_agent_that_does_not_load_is_not_called_running(agents, monkeypatch):
    monkeypatch.setenv("FAILING", "bootstrap")
    assert "launchctl bootstrap failed: It went wrong." in service("install", code=1)
    assert "inactive (not loaded)" in service("status")
    service("uninstall")
    assert list(agents.iterdir()) == []


def test_without_a_desktop_login_it_writes_nothing(agents, monkeypatch):
    monkeypatch.setenv("FAILING", "print")
    assert "no desktop login" in service("install", code=1)
    assert not agents.exists()


def test_what_a_property_list_cannot_hold_or_give_is_named(agents):
    assert "control character" in service("install", "--data-dir", "a\x01b", code=1)
    agents.mkdir(parents=True)
    (agents / "thinktap.plist").write_text("<plist><dict>")
    assert "mend it or delete it" in service("install", code=1)
    assert (agents / "thinktap.plist").read_text() == "<plist><dict>"
