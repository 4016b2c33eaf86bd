"""What is chosen, and what is said, when downloads fail or are not needed."""

import os
import signal
import subprocess
import sys

import archspec.cpu
import pytest
import rattler
from rattler.exceptions import GatewayError

from introspection.launcher import cache, programs
from proxy.errors import UserError

FETCH_MODEL = """
from introspection.launcher.demo_model import fetch_demo_model
print(fetch_demo_model(print, lambda question: print(question) or True).file)
"""


def fetch_model_offline(tmp_path):
    """In a process of its own, because the hub reads its settings on import."""
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": tmp_path / "hub", "XDG_CACHE_HOME": tmp_path, "HOME": tmp_path}
    return subprocess.run([sys.executable, "-c", FETCH_MODEL], env=os.environ | offline, capture_output=True, text=True)


def test_a_server_on_path_is_preferred(tmp_path, monkeypatch):
    own = tmp_path / "llama-server"
    own.touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert programs.find_program("llama-server", pytest.fail) == own


def test_a_failed_download_is_one_line_and_no_entry(tmp_path, monkeypatch):
    async def unreachable(*args, **kwargs):
        raise GatewayError("no route\n\nCaused by: more text")

    monkeypatch.setattr(rattler, "solve", unreachable)
    for module in (cache, programs):
        monkeypatch.setattr(module, "cache_folder", lambda: tmp_path)
    with pytest.raises(UserError, match=r"cannot fetch llama.cpp from conda-forge \(no route\); .* PATH$"):
        programs.pinned_program("llama-server", print)
    assert not [path for path in tmp_path.glob("llama.cpp*") if path.is_dir()]


def test_ctrl_c_during_a_download_ends_the_process_quietly(tmp_path):
    script = """
import rattler, signal
from introspection.launcher.programs import pinned_program
signal.signal(signal.SIGINT, signal.default_int_handler)
rattler.solve = lambda *args, **kwargs: signal.raise_signal(signal.SIGINT)
pinned_program("llama-server", print)
"""
    home = {"XDG_CACHE_HOME": tmp_path, "HOME": tmp_path}
    result = subprocess.run([sys.executable, "-c", script], env=os.environ | home, capture_output=True)
    assert (result.returncode, result.stderr) == (-signal.SIGINT, b"")


def test_a_downloaded_reasoning_model_is_used_without_the_network(tmp_path):
    repository = tmp_path / "hub/models--Qwen--Qwen3-0.6B-GGUF"
    model = repository / "snapshots/abc/Qwen3-0.6B-Q8_0.gguf"
    for path, text in [(model, ""), (repository / "refs/main", "abc")]:
        path.parent.mkdir(parents=True)
        path.write_text(text)
    assert fetch_model_offline(tmp_path).stdout == f"{model}\n"


def test_smollm3_is_not_asked_about_once_it_is_there(tmp_path):
    (tmp_path / "thinktap/SmolLM3-3B").mkdir(parents=True)
    said = fetch_model_offline(tmp_path).stdout
    assert said.endswith("SmolLM3-3B.gguf\n")
    assert "Fetch SmolLM3" not in said


@pytest.mark.parametrize("processor", ["nehalem", "haswell"])
def test_the_older_build_serves_without_avx2_or_without_the_wheel(tmp_path, monkeypatch, processor):
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr(archspec.cpu, "host", lambda: archspec.cpu.TARGETS[processor])
    monkeypatch.setattr(cache, "cache_folder", lambda: tmp_path)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    (tmp_path / "llama.cpp-9222").mkdir()
    said = []
    assert programs.fastest_server(said.append) == tmp_path / "llama.cpp-9222/bin/llama-server"
    assert any("slower build 9222 instead: cannot fetch xllamacpp" in line for line in said) == (processor == "haswell")
    assert not (tmp_path / "llama.cpp-11549").exists()


def test_each_missing_model_is_named(tmp_path):
    result = fetch_model_offline(tmp_path)
    assert "cannot fetch Qwen/Qwen3-0.6B-GGUF" in result.stdout
    assert "Fetch SmolLM3-3B" in result.stdout
    assert "cannot fetch HuggingFaceTB/SmolLM3-3B" in result.stdout
    assert "SmolLM2 is not a reasoning model" in result.stdout
    assert "UserError: cannot fetch HuggingFaceTB/SmolLM2-135M-Instruct" in result.stderr


def test_importing_the_launcher_loads_no_heavy_library():
    script = """
import sys
from introspection.launcher import demo_model
from introspection.launcher import programs
from introspection.launcher import server
print(*{"numpy", "gguf", "rattler", "huggingface_hub"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []
