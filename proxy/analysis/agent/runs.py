"""What the output of a run says of how it went."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from proxy.analysis.agent.shell import Command
from proxy.analysis.agent.summaries import SUMMARIES, Summary
from proxy.analysis.text.regex import Regex
from proxy.records import Digest, RunKind, StepOutcome

# Monorepo tools and Docker put the name of a package or a container before each line.
_LABEL = r"(?:[\w@/.-]+(?::[\w-]+:| test:| +\|) )??"
_SUMMARY = Regex(_LABEL + "(?:" + "|".join(f"(?P<row{at}>{row.pattern})" for at, row in enumerate(SUMMARIES)) + ")")
_RAN = re.compile(r"Ran \d+ tests? in [\d.]+s$")
_VERDICT = re.compile(r"(?:OK|PASSED|FAILED)(?: \(.*\))?$")
_BARE_COUNT = re.compile(r"\d+ (?!pass)\w+\.?$")
_COUNTED = {
    "passed": "passed passing pass passes succeeded successful success successes ok",
    "failed": "failed failing fail failure failures error errors errored exception exceptions cancelled",
    "skipped": "skipped skip skips pending ignored todo excluded",
    "total": "total test tests example examples run runs spec specs doctest doctests of",
}
_MEANING = {word: meaning for meaning, words in _COUNTED.items() for word in words.split()}
_WORDS = "|".join(_MEANING)
_NUMBER_FIRST = Regex(rf"(?<![\d.])(\d{{1,9}}) (?:(?:sub)?tests? |scenarios? )?({_WORDS})\b(?! as expected)", re.I)
_WORD_FIRST = Regex(rf"(?<!expected )\b({_WORDS})(?:: ?|=| )(\d{{1,9}})\b(?!\.\d| (?:{_WORDS})\b(?!:))", re.I)
_SHARE = re.compile(r"\b(\d{1,9}) ?(?:/|of|out of) ?(\d{1,9}) (?:tests? )?passed\W*(?:\d+%\W*)?$", re.I)
_GOOGLE_TEST = re.compile(r"\[ (PASSED|FAILED) \] (\d+) tests?")
_TRACEBACK = "Traceback (most recent call last)"
_EXCEPTION = Regex(r"(?:Uncaught |E )?[\w.$]*(?:Error|Exception|Interrupt|DoesNotExist)(?: \[\w+\])?(?::|$)")
_CRASH = Regex(
    r"(?:\S+: ){1,3}(?:line \d+: )?(?:\S+: )?(?:command not found|not found$|No module named|can't open file)"
    r"|(?:\S*sh): .*(?:No such file or directory|Permission denied|syntax error)|.* is not recognized as (?:an|the) "
    r"|(?:.*\d )?(?:Segmentation fault|Aborted \(core dumped\)|Bus error)|Killed$|panic: |thread '.*panicked at"
    r"|Exception in thread \"main\"|Unhandled exception\.|(?:PHP )?(?:Fatal|Parse) error: |\S+\.rb:\d+:in .*Error\)$"
    r"|npm (?:ERR!|error) \S|error Command failed with|\W*ELIFECYCLE|exit status [1-9]|fatal: |\S+: error: "
    r"|ERROR: (?:Could not|No matching|Failed)|CommandError: |.*: Assertion .* failed\.$"
)
_CARRIED_ON = Regex(r"(?i)\b(?:PASS$|passed\W*$|success\w*|as expected)|^\W*(?:pass|done|ok|finished)\b|completed?\W*$")
_LAST_LINES, _LONGEST_TRACEBACK = 25, 200


@dataclass(slots=True)
class _Found:
    row: Summary
    line: str
    counts: Counter[str]

    @property
    def failed(self) -> bool:
        return self.row.says == "failed" or self.counts["failed"] > 0


def read_summaries(lines: list[str], command: Command) -> dict[RunKind, Digest]:
    """What they say of tests, of a build and of linting."""
    kinds = command.kinds
    found: dict[RunKind, list[_Found]] = {}
    for line in _joined(lines):
        if match := _SUMMARY.match(line):
            row = SUMMARIES[int(str(match.lastgroup).removeprefix("row"))]
            counts = _counts(line[match.start(str(match.lastgroup)) :], row)
            kind = row.kind
            # Compilers and linters complain in the same words.
            if kind != "tests" and kind not in kinds and {"build", "lint"} & set(kinds):
                kind = "lint" if kind == "build" else "build"
            found.setdefault(kind, []).append(_Found(row, line, counts))
    tests = found.get("tests", [])
    if "tests" not in kinds and all(_BARE_COUNT.match(each.line) for each in tests):
        found.pop("tests", None)  # "2 failed" may be about anything
    elif not tests and lines[-1:] == ["OK"]:
        return {"tests": Digest("worked", "OK", "tests")}
    elif command.sums_up_once and (counted := [each for each in tests if each.counts]):
        found["tests"] = counted[-1:]
    return {kind: _tests(some) if kind == "tests" else _checks(kind, some) for kind, some in found.items()}


def crash_line(lines: list[str]) -> str | None:
    """The line that shows that the program died or never started, unless it seems to have carried on."""
    at = _raised_at(lines)
    if at is not None:
        return None if _carries_on(lines[at + 1 :]) else lines[at]
    end = lines[-_LAST_LINES:]
    crashes = [at for at, line in enumerate(end) if _CRASH.match(line)]
    return end[crashes[0]] if crashes and not _carries_on(end[crashes[-1] + 1 :]) else None


def _raised_at(lines: list[str]) -> int | None:
    """Where the last exception that comes with a stack is named. Its message may go on for many lines."""
    start = next((at for at in reversed(range(len(lines))) if _TRACEBACK in lines[at]), None)
    if start is not None and len(lines) - start < _LONGEST_TRACEBACK:
        if start and lines[start - 1].startswith("Exception ignored"):
            return _raised_at(lines[: start - 1])
        frame = max((at for at in range(start, len(lines)) if lines[at].startswith('File "')), default=start)
        after = range(frame + 1, len(lines))
        return next((at for at in after if _EXCEPTION.match(lines[at])), len(lines) - 1 if len(after) < 5 else None)
    for at in reversed(range(len(lines))[-_LAST_LINES:]):
        near = lines[max(at - 4, 0) : at + 2]
        if _EXCEPTION.match(lines[at]) and any(line.startswith(("at ", 'File "')) for line in near):
            return at
    return None


def _carries_on(lines: list[str]) -> bool:
    return any(_CARRIED_ON.search(line) for line in lines if not line.startswith("at "))


def _joined(lines: list[str]) -> list[str]:
    """unittest says how many tests ran on one line, and how they went on the next."""
    joined = lines[:1]
    for before, line in pairwise(lines):
        if (_RAN.match(before) and _VERDICT.match(line)) or (before.startswith("tests finished") and before[-1] == ","):
            joined[-1] += f" {line}"
        else:
            joined.append(line)
    return joined


def _counts(line: str, row: Summary) -> Counter[str]:
    counts = Counter[str]()
    if row.kind != "tests" or (row.says != "counts" and not line.startswith(("Ran ", "FAILED (", "OK ("))):
        return counts
    if share := _SHARE.search(line):
        return Counter(passed=int(share[1]), failed=max(int(share[2]) - int(share[1]), 0))
    line = _GOOGLE_TEST.sub(r"\2 \1", line)
    pairs = [(each[1], each[2]) for each in _WORD_FIRST.finditer(line)]
    if not pairs or line.startswith("Ran ") or "out of" in line:
        pairs += [(each[2], each[1]) for each in _NUMBER_FIRST.finditer(line)]
    for word, number in pairs:
        counts[_MEANING[word.lower()]] += int(number)
    if "total" in counts and "passed" not in counts:
        counts["passed"] = max(counts["total"] - counts["failed"] - counts["skipped"], 0)
    return counts


def _tests(found: list[_Found]) -> Digest:
    found = [each for each in found if not each.row.weak] or found
    if found[-1].line.startswith(("Executed ", "[ FAIL ")):
        # XCTest and testthat repeat their counts as they grow.
        found = found[-1:]
    counts = Counter[str]()
    for each in found:
        counts.update(each.counts)
    failures = [each for each in found if each.failed]
    outcome: StepOutcome
    if failures:
        outcome, shown = "failed", [each for each in failures if each.counts["failed"]] or failures
    else:
        shown = [each for each in found if each.counts["passed"]]
        shown = shown or [each for each in found if each.row.says == "worked" and "passed" not in each.counts]
        outcome = "worked" if shown else "unknown"
    line = (shown or found)[-1].line
    if line.startswith("Ran ") and outcome == "failed":
        line = line[max(line.find("FAILED"), 0) :]
    if not counts or (failures and not counts["failed"]):
        return Digest(outcome, line, "tests")
    return Digest(outcome, line, "tests", None, counts.get("passed"), counts["failed"], counts["skipped"])


def _checks(kind: RunKind, found: list[_Found]) -> Digest:
    failures = [each for each in found if each.failed]
    if all(each.row.weak for each in failures) and not found[-1].failed:
        return Digest("worked", found[-1].line, kind)
    # The first complaint says more than a count of them.
    return Digest("failed", failures[0].line, kind)
