"""scripts/start in a copy of the checkout, with scripted programs in place of Python and thinktap."""

import os
import shutil
import subprocess

import pytest


def write_program(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def clone(tmp_path, pytestconfig):
    clone = tmp_path / "my clone"
    shutil.copytree(pytestconfig.rootpath / "scripts", clone / "scripts")
    (clone / "pyproject.toml").write_text("first")
    return clone


@pytest.fixture
def environment(clone):
    """Its pip prints `installing`, and fails while a file named `offline` exists."""
    write_program(clone / ".venv/bin/python", '[ "$2" != pip ] || { echo installing; [ ! -e offline ]; }')
    write_program(clone / ".venv/bin/pip", "")
    write_program(clone / ".venv/bin/thinktap", 'printf "%s\\n" "$PWD" "$@"')


def start(clone, *arguments, **variables):
    command = [clone / "scripts/start", *arguments]
    return subprocess.run(command, cwd=clone.parent, env=os.environ | variables, capture_output=True, text=True)


@pytest.mark.usefixtures("environment")
def test_arguments_and_the_working_folder_reach_thinktap(clone):
    printed = start(clone, "--data-dir", "my data").stdout.splitlines()
    assert printed == [str(clone.parent), "start", "--data-dir", "my data"]


@pytest.mark.usefixtures("environment")
def test_it_installs_again_only_after_a_change_or_a_failure(clone):
    assert "installing" in start(clone).stderr
    assert start(clone).stderr == ""
    (clone / "pyproject.toml").write_text("second")
    (clone / "offline").touch()
    failed = start(clone)
    assert (failed.returncode, failed.stdout) == (1, "")
    (clone / "offline").unlink()
    assert "installing" in start(clone).stderr
    assert "installing" in start(clone.rename(clone.with_name("moved"))).stderr


@pytest.mark.parametrize(
    ("python", "message"),
    [
        ('[ "$1" = --version ] && echo Python 3.9.2', "needs Python 3.11 or newer"),
        ('case "$2" in *ensurepip*) exit 1; esac', "has no venv module"),
    ],
)
def test_an_unfit_python_gives_one_line(clone, python, message):
    result = start(clone, PYTHON=write_program(clone / "python", python))
    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    assert message in line
    assert not (clone / ".venv").exists()
