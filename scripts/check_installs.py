"""Checks that thinktap installs and works on machines unlike the developer's. Run it on Linux, with .venv's Python.

wheels  Windows and macOS 13 get a wheel of every library, so nothing is compiled.
oldest  Tests pass with the lowest declared version of every library, on the SQLite of Ubuntu 22.04.
"""

import argparse
import asyncio
import os
import subprocess
import sys
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import rattler
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from introspection.launcher.cache import cache_folder, cached

ROOT = Path(__file__).resolve().parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
EXTRAS = ("lab", "otel")
PLATFORMS = ("x86_64-pc-windows-msvc", "x86_64-apple-darwin", "aarch64-apple-darwin")
PYTHONS = ("3.11", "3.14")
SQLITE = "3.37"
TEST_TOOLS = ("hypothesis", "psutil", "pytest", "pytest-aiohttp", "pytest-xdist")
TESTS = (
    "tests/proxy/store",
    "tests/e2e/viewer/test_api.py",
    "tests/e2e/viewer/test_api_editing.py",
    "tests/e2e/viewer/test_api_reading.py",
    "tests/e2e/lab/test_jobs.py",
    "tests/e2e/record/test_review.py::test_checks_can_be_switched_off_and_added_for_one_agent",
)
IMPORT_EVERYTHING = """
import importlib, pkgutil
for package in ("proxy", "introspection", "viewer", "thinktap"):
    for module in pkgutil.walk_packages([package], package + "."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
"""


def run(*command: str | Path, given: str = "", **variables: str) -> str:
    done = subprocess.run(command, cwd=ROOT, env=os.environ | variables, input=given, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(f"{done.stdout}Failed: {' '.join(map(str, command))}")
    return done.stdout


def uv(*arguments: str | Path, given: str = "") -> str:
    return run(sys.executable, "-m", "uv", "--quiet", *arguments, given=given, MACOSX_DEPLOYMENT_TARGET="13.0")


def resolve(*options: str) -> str:
    extras = [f"--extra={extra}" for extra in EXTRAS]
    return uv("pip", "compile", "pyproject.toml", "--no-header", "--no-annotate", *extras, *options)


def wheels() -> None:
    def check(platform: str, python: str) -> None:
        target = (f"--python-platform={platform}", f"--python-version={python}")
        # An installer takes the newest release even if it has no wheel, so the choice comes first.
        uv("pip", "compile", "-", "--no-deps", "--only-binary=:all:", *target, given=resolve(*target))

    with ThreadPoolExecutor() as pool:
        for checking in [pool.submit(check, platform, python) for platform in PLATFORMS for python in PYTHONS]:
            checking.result()
    print(f"Every library has a wheel for Python {' and '.join(PYTHONS)} on {', '.join(PLATFORMS)}.")


def oldest() -> None:
    pins = resolve("--resolution=lowest-direct", "--only-binary=:all:", f"--python-version={PYTHONS[0]}")
    require_declared_versions(pins)
    with tempfile.TemporaryDirectory() as folder:
        python = Path(folder, "bin", "python")
        uv("venv", "--python", PYTHONS[0], folder)
        uv("pip", "install", "--python", python, "--requirement=-", *TEST_TOOLS, given=pins)
        variables = {"LD_PRELOAD": str(old_sqlite()), "PYTHONPATH": str(ROOT), "PYTHONDONTWRITEBYTECODE": ""}
        loaded = run(python, "-c", "import sqlite3; print(sqlite3.sqlite_version)", **variables).strip()
        if not loaded.startswith(f"{SQLITE}."):
            sys.exit(f"This Python has SQLite {loaded} built in, and cannot be given {SQLITE}.")
        run(python, "-c", IMPORT_EVERYTHING, **variables)
        # Old libraries warn about each other's newer releases.
        options = ("-q", "-n", "2", "-W", "ignore::DeprecationWarning")
        report = run(python, "-m", "pytest", *options, *TESTS, **variables)
        print(f"With the lowest versions and SQLite {loaded}: {report.splitlines()[-1]}")


def require_declared_versions(pins: str) -> None:
    """A lower bound that the resolver passes over would never be tried."""
    chosen = dict(line.split("==") for line in pins.splitlines())
    optional = [line for extra in EXTRAS for line in PROJECT["optional-dependencies"][extra]]
    for wanted in map(Requirement, PROJECT["dependencies"] + optional):
        version = chosen.get(canonicalize_name(wanted.name))
        for bound in wanted.specifier:
            if version and bound.operator == ">=" and Version(version) != Version(bound.version):
                sys.exit(f"pyproject.toml declares {wanted}, but the lowest that installs is {version}; declare that.")


def old_sqlite() -> Path:
    async def install(draft: Path) -> None:
        downloads = cache_folder() / "conda"
        records = await rattler.solve(
            ["conda-forge"],
            [f"sqlite {SQLITE}.*"],
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, target_prefix=draft, cache_dir=downloads / "packages", show_progress=False)

    return cached(f"sqlite-{SQLITE}", lambda draft: asyncio.run(install(draft))) / "lib" / "libsqlite3.so.0"


if __name__ == "__main__":
    checks = {"wheels": wheels, "oldest": oldest}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("check", nargs="?", choices=checks, help="both, if none is named")
    named = parser.parse_args().check
    for check in [checks[named]] if named else checks.values():
        check()
