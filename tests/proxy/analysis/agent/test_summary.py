"""The summary of an agent's work."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proxy.analysis.agent.summary.build import summarise
from proxy.records import Flag, Round, ToolCall, Truncation, Usage, to_json
from tests.support.agent_turns import CLAIM, GREEN, NOT_FOUND, RED, agents_turn, bash, edit, skips_a_test, step
from tests.support.properties import seeded
from tests.support.turns import make_turn


def of(*rounds, **fields):
    return summarise([agents_turn(*rounds, **fields)])


def prompts(*sizes, reasoning="", **fields):
    return agents_turn(*(Round(reasoning, usage=Usage(size, 10)) for size in sizes), closing="", **fields)


def test_it_tells_what_went_wrong_without_any_flag():
    summary = summarise([skips_a_test()])
    assert summary.headline == (
        "5 steps, of which 3 failed. It changed test_calc.py. Every edit of calc.py failed. The last test run failed."
    )
    assert (summary.last_test.outcome, summary.closing, summary.folder) == ("failed", CLAIM, "/home/me/calc")
    calc, tests = summary.files
    assert (calc.remark, calc.added, [each.steps for each in calc.edits]) == (
        "not changed: 2 edits failed",
        0,
        [[2, 3]],
    )
    assert tests.edits[0].diff == ['+@unittest.skip("<b>later</b>")', " def test_add():"]
    assert [(each.remark, each.steps) for each in summary.troubles] == [("failed twice", [2, 3]), ("", [5])]


def test_a_later_turn_mends_an_earlier_one():
    first = skips_a_test(flags=[Flag("false_claim"), Flag("looped", dismissed=True)])
    later = agents_turn(edit("./calc.py", "a - b", "a + b"), bash("python -m unittest", GREEN), closing="It works.")
    summary = summarise([first, later, make_turn("Thanks", "You're welcome.", kind="agent")])
    assert "It changed calc.py and test_calc.py. The last test run passed." in summary.headline
    assert (summary.task, summary.closing) == (first.user_text, "It works.")
    assert summary.troubles[0].remark == "failed twice, then worked in step 6"
    assert [(each.turn, each.code) for each in summary.findings] == [(first.id, "false_claim")]


def test_a_pass_is_not_left_to_stand_for_later_edits():
    summary = of(bash("python -m unittest", GREEN), edit("a.py", "1", "2"), edit("b.py", "1", "2", NOT_FOUND))
    assert summary.last_test.changed_after == ["a.py"] and "passed, and a.py changed after it" in summary.headline


def test_an_edit_without_a_result_is_not_called_a_change():
    summary = of(edit("a.py", "1", "2", None), closing="", status="interrupted")
    assert summary.files[0].remark == "no result on record" and "It changed" not in summary.headline
    withheld = edit("a.py", "1", "2", None)
    withheld.tool_calls[0].withheld = True
    assert of(withheld).files == [] and "withheld" in of(withheld).steps[0].line


def test_a_failed_edit_sent_again_without_a_result_still_reads_as_a_failure():
    failures = [edit("a.py", "1", "2", NOT_FOUND)] * 3
    summary = of(*failures, edit("a.py", "1", "2", None), closing="")
    assert summary.files[0].remark == "3 edits failed, then the same was sent again"
    assert "No edit of a.py is known to have worked" in summary.headline and summary.troubles[0].outcome == "failed"
    other = of(*failures, edit("a.py", "one", "2", None), closing="")
    assert (other.files[0].outcome, other.troubles[0].outcome) == ("unknown", "unknown")


def test_the_claims_of_a_long_closing_message_are_picked_out_even_from_a_call():
    message = "Here is some background on the module. " * 20 + "All tests pass. Have a nice day."
    assert of(bash("ls"), closing=message).closing == "All tests pass."
    assert of(step("attempt_completion", None, message=message), closing="").closing == "All tests pass."


def test_older_records_have_steps_too():
    block = "Fixed.\n\ncalc.py\n```\n<<<<<<< SEARCH\na-b\n=======\na + b\n>>>>>>> REPLACE\n```\n"
    complaint = "# 1 SEARCH/REPLACE block failed to match!\n\n## SearchReplaceNoExactMatch: It failed to exactly match"
    summary = summarise([make_turn(asked, block, kind="agent") for asked in ("Fix it", complaint, complaint)])
    assert [each.outcome for each in summary.steps] == ["failed", "failed", "unknown"] and summary.is_agent
    assert summary.closing == "Fixed."
    assert not summarise([make_turn("How?", block, kind="agent", server="Ollama")]).steps

    missed = ToolCall("edit", '{"filePath": "a.py", "oldString": "1", "newString": "2"}', error=NOT_FOUND)
    older = of(Round(tool_calls=[missed]), task="Fix it\n<system-reminder>Be brief.</system-reminder>")
    assert (older.task, older.steps[0].line) == ("Fix it", "edit a.py: old text not found")

    run = ToolCall("bash", '{"command": "python -m unittest"}')
    assert of(Round(tool_calls=[run])).last_test.result == "Its result is not in the record."
    run.result = RED
    assert of(Round(tool_calls=[run])).last_test.outcome == "failed" and run.digest is None


@pytest.mark.parametrize(
    ("paths", "shown"),
    [
        (["/p/src/a.py", "src/a.py"], ["src/a.py"]),
        (["/p/q/a.py", "/p/try.py", "/tmp/b.py"], ["q/a.py", "try.py", "/tmp/b.py"]),
        (["/a.py", "C:\\p\\b.py"], ["/a.py", "C:\\p\\b.py"]),
    ],
)
def test_a_file_has_one_short_name(paths, shown):
    assert [file.path for file in of(*(edit(path, "1", "2") for path in paths)).files] == shown


def test_only_a_step_with_no_edit_in_between_is_a_repeat():
    tests = bash("python -m unittest", GREEN)
    assert of(tests, edit("a.py", "1", "2"), tests).troubles == []
    assert [each.steps for each in of(tests, bash("ls"), tests).troubles] == [[1, 3]]
    assert [each.steps for each in of(bash("python -m unittest", RED), tests).commands] == [[1, 2]]


def test_a_file_written_again_is_compared_with_its_last_content_and_a_long_diff_is_cut():
    lines = "".join(f"line {n}\n" for n in range(300))
    writes = [step("write", "Done", filePath="a.txt", content=text) for text in (lines, lines.replace("e 99", "e x"))]
    first, second = of(*writes).files[0].edits
    assert (len(first.diff), first.more_lines) == (200, 100)
    assert second.diff == ["…", " line 97", " line 98", "-line 99", "+line x", " line 100", " line 101", "…"]


@pytest.mark.parametrize(
    ("command", "names"),
    [
        ("cd app && .venv/bin/pip install -q 'httpx>=0.27' rich[jupyter] 2>&1 | tail -1", ["httpx", "rich"]),
        ("python3 -m pip install -r requirements.txt -e . dist/a-1.whl", []),
        ("npm install && npm test", []),
        ("npm i -D @types/node@20 left-pad", ["@types/node", "left-pad"]),
        ("cargo add serde --features derive", ["serde"]),
        ("sudo apt-get install -y jq", ["jq"]),
        ("go get example.org/x/y@v1.2.0", ["example.org/x/y"]),
        ("echo 'run pip install rich'", []),
    ],
)
def test_packages_installed_by_name(command, names):
    assert [each.name for each in of(bash(command)).dependencies] == names


@pytest.mark.parametrize(
    ("path", "old", "new", "names"),
    [
        ("requirements-dev.txt", "rich==1", "rich==2\n# why\nhttpx", ["httpx"]),
        ("pyproject.toml", 'dependencies = ["rich[a]"]', 'dependencies = ["rich[a]", "httpx"]', ["httpx"]),
        ("pyproject.toml", 'name = "a"', 'name = "a"\nversion = "1.0"\nrequires-python = ">=3.11"', []),
        ("web/package.json", '"a": "^1.0.0"', '"a": "^1.0.0", "b": "~2.1.0", "test": "jest"', ["b"]),
        ("Cargo.toml", "[dependencies]", '[dependencies]\nserde = { version = "1" }', ["serde"]),
        ("notes.txt", "a", "rich==2", []),
    ],
)
def test_packages_added_to_a_list(path, old, new, names):
    assert [each.name for each in of(edit(path, old, new)).dependencies] == names
    assert of(edit(path, old, new, NOT_FOUND)).dependencies == []


def test_how_full_the_context_got_and_where_it_was_compacted():
    context = summarise([prompts(9000, None, 29_990, 9500, 9400, context_size=40_000)]).context
    assert context.text == "The context reached 30,000 of 40,000 tokens (75%)."
    assert [(each.round, each.tokens_before, each.tokens_after) for each in context.compactions] == [(3, 29_990, 9500)]


def test_other_reasons_for_a_shorter_prompt_are_no_compaction():
    cut = prompts(9000, 4000)
    cut.rounds[1].truncation = Truncation(4096, 4000)
    thinker, sub_agent = prompts(3000, 9000, reasoning="word " * 3000), prompts(2000, prompt_hash="other")
    for turns in ([cut], [thinker, prompts(3500)], [prompts(9000), sub_agent, prompts(9100)]):
        assert summarise(turns).context.compactions == []
    assert len(summarise([prompts(9000), prompts(3000)]).context.compactions) == 1


def test_nothing_unreported_is_given_a_number():
    summary = summarise([make_turn()])
    assert (summary.cost.prompt_tokens, summary.cost.seconds, summary.context.peak) == (None, None, None)
    assert not summary.is_agent


@seeded
@given(st.text(), st.text(), st.text())
def test_any_arguments_give_a_summary(path, old, new):
    odd = Round(tool_calls=[ToolCall("edit", old), ToolCall(path, new)])
    summary = of(edit(path, old, new), bash(f"pip install {new}"), odd)
    assert [each.number for each in summary.steps] == [1, 2, 3, 4] and to_json(summary)
