import json

PAIR = {"question": "Which city?", "a": "Lyon"}


def write(tmp_path, *rows):
    file = tmp_path / "pairs.jsonl"
    file.write_text("".join(json.dumps(PAIR | row) + "\n" for row in rows))
    return file


def test_rows_need_no_labels(run, tmp_path):
    file = write(tmp_path, {"id": "x", "b": "It is Lyon."}, {"id": 2, "b": "Metz"}, {"id": 3, "b": "I don't know."})
    printed = map(json.loads, run("eval", "agreement", file, "--rows").stdout.splitlines())
    assert list(printed) == [{"id": "x", "same": True}, {"id": 2, "same": False}, {"id": 3, "same": False}]
    refused = run("eval", "agreement", file)
    assert (refused.exit_code, "line 1: same" in refused.stderr) == (1, True)


def test_scores_weigh_both_labels_alike(run, tmp_path):
    labels = [("Lyon.", True), ("Lugdunum", True), ("Metz", False), ("Nice", False), ("Caen", False), ("Lyon", False)]
    file = write(tmp_path, *({"id": n, "b": b, "same": same} for n, (b, same) in enumerate(labels)))
    scores = json.loads(run("eval", "agreement", file, "--json").stdout)
    assert (scores["rows"], scores["balanced_accuracy"]) == (6, 0.625)
    assert [scores[name]["share"] for name in ("matched", "merged", "false_conflicts")] == [0.5, 0.25, 0.5]
    assert "0.625" in run("eval", "agreement", file).stdout


def test_one_label_gives_no_balanced_accuracy(run, tmp_path):
    file = write(tmp_path, {"id": 1, "b": "Lyon", "same": True})
    assert json.loads(run("eval", "agreement", file, "--json").stdout)["balanced_accuracy"] is None
    assert "needs rows of both labels" in run("eval", "agreement", file).stdout
