"""What `thinktap service` needs of systemd and launchd alike."""

import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import click

from proxy.errors import UserError


class Supervisor(Protocol):
    session: str  # what is missing if `check` fails
    started: str
    lifetime: str
    where_variables_go: str

    def check(self) -> None: ...

    def install(self, serve: Sequence[str], model_server: Sequence[str] | None, stop_s: int) -> None: ...

    def installed(self) -> list[str]: ...

    def remove(self, names: Sequence[str]) -> None: ...

    def state(self, name: str) -> dict[str, object]: ...


def write(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # People add their keys to these files.
        path.touch(0o600)
        path.write_bytes(content)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from None
    click.echo(f"Wrote {path}")


def delete(path: Path) -> None:
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"cannot remove {path}: {error.strerror}") from None
    click.echo(f"Removed {path}")


def control(command: Sequence[str], *arguments: str) -> str:
    """Runs a supervisor's own command, and gives what it printed."""
    try:
        done = subprocess.run([*command, *arguments], capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise UserError(f"cannot run {command[0]}: {error.strerror}") from None
    if done.returncode:
        raise UserError(f"{' '.join(command)} {arguments[0]} failed: {' '.join(done.stderr.split())}")
    return done.stdout
