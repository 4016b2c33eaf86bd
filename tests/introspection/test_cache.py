import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from introspection.launcher import cache
from proxy.errors import UserError


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "cache_folder", lambda: tmp_path / "cache")
    return tmp_path / "cache"


def write_whole(draft):
    (draft / "whole").touch()


def names(entry):
    return [path.name for path in entry.iterdir()]


def test_an_entry_is_made_once():
    entry = cache.cached("model", write_whole)
    assert cache.cached("model", lambda draft: pytest.fail("made twice")) == entry
    assert names(entry) == ["whole"]


def test_ctrl_c_leaves_nothing(folder):
    def interrupted(draft):
        (draft / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cache.cached("model", interrupted)
    assert not [path for path in folder.iterdir() if path.is_dir()]


def test_the_draft_of_a_killed_run_is_not_used(folder):
    script = """
import os, pathlib, sys
from introspection.launcher import cache
cache.cache_folder = lambda: pathlib.Path(sys.argv[1])
cache.cached("model", lambda draft: ((draft / "half").touch(), os._exit(9)))
"""
    assert subprocess.run([sys.executable, "-c", script, folder]).returncode == 9
    assert list(folder.glob("*/half"))
    assert names(cache.cached("model", write_whole)) == ["whole"]


def test_runs_at_the_same_time_share_one_download():
    drafts = []
    second_has_begun = threading.Event()

    def slow(draft):
        drafts.append(draft)
        if len(drafts) > 1:
            second_has_begun.set()
        second_has_begun.wait(0.2)
        write_whole(draft)

    with ThreadPoolExecutor() as pool:
        entries = list(pool.map(cache.cached, ["model"] * 2, [slow] * 2))
    assert [names(entry) for entry in entries] == [["whole"], ["whole"]]
    assert len(drafts) == 1


def test_an_unwritable_cache_is_named(folder):
    folder.touch()
    with pytest.raises(UserError, match=f"cannot write {folder}"):
        cache.cached("model", write_whole)
