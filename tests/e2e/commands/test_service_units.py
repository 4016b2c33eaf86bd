"""`thinktap service`, with a stand-in for systemctl and systemd's own parser for the units."""

import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest
from click.testing import CliRunner

from thinktap.cli import main
from thinktap.supervisors.systemd import PROXY_UNIT, SERVER_UNIT

ANALYZE = shutil.which("systemd-analyze")
SYSTEM_PATH = os.environ["PATH"]
SYSTEMCTL = """#!/bin/sh
echo "$*" >> "$HOME/calls"
if [ "$2" = "$FAILING" ]; then echo "It went wrong." >&2; exit 1; fi
if [ "$2" = show ]; then printf 'NRestarts=2\\nActiveState=active\\nSubState=running\\nUnitFileState=enabled\\n'; fi
"""


def program(path, text="#!/bin/sh\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Nothing but the stand-ins is on PATH, so no test can reach a real service manager."""
    programs = tmp_path / "my 100% $bin"
    program(programs / "systemctl", SYSTEMCTL)
    program(programs / "llama-server")
    (tmp_path / "model.gguf").touch()
    monkeypatch.setenv("PATH", str(programs))
    for variable in ("HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_RUNTIME_DIR"):
        monkeypatch.setenv(variable, str(tmp_path))
    monkeypatch.setattr("platform.system", lambda: "Linux")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def units(home):
    return home / "systemd" / "user"


def service(*arguments, code=0):
    result = CliRunner().invoke(main, ["service", *arguments], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def calls(home):
    return (home / "calls").read_text().replace("--user ", "").splitlines()


def verify(folder, level="info"):
    """What systemd says of the units. At the level `debug` that includes how it read them."""
    if ANALYZE is None:
        pytest.skip("systemd-analyze is not installed")
    env = {name: os.environ[name] for name in ("HOME", "XDG_RUNTIME_DIR")} | {"SYSTEMD_LOG_LEVEL": level}
    command = [ANALYZE, "--user", "verify", folder / PROXY_UNIT, folder / SERVER_UNIT]
    done = subprocess.run(command, env=env | {"PATH": SYSTEM_PATH}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def test_systemd_accepts_the_units_as_they_are_shipped(home, pytestconfig):
    for name in ("thinktap", "llama-server"):
        program(home / ".local" / "bin" / name)
    assert verify(pytestconfig.rootpath / "systemd") == ""


def test_a_wheel_installs_the_service_outside_the_checkout(home, units, pytestconfig, wheel):
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(home / "site")
    subprocess.run([sys.executable, "-m", "thinktap", "service", "install"], cwd=home / "site", check=True)
    assert "Type=notify" in (units / PROXY_UNIT).read_text()
    for unit in (pytestconfig.rootpath / "systemd").iterdir():
        assert (home / "site" / "thinktap" / "systemd" / unit.name).read_text() == unit.read_text()


def test_systemd_reads_back_what_was_given(home, units):
    (home / "a b.toml").write_text("[proxy]\nshutdown_s = 99.5")
    awkward = 'é %h $HOME "q" \\ ;\nUser=x'
    options = ["--config", "a b.toml", "--data-dir", awkward, "--assist", "--port", "0"]
    service("install", *options, "--model", "model.gguf", "--model-port", "8123", "--", "--alias", ";")
    assert verify(units) == ""
    read = verify(units, "debug")
    # systemd prints each word quoted for a shell.
    data_dir = f'"{home}/é %h \\$HOME \\"q\\" \\\\ ;\\nUser=x"'
    assert f'-P -m thinktap serve --assist --config "{home}/a b.toml" --data-dir {data_dir} ' in read
    assert " --upstream http://127.0.0.1:8123 --port 0\n" in read
    assert f'"{home}/my 100% \\$bin/llama-server" --model {home}/model.gguf ' in read
    assert ' --alias ";" --host 127.0.0.1 --port 8123\n' in read
    assert "TimeoutStopSec: 1min 55s" in read


def test_installing_asking_and_uninstalling(home, units, monkeypatch):
    assert "not installed" in service("status")
    monkeypatch.setenv("THINKTAP_PROXY_PORT", "9")
    output = service("install", "--model", "model.gguf")
    assert "loginctl enable-linger" in output
    assert "THINKTAP_PROXY_PORT does not reach" in output
    both = f"{SERVER_UNIT} {PROXY_UNIT}"
    assert calls(home)[-3:] == ["daemon-reload", f"enable {both}", f"restart {both}"]

    service("install", "--upstream", "http://127.0.0.1:1234")
    assert f"disable --now {SERVER_UNIT}" in calls(home)
    assert "--upstream http://127.0.0.1:1234\n" in (units / PROXY_UNIT).read_text()
    assert f"{PROXY_UNIT}: active (running), enabled, restarts: 2" in service("status")
    (unit,) = json.loads(service("status", "--json"))["units"]
    assert (unit["path"], unit["active"], unit["restarts"]) == (str(units / PROXY_UNIT), "active", 2)

    service("uninstall")
    assert calls(home)[-2:] == [f"disable --now {PROXY_UNIT}", "daemon-reload"]
    assert list(units.iterdir()) == []
    assert "not installed" in service("uninstall")


@pytest.mark.parametrize("lacking", [("PATH", "/nowhere"), ("FAILING", "show")], ids=["systemctl", "session"])
@pytest.mark.parametrize("command", ["install", "status"])
def test_without_systemd_it_says_what_to_do(units, monkeypatch, lacking, command):
    monkeypatch.setenv(*lacking)
    (line,) = service(command, code=1).splitlines()
    assert "Task Scheduler" in line
    assert "thinktap serve" in line
    assert not units.exists()


def test_a_start_that_fails_is_not_called_running(monkeypatch):
    monkeypatch.setenv("FAILING", "restart")
    output = service("install", code=1)
    assert "restart failed: It went wrong." in output
    assert "is running" not in output


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--model", "model.gguf", "--upstream", "http://127.0.0.1:1"], "give one"),
        (["--", "--threads", "1"], "needs --model"),
        (["--upstream", "ftp://127.0.0.1"], "upstream.url"),
    ],
)
def test_bad_options_write_nothing(units, arguments, cause):
    assert cause in service("install", *arguments, code=1)
    assert not units.exists()


def test_a_program_that_systemd_would_refuse(units, monkeypatch):
    monkeypatch.setattr(sys, "executable", "/it's/python")
    assert "holds a quote" in service("install", code=1)
    assert not units.exists()
