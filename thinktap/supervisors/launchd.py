"""macOS's launch agents."""

import os
import plistlib
import re
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

from proxy.errors import UserError
from thinktap.supervisors.base import control, delete, write

PROXY_AGENT = "thinktap"
SERVER_AGENT = "thinktap-llama-server"
_SERVER_STOP_S = 30
_UNLOAD_S = 120
_LOGS = "Library/Logs/thinktap"


class Launchd:
    session = "desktop login for launchd"
    started = f"launchd is starting thinktap. For its addresses and its log: tail -f ~/{_LOGS}/{PROXY_AGENT}.log"
    lifetime = "It runs while you are logged in."
    where_variables_go = f"under EnvironmentVariables in ~/Library/LaunchAgents/{PROXY_AGENT}.plist, and install again"

    def check(self) -> None:
        _launchctl("print", _domain())

    def install(self, serve: Sequence[str], model_server: Sequence[str] | None, stop_s: int) -> None:
        agents = {SERVER_AGENT: _agent(SERVER_AGENT, model_server, _SERVER_STOP_S)} if model_server else {}
        agents[PROXY_AGENT] = _agent(PROXY_AGENT, serve, stop_s)
        try:
            (Path.home() / _LOGS).mkdir(0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise UserError(f"cannot write {error.filename}: {error.strerror}") from None
        for name, content in agents.items():
            write(_path(name), content)
        # launchd reads a file only when it loads it. The proxy goes first, so the server outlasts its replies.
        for name in reversed(agents):
            _unload(name)
        self.remove([name for name in self.installed() if name not in agents])
        for name in agents:
            _launchctl("enable", f"{_domain()}/{name}")
            _launchctl("bootstrap", _domain(), str(_path(name)))

    def installed(self) -> list[str]:
        return [name for name in (PROXY_AGENT, SERVER_AGENT) if _path(name).exists()]

    def remove(self, names: Sequence[str]) -> None:
        for name in names:
            _unload(name)
            delete(_path(name))

    def state(self, name: str) -> dict[str, object]:
        shown = _shown(name)
        # The agent's own facts are indented once. Its parts have states too.
        facts = dict(re.findall(r"^\t(state|runs) = (.+)$", shown or "", re.M))
        return {
            "name": name,
            "path": str(_path(name)),
            "active": "active" if facts.get("state") == "running" else "inactive",
            "detail": facts.get("state", "unknown" if shown else "not loaded"),
            "enabled": "enabled" if shown else "disabled",
            "restarts": max(int(facts.get("runs", 0)) - 1, 0),
        }


def _agent(name: str, command: Sequence[str], stop_s: int) -> bytes:
    log = str(Path.home() / _LOGS / f"{name}.log")
    settings = {
        "Label": name,
        "ProgramArguments": list(command),
        "EnvironmentVariables": {"PYTHONUNBUFFERED": "1", **_variables(_path(name))},
        "WorkingDirectory": str(Path.home()),
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
        "ExitTimeOut": stop_s,
        # launchd slows down other kinds, and somebody is waiting for each reply.
        "ProcessType": "Interactive",
        "StandardOutPath": log,
        "StandardErrorPath": log,
        "Umask": 0o077,
        # A core dump would hold prompts.
        "SoftResourceLimits": {"NumberOfFiles": 8192, "Core": 0},
    }
    try:
        return plistlib.dumps(settings)
    except ValueError:
        raise UserError(f"launchd cannot run {list(command)}: it holds a control character or is not UTF-8") from None


def _variables(path: Path) -> dict[str, Any]:
    """launchd has no drop-ins, so the variables that the user added are carried over."""
    if not path.exists():
        return {}
    try:
        return dict(plistlib.loads(path.read_bytes()).get("EnvironmentVariables", {}))
    except (OSError, ValueError, ExpatError) as error:
        raise UserError(f"cannot read {path} ({error}); mend it or delete it") from None


def _unload(name: str) -> None:
    if _shown(name) is None:
        return
    _launchctl("bootout", f"{_domain()}/{name}")
    # bootout may return while the program is still stopping, and until then it cannot be loaded again.
    deadline = time.monotonic() + _UNLOAD_S
    while _shown(name) is not None:
        if time.monotonic() > deadline:
            raise UserError(f"{name} is still stopping after {_UNLOAD_S} s; run this again when it has")
        time.sleep(0.2)


def _shown(name: str) -> str | None:
    """What launchd says of an agent, if it is loaded."""
    try:
        return _launchctl("print", f"{_domain()}/{name}")
    except UserError:
        return None


def _path(name: str) -> Path:
    return Path.home() / "Library" / "LaunchAgents" / f"{name}.plist"


def _domain() -> str:
    return f"gui/{os.getuid()}"


def _launchctl(*arguments: str) -> str:
    return control(["launchctl"], *arguments)
