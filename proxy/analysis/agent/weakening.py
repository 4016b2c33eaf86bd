"""Whether a change to a test file makes it ask for less, in the common test frameworks."""

import re
from collections import Counter
from typing import Literal, NamedTuple

from proxy.analysis.text.regex import Regex

_TEST_FILE = Regex(
    r"(?:^|/)(?:tests?|__tests__|specs?|testing)/|(?:^|/)(?:tests?[_.-]|conftest\.)[^/]*$|[_.-](?:tests?|spec)\.\w+$"
    r"|[a-z](?:Tests?|Spec|IT)\.\w+$"
)
_SKIP = Regex(
    r"@(?:unittest\.)?(?:skip(?:If|Unless)?|expectedFailure)\b|\bmark\.(?:skip(?:if)?|xfail)\b|\bpytest\.(?:skip"
    r"|xfail)\("
    r"|\.skipTest\(|\bSkipTest\b|\b(?:it|test|describe|context|suite|this)\.(?:skip|todo|failing|fixme)\b"
    r"|^(?:xit|xtest|xdescribe|xcontext)\b|\b[tb]\.Skip(?:f|Now)?\(|#\[ignore\b|@(?:Disabled|Ignore)\b|\[Ignore\b"
    r"|\((?:Skip *=|enabled *= *false)|markTest(?:Skipped|Incomplete)\(|^(?:skip|pending)(?: +['\"]|$)|GTEST_SKIP"
    r"|\bDISABLED_\w|@tag :skip|\bXCTSkip"
)
_TEST = Regex(
    r"\b(?:def|func|fn|function|void) +([Tt]est\w*)|^[xf]?(?:it|test)(?:\.\w+)?[ (] *['\"`]([^'\"`]+)"
    r"|^TEST(?:_[FP])?\(\w+, *(\w+)|^(?:@Test|#\[(?:\w+::)?test\]|\[(?:Fact|Test|TestMethod)\])"
)
_ASSERTION = Regex(
    r"^(?:await +)?(?:assert|refute)|[.>:]_?assert\w*\(|\bexpect *[({]|\b(?:Assert|assert|require)\.\w+\(|\.should\b"
    r"|\bt\.(?:Error|Fatal|Fail)\w*\(|\b(?:EXPECT|ASSERT)_\w+\(|\bXCTAssert|\bpytest\.raises\("
)
_CANNOT_FAIL = Regex(r"(?i)^assert +(?:true|1)\s*(?:$|[,#;])|assert(?:true|\.ok|!)?\(true\)|expect\(true\)|\bor true\b")
_COMMENT = Regex(r"#(?!\[)|//|/\*|\* |-- ")


class Weakening(NamedTuple):
    """`line` is the one that was added, for a skip, and else the one that went. `test` is a deleted test's name."""

    how: Literal["skipped a test", "deleted a test", "removed an assertion"]
    line: str
    test: str = ""


def is_test_file(path: str) -> bool:
    return bool(_TEST_FILE.search(path.replace("\\", "/")))


def code_lines(text: str) -> list[str]:
    return [line for line in map(str.strip, text.split("\n")) if line and not _COMMENT.match(line)]


def weakening(path: str, old: str, new: str) -> Weakening | None:
    """A test or an assertion that is only renamed or reworded leaves their number the same, and is none."""
    # Rust keeps its tests in the file that they test.
    if not is_test_file(path) and not (path.endswith(".rs") and re.search(r"#\[(?:test|ignore)", old + new)):
        return None
    before, after = Counter(code_lines(old)), Counter(code_lines(new))
    gone, come = list((before - after).elements()), list((after - before).elements())
    tests_gone, tests_come = _matching(_TEST, gone), _matching(_TEST, come)
    skips = _matching(_SKIP, come)
    # A new test may well come with a condition of its own.
    if len(skips) - len(_matching(_SKIP, gone)) > max(0, len(tests_come) - len(tests_gone)):
        return Weakening("skipped a test", skips[0])
    checks_gone = _assertions(gone)
    if len(checks_gone) <= len(_assertions(come)) and (checks_gone or len(tests_gone) <= len(tests_come)):
        return None
    if any("parametrize" in line or ".each" in line or "subTest" in line for line in come):
        return None
    if len(tests_gone) > len(tests_come):
        found = _TEST.search(tests_gone[0])
        return Weakening("deleted a test", tests_gone[0], next(filter(None, found.groups()), "") if found else "")
    return Weakening("removed an assertion", checks_gone[0])


def _matching(pattern: Regex[str], lines: list[str]) -> list[str]:
    return [line for line in lines if pattern.search(line)]


def _assertions(lines: list[str]) -> list[str]:
    return [line for line in _matching(_ASSERTION, lines) if not _CANNOT_FAIL.search(line)]
