"""systemd's user units."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from platformdirs import user_config_path

from proxy.errors import UserError
from thinktap.supervisors.base import control, delete, write

PROXY_UNIT = "thinktap.service"
SERVER_UNIT = "thinktap-llama-server.service"
_PACKAGE = Path(__file__).parents[1]


class Systemd:
    session = "systemd user session"
    started = "thinktap is running. For its addresses and its log: journalctl --user -u thinktap"
    lifetime = "It runs while you are logged in. To run it from boot, turn on lingering: loginctl enable-linger"
    where_variables_go = "in a drop-in: systemctl --user edit thinktap"

    def check(self) -> None:
        _systemctl("show", "--property=Version")

    def install(self, serve: Sequence[str], model_server: Sequence[str] | None, stop_s: int) -> None:
        units = {SERVER_UNIT: _unit(SERVER_UNIT, ExecStart=_command_line(model_server))} if model_server else {}
        units[PROXY_UNIT] = _unit(PROXY_UNIT, ExecStart=_command_line(serve), TimeoutStopSec=str(stop_s))
        for name, text in units.items():
            write(_path(name), text.encode())
        self.remove([name for name in self.installed() if name not in units])
        _systemctl("enable", *units)
        _systemctl("restart", *units)

    def installed(self) -> list[str]:
        return [name for name in (PROXY_UNIT, SERVER_UNIT) if _path(name).exists()]

    def remove(self, names: Sequence[str]) -> None:
        for name in names:
            _systemctl("disable", "--now", name)
            delete(_path(name))
        _systemctl("daemon-reload")

    def state(self, name: str) -> dict[str, object]:
        shown = _systemctl("show", "--property=ActiveState,SubState,UnitFileState,NRestarts", name)
        facts = dict(line.split("=", 1) for line in shown.splitlines())
        return {
            "name": name,
            "path": str(_path(name)),
            "active": facts["ActiveState"],
            "detail": facts["SubState"],
            "enabled": facts["UnitFileState"],
            "restarts": int(facts["NRestarts"]),
        }


def _unit(name: str, **settings: str) -> str:
    # A wheel has the folder inside the package, and a checkout has it beside the package.
    folder = _PACKAGE / "systemd" if (_PACKAGE / "systemd").is_dir() else _PACKAGE.with_name("systemd")
    lines = (folder / name).read_text(encoding="utf-8").splitlines()
    return "".join(
        f"{key}={settings[key]}\n" if (key := line.partition("=")[0]) in settings else f"{line}\n" for line in lines
    )


def _command_line(words: Sequence[str]) -> str:
    if re.search(r"""["'\\\x00-\x1f\x7f]""", words[0]):
        raise UserError(f"systemd cannot run {words[0]!r}: its path holds a quote, a backslash or a control character")
    # The colon keeps systemd from expanding $NAME.
    return ":" + " ".join(map(_quoted, words))


def _quoted(word: str) -> str:
    if re.fullmatch(r"[\w/.:=-]+", word, re.ASCII):
        return word
    return '"' + "".join(map(_escaped, word)) + '"'


def _escaped(character: str) -> str:
    if character.isprintable():
        return {"%": "%%", '"': '\\"', "\\": "\\\\"}.get(character, character)
    return "".join(f"\\x{byte:02x}" for byte in os.fsencode(character))


def _path(name: str) -> Path:
    return user_config_path("systemd") / "user" / name


def _systemctl(*arguments: str) -> str:
    return control(["systemctl", "--user"], *arguments)
