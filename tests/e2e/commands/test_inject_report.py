"""`thinktap inject report`, on files in Luna's format."""

import json
from pathlib import Path

import pytest

from proxy.store.lab.jobs import JobRecord, add_job, list_jobs
from tests.introspection.test_injection_scoring import simulate
from thinktap.commands.filter_options import open_store


def lines(trials, uninjected=None):
    for number, trial in enumerate(trials):
        condition = trial.condition.model_dump(include={"concept", "scale", "band"})
        row = trial.model_dump(include={"open", "choice", "detect", "controls"})
        yield json.dumps(row | {"trial": number, "condition": condition if condition["concept"] else uninjected}) + "\n"


@pytest.fixture
def report(run, tmp_path):
    def report(rows, *options, name="trials.jsonl"):
        (tmp_path / name).write_bytes(rows if isinstance(rows, bytes) else "".join(rows).encode())
        return run("inject", "report", tmp_path / name, "--json", *options)

    return report


def batteries(tmp_path):
    with open_store(tmp_path / "data") as db:
        return [job["done"] for job in list_jobs(db, ["inject"])]


def test_no_effect_a_planted_one_and_pure_yes_bias(report, monkeypatch):
    monkeypatch.setattr("viewer.pages.find_spec", lambda name: None)
    effects = ({}, {"notices": 3, "detects": 1.5}, {"yes": 1})
    none, planted, biased = (json.loads(report(lines(simulate(3, 200, **each))).stdout) for each in effects)
    assert [each["signal"] for each in (none, planted, biased)] == pytest.approx([0, 1.5, 0], abs=0.15)
    assert none["sweet_spot"] is biased["sweet_spot"] is None
    assert "That is yes-bias" in biased["verdict"]
    assert planted["sweet_spot"].items() >= {"scale": 2, "band": "middle", "confirmed": False}.items()
    assert (len(planted["cells"]), planted["counts"]["trials"]) == (9, 200)
    assert "sweet spot, not confirmed" in Path(planted["report"]).read_text(encoding="utf-8")


@pytest.mark.parametrize("plain", [{"concept": None}, {"concept": None, "scale": 0, "band": None, "layers": None}])
def test_files_as_they_are_saved(report, plain):
    trials = simulate(1, 30)
    expected = json.loads(report(lines(trials)).stdout)
    text = "\ufeff" + "".join([*lines(trials, plain)] * 2).replace("\n", "\r\n\r\n") + '{"open": {"text": "é'
    result = report(text.replace("middle", " Middle", 1).encode()[:-1])
    assert [json.loads(result.stdout)[name] for name in ("signal", "cells")] == [expected["signal"], expected["cells"]]
    assert "half written" in result.stderr and "left out (30)" in result.stderr


def test_a_file_is_kept_once_and_may_grow(report, run, tmp_path):
    rows = list(lines(simulate(1, 30)))
    ids = {json.loads(report(rows[:size], name=name).stdout)["id"] for size, name in ((20, "a"), (30, "a"), (30, "b"))}
    assert len(ids) == 1 and batteries(tmp_path) == [30]
    assert ids.pop() in run("inject", "report").stdout
    assert len(list((tmp_path / "data").glob("*.html"))) == 1


def test_the_latest_battery_run_here_is_the_default(report, run, tmp_path):
    assert "no battery yet" in run("inject", "report").stderr
    with open_store(tmp_path / "data") as db:
        add_job(db, ours := JobRecord("inject", "ours", {}))
        add_job(db, other := JobRecord("reflect", "other", {}))
    kept = json.loads(report(lines(simulate(1, 9))).stdout)["id"]
    latest = json.loads(run("inject", "report", "--json", "-o", tmp_path / "out.html").stdout)
    assert (latest["id"], latest["signal"], latest["report"]) == (ours.id, None, str(tmp_path / "out.html"))
    assert kept in run("inject", "report", "--job", kept[:8]).stdout
    assert "no injection battery" in run("inject", "report", "--job", other.id).stderr


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b"\n", "has no trials"),
        ("{}".encode("utf-16"), "not UTF-8"),
        (b'{"condition": {}}\n{"condi\n{"condition": {}}', "line 2: Invalid JSON"),
        (b'{"condition": {"concept": "fire"}}', "needs a scale and a band"),
        (b'{"condition": {}, "detect": 40}', "line 1: detect"),
    ],
)
def test_a_bad_file_is_refused_and_not_kept(report, tmp_path, content, problem):
    result = report(content)
    assert result.exit_code and problem in result.stderr and not batteries(tmp_path)
