"""`scope` and `diff`, and the import of runs."""

import json

from tests.support.runs import foreign_run, telemetry, token, turn_of
from tests.support.turns import store
from thinktap.commands.filter_options import open_store


def test_scope_and_diff_in_words(run, tmp_path):
    with open_store(tmp_path / "data") as db:
        a, b = store(db, turn_of("A", token(" red\x1b", 0.2, [0.25]), " hat"), turn_of("A", " blue", " hat"))
    said = run("scope", a, "--bookmark", "1=a=b", "--bookmark", 2, "--at", 1, "--path").stdout
    for expected in ("unstable at token 1", "Bookmark at 1: a=b", "--pick 1    25.0%", "No path."):
        assert expected in said
    assert "\x1b" not in said
    assert [mark["index"] for mark in json.loads(run("scope", a, "--unbookmark", 1, "--json").stdout)["bookmarks"]] == [
        2
    ]
    assert "A[- red\ufffd-]{+ blue+} hat" in run("diff", a, b).stdout
    assert json.loads(run("diff", a, b, "--json").stdout)["first_divergence"] == {"a": 1, "b": 1}
    assert "no runner-up 2; it has 1" in run("branch", a, "--at", 1, "--pick", 2).stderr


def test_runs_and_telemetry_are_imported_once_and_go_round(run, tmp_path):
    (folder := tmp_path / "files").mkdir()
    (folder / "run.json").write_text(json.dumps(foreign_run(), indent=2))
    (folder / "old.jsonl").write_text("".join(json.dumps(record) + "\n" for record in telemetry()))
    assert json.loads(run("import", folder, "--json").stdout) == {"added": 2, "known": 0, "failed": 0}
    assert json.loads(run("import", folder, "--json").stdout) == {"added": 0, "known": 2, "failed": 0}
    run("scope", "last", "-o", file := tmp_path / "out.json")
    run("import", file, data_dir=tmp_path / "other")
    back = json.loads(run("scope", "last", "--json", data_dir=tmp_path / "other").stdout)
    assert back["tokens"] == json.loads(file.read_text())["tokens"]
    assert back["tokens"][2]["entropy"] == 1.5


def test_a_broken_run_is_told_its_line(run, tmp_path):
    (file := tmp_path / "run.json").write_text(json.dumps(foreign_run(), indent=2).replace('"A colour:"', "NaN"))
    assert "at line 5, column 15" in run("import", file).stderr


def test_a_shortened_run_is_imported_without_what_does_not_fit(run, tmp_path):
    shortened = foreign_run() | {"bookmarks": [{"index": 42}]}
    shortened["tokens"][0]["embedding"].append("...")
    shortened["meta"]["generation_settings"]["chunk_size"] = 16
    (file := tmp_path / "run.json").write_text(json.dumps(shortened))
    run("import", file)
    back = json.loads(run("scope", "last", "--json").stdout)
    assert (back["bookmarks"], back["meta"]["generation_settings"]["chunk_size"]) == ([], 16)
    assert "Bookmarks past its last token were dropped: 1." in back["meta"]["provenance"]
