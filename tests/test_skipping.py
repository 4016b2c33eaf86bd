"""What a run leaves out, and how it says so."""

import subprocess
import sys

import pytest

TESTS = """
import pytest

@pytest.fixture
def browser():
    pytest.skip("needs a browser")

@pytest.mark.parametrize("page", [1, 2])
def test_page(browser, page): ...

@pytest.mark.skipif(True, reason="needs curl")
def test_command(): ...

@pytest.mark.slow
def test_long(): ...

def test_short(): ...
"""


@pytest.fixture
def run(tmp_path, pytestconfig, monkeypatch):
    (tmp_path / "test_some.py").write_text(TESTS)
    monkeypatch.setenv("PYTHONPATH", str(pytestconfig.rootpath))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    command = [sys.executable, "-m", "pytest", "-q", "-p", "tests.support.skipping"]
    return lambda *options: subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)


def test_skips_are_named_in_one_line(run):
    ran = run()
    assert ran.returncode == 0
    assert "Skipped: needs a browser (2); needs curl (1)" in ran.stdout.splitlines()
    assert "1 passed, 3 skipped, 1 deselected" in ran.stdout


def test_ci_runs_the_slow_tests_and_fails_on_a_skip(run):
    ran = run("--all", "--no-skips")
    assert ran.returncode == 1
    assert "2 passed, 3 errors" in ran.stdout
    assert "may not be skipped: needs a browser" in ran.stdout
