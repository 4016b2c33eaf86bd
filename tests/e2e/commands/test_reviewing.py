"""review, stats and eval."""

import asyncio
import json

import pytest

from introspection.evaluation.auroc import auroc
from introspection.evaluation.questions import Question
from tests.support.messages import assistant, result, user
from tests.support.script import Call, Reply


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def imported(answer, **fields):
    return {"started_at": "2026-03-01T12:00:00Z", "user_text": "How much?", "rounds": [{"answer": answer}], **fields}


def test_imported_turns_are_reviewed_and_counted(run):
    run("import", "-", input=lines(imported("It costs $499.", model="a"), imported("No idea.", model="b")))
    assert json.loads(run("review", "--json").stdout) == {"reviewed": 2, "flagged": 1, "changed": 2}
    assert json.loads(run("review", "--json").stdout)["changed"] == 0
    shown = run("show", json.loads(run("log", "--flagged", "--json").stdout)["id"]).stdout
    assert "ungrounded: $499 has no source" in shown
    assert "50.0% (9." in run("stats", env={"COLUMNS": "120"}).stdout
    assert [group["turns"] for group in json.loads(run("stats", "--by", "day", "--json").stdout)["groups"]] == [2]


async def test_reviewing_again_keeps_what_rested_on_a_tool_result(tap, upstream, run, tmp_path):
    call = Call("price")
    upstream.queue(Reply(calls=[call]))
    upstream.queue(Reply("It costs $12, or $499 in gold."))
    await tap.ask("How much?", tools=["price"])
    before = await tap.record([user("How much?"), assistant("", call), result(call, "$12")], tools=["price"])
    config = tmp_path / "new.toml"
    config.write_text('review.patterns = [{ code = "gold", pattern = "gold" }]')
    run("review", "--config", config, data_dir=tap.data_dir)
    after = await tap.turn(before)
    assert [flag["detail"] for flag in after["flags"]] == ["$499", "gold"]
    assert after["specifics"] == before["specifics"]
    assert after["specifics"][0]["source"] == "tool"


def test_eval_grounding(run, tmp_path):
    row = {"prompt": "Summarise.", "source": "The lamp costs $12."}
    rows = [row | {"id": "a", "reply": "It costs $99."}, row | {"id": "b", "reply": "It costs $12."}]
    file = tmp_path / "rows.jsonl"
    file.write_text("\ufeff" + lines(*rows) + "\r\n", encoding="utf-8")
    printed = run("eval", "grounding", file, "--rows").stdout.splitlines()
    assert list(map(json.loads, printed)) == [{"id": "a", "spans": [[9, 12]]}, {"id": "b", "spans": []}]
    assert "line 1: spans" in run("eval", "grounding", file).stderr
    file.write_text(lines(rows[0] | {"spans": [{"start": 3, "end": 12}]}, rows[1] | {"spans": []}))
    scores = json.loads(run("eval", "grounding", file, "--json").stdout)
    assert [scores[name]["share"] for name in ("precision", "recall", "clean_flagged")] == [1, 1, 0]


async def test_eval_confidence(upstream, run, tmp_path):
    file = tmp_path / "questions.jsonl"
    file.write_text(lines(*[{"question": "Which city?", "answers": ["Lyon"]}] * 4))
    for city, chance in (("Lyon", 0.8), ("Nice", 0.2), ("Lyon", 0.4), ("Metz", 0.5)):
        upstream.queue(Reply(f"It is in {city}", probs={city: chance}))
    ran = await asyncio.to_thread(run, "eval", "confidence", file, "--upstream", upstream.url, "--json")
    report = json.loads(ran.stdout)
    assert (report["right"], report["signals"]["weakest_new_word"]["auroc"]) == (2, 0.75)
    assert (run("log", "--json").stdout, len(run("log", "--origin", "eval").stdout.splitlines())) == ("", 4)
    await upstream.stop()
    failed = await asyncio.to_thread(run, "eval", "confidence", file, "--upstream", upstream.url)
    assert (failed.exit_code, upstream.url in failed.stderr) == (1, True)


def test_auroc_counts_a_tie_as_half():
    assert auroc([1, 2], [1, 0])["auroc"] == 0.875
    assert auroc([1], [0, 0])["auroc"] is None


@pytest.mark.parametrize(
    ("answer", "reply", "right"),
    [("The Hague", "It is hague.", True), ("Malmö", "Malmo", True), ("Mali", "Somalia", False),
     ("12", "twelve apples", True), ("2", "2.5 apples", False),
     ("A", "A", True), ("A", "The answer is A.", True), ("A", "It is a B.", False), ("A", "A good guess is B.", False),
     ("Vitamin A", "Vitamin D", False), ("Vitamin A", "It is vitamin A, retinol.", True),
     ("vitamin a", "Vitamin A is the one.", True), ("A minor", "It is in D minor.", False), ("A dog", "the dog", True),
     ("The Who", "Queen, who sang it", False), ("The Who", "It was the Who.", True), ("C++", "It is C.", False),
     ("C", "C# is", False), ("U.S.A.", "the USA", True), ("Tom & Jerry", "Tom and Jerry", True),
     ("1,609", "1609", True), ("1609", "1,609 m", True), ("1,609 metres", "1609 metres", True), ("$3.50", "3.5", True),
     ("609", "1,609", False), ("-5", "It is 5.", False), ("-5", "It is -5.", True), ("1969", "On 20 July 1969.", True),
     ("東京", "首都は東京です。", True), ("∞", "It is ∞.", True), ("1", "He has 1 more.", True), ("7", "7", True),
     ("8", "8 - 3 = 5", False), ("8", "8 * 1 = 8", True), ("50%", "50 percent", True), ("0", "0", True)],
)  # fmt: skip
def test_a_right_answer(answer, reply, right):
    assert Question(question="Of 8, less 3?", answers=[answer]).is_right(reply) == right
