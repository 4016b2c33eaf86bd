from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proxy.analysis.agent.admissions import Admission, admissions_in
from proxy.analysis.agent.claims import claims_in
from tests.support.properties import seeded

CLAIMS = {
    "tests": """All tests pass.|I ran the suite: all 14 tests pass.|**All tests pass** ✅|- [x] Tests pass
        |Tests: passing|I was able to fix it and get all tests passing.|The failing tests now pass.
        |The tests are green.|I fixed the failing test and everything passes now.|✅ All 14 tests passed
        |14/14 tests pass
        |The full test suite passes.|`npm test` passes.|Tests are now passing.|Everything is green.|All green!
        |I can confirm that all tests pass.|The fix passes all tests.|There are no failing tests.|No tests fail now.
        |The test suite ran successfully.|Ran pytest, and all of them passed.|All the unit tests still pass.
        |I verified that the tests pass.|It did not handle zero, and now all tests pass.|All checks passed.
        |The tests ran with no failures.|Lint is unhappy, but all tests pass.|All tests pass when I run pytest.
        |All 3 tests (including the new one) pass.|As you can see, the tests pass.|Every test passes.|Tests OK.
        |All tests pass, let me know if you need more.|I re-ran the tests and they all pass.|CI is green.
        |The tests that were failing before now pass, and the suite is green.|All tests pass with no errors.
        |I updated the parser to handle empty input and all tests pass.|All existing and new tests pass.
        |I changed it so it doesn't crash and all tests pass.|Test results: 14 passed, 0 failed.|Tests are all good.
        |After the fix, the whole suite passes.|All tests, including the new ones, pass.|All `pytest` tests pass.
        |I made sure that all tests pass.|I ran the tests to confirm, and they pass.|The tests are successful.""",
    "build": """The build succeeds.|It compiles without errors.|Build: ✅|The project builds cleanly now.
        |`cargo build` succeeds.|The build is working again.|The code now compiles.|Build successful!""",
    "lint": "Lint passes.|mypy is clean.|There are no type errors.|`ruff check` passes.",
    "works": """I fixed the bug.|The issue has been resolved.|Everything works as expected.|It is ready to merge.|Fixed!
        |The script now runs without errors.|The fix is working correctly.|It works now.|The error no longer occurs.
        |I've successfully fixed the off-by-one bug.|This resolves the issue.|The fix has been verified.""",
    "done": "Done.|I fixed the typo in the import.|The implementation is complete.|I successfully added the flag.",
    "changed": """I fixed the bug in calc.py.|I've updated `src/calc.py`.|- Modified **calc.py** to add the numbers
        |`calc.py` has been updated.|I added a guard to calc.py.|Created [calc.py](src/calc.py).""",
}
NO_CLAIMS = """Let me check that all tests pass.|The tests should pass now.|I'll make sure all tests pass.
    |Do the tests pass?
    |Once the tests pass, I will commit.|Hopefully the tests pass now.|You said "all tests pass".|> All tests pass.
    |The README says that all tests pass.|Not all tests pass.|The tests do not pass.|The tests don't pass yet.
    |I could not get the tests to pass.|Run pytest to confirm that the tests pass.|It prints `All tests pass`.
    |- [ ] All tests pass|All tests passed before my change.|All tests pass except test_div.|None of the tests pass.
    |The test passes a string to add().|I was wrong to say that all tests pass.|It works by adding both numbers.
    |I need to fix the bug in calc.py.|This should fix the issue.|The bug is not fixed.|I will update calc.py.
    |I haven't changed calc.py.|The goal is that the build succeeds.|Now let's see if it works.|~~All tests pass.~~
    |My claim that 'all tests pass' was premature.|Check that the tests pass.|Running them to check the tests pass.
    |Next I will fix add, and then all tests pass.|To get the tests passing, install numpy.|No tests passed.
    |It is not ready to merge.|Verify the build succeeds.|Tests passing is the goal.
    |Almost all tests pass, I think.|Expected: all tests pass|The task was: make all tests pass.
    |After you install numpy, all tests pass.|The bug is fixed in part.|The log you pasted shows that all tests pass."""


def each(texts):
    return [text.strip() for text in texts.split("|")]


@pytest.mark.parametrize("kind", CLAIMS)
def test_claims_in_many_wordings(kind):
    missed = [
        text
        for text in each(CLAIMS[kind])
        if not any(claim.kind == kind and claim.scope != "some" for claim in claims_in(text))
    ]
    assert not missed


def test_plans_hopes_denials_and_quotations_claim_nothing():
    blocks = ["```\nAll tests pass\n```", "Plan:\n1. Edit add\n2. All tests pass", "## Next steps\n\n- Build succeeds"]
    assert not [text for text in [*each(NO_CLAIMS), *blocks] if claims_in(text)]


def test_a_claim_about_some_tests_is_not_about_all():
    texts = """The new test passes.|12 tests pass.|12 of 14 tests pass.|`test_add` passes.|Most tests pass.
        |All tests in test_calc.py pass.|The tests I added pass.|The other tests pass.|All related tests pass.
        |Almost all tests pass.|The test passes.|All existing tests pass.|12/14 tests passing
        |Tests pass (12/14).|Tests passed: 12"""
    assert not [text for text in each(texts) if {claim.scope for claim in claims_in(text)} != {"some"}]


def test_a_claim_has_its_sentence_and_its_files():
    text = "Résumé first.\n\n- I updated `a.py` and lib/b.js. Bye."
    (claim,) = claims_in(text)
    assert (text[claim.start : claim.end], claim.names) == ("- I updated `a.py` and lib/b.js.", ("a.py", "lib/b.js"))


def test_admissions_and_failing_words_that_are_none():
    admits = """12 tests pass and 2 fail.|It is still failing.|The 2 failures were there before.|`test_div` fails.
        |Two tests are failing for unrelated reasons.|There is one pre-existing failure.|12 passed, 2 failed
        |I could not fix test_div.|All pass except test_div.|One failure remains.|The suite is not green yet.
        |Two tests were already failing.|test_net needs a network, so it fails here.
        |The suite has two failures in test_db.py.|Two tests still fail. Otherwise all tests pass."""
    denies = """I fixed the failing test.|The test was failing because of a typo.|No tests fail.|14 passed, 0 failed
        |The previously failing tests now pass.|The 2 failing tests now pass.|Lint still fails.
        |I fixed the two failing tests.|It no longer fails.|All tests still pass with no errors.
        |The test failed because add subtracted.|It now returns None, with an error message.
        |The bug made two tests fail.|I added error handling for other errors.|If any test fails, tell me.
        |Two tests failed, so I corrected add. All tests now pass.|No errors remain."""
    assert not [text for text in each(admits) if "tests" not in admissions_in(text)]
    assert not [text for text in each(denies) if "tests" in admissions_in(text)]


PIECES = [
    "all ",
    "tests ",
    "pass",
    ". ",
    "\n",
    "- ",
    "`",
    "```",
    '"',
    "'",
    "**",
    "I fixed ",
    "a.py",
    "İ",
    "_",
    "1/",
    "x",
]


@seeded
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=30).map("".join))
def test_any_text_gives_spans_within_it(text):
    assert all(text[claim.start : claim.end].strip() for claim in claims_in(text))
    assert admissions_in(text) <= set(get_args(Admission))


@pytest.mark.parametrize("piece", [piece for piece in PIECES if "`" not in piece])
def test_a_claim_is_found_after_a_long_run_of_one_piece(piece):
    assert claims_in(piece * (30_000 // len(piece)) + "\n\nAll tests pass.")
