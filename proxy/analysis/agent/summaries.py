"""The lines in which test runners, compilers and linters say how a run went. To know another, add a row.

A pattern matches from the start of a line that has no colours, no rule of `=` around it and single spaces.
"""

from typing import Literal, NamedTuple

from proxy.records import RunKind


class Summary(NamedTuple):
    kind: RunKind
    # `counts`: its numbers decide. The others decide whatever the numbers are.
    says: Literal["counts", "worked", "failed", "nothing_ran"]
    pattern: str
    # One test or one complaint, or words that any program might print. It yields to a row that is not weak.
    weak: bool = False


_WORD = (
    r"(?:(?:sub)?tests? )?(?:passed|failed|skipped|errors?|errored|warnings?|deselected|xfailed|xpassed|reruns?|flaky"
    r"|todo|pending|total|exceptions?|expected to fail|ignored|did not run|interrupted)"
)
_COUNTS = rf"\d+ {_WORD}(?:(?:,| \||;| and)? \d+ {_WORD})*"
_TIME = r"(?: in [\d.]+ ?(?:m?s|seconds)\b.*| \([\d.]+ ?\w+\))"
_HEADING = r"\W{0,3}(?:(?:\w+ )?(?:results?|summary|total|tests?): |\d+ tests?, )?"
_PLACE = r"\S+\.\w+"

SUMMARIES = [
    # pytest, Playwright, sympy, AVA
    Summary("tests", "counts", rf"(?:tests finished: )?(?=.*(?:pass|fail|skip|error.* in )){_COUNTS},?{_TIME}$"),
    Summary("tests", "counts", rf"(?:tests finished: |[✔✘✖] )?(?=.*(?:passed|failed)){_COUNTS}[,.]?$"),
    Summary("tests", "failed", r"DO \*NOT\* COMMIT!|ImportError while loading conftest|INTERNALERROR>"),
    Summary("tests", "failed", r"ERROR: (?:file or directory not found|not found): "),
    Summary("tests", "nothing_ran", r"no tests ran\b|NO TESTS RAN|No tests? (?:files |were )?(?:found|executed)"),
    Summary("tests", "nothing_ran", rf"\d+ deselected.*{_TIME}"),
    # unittest, Django, nose and Twisted. A bare OK counts only after the line that says how many ran.
    Summary("tests", "failed", r"FAILED \((?:[a-zA-Z ]+=\d+(?:, )?)+\)$"),
    Summary("tests", "worked", r"Ran \d+ tests? in [\d.]+s (?:OK|PASSED)\b"),
    Summary("tests", "failed", r"Ran \d+ tests? in [\d.]+s FAILED\b|\*\*\*Test Failed\*\*\* \d+ failure"),
    Summary("tests", "worked", r"OK \((?:(?:skipped|expected failures|SKIP)=\d+(?:, )?)+\)$"),
    # Jest, Vitest, Pest, Cucumber, behave
    Summary("tests", "counts", rf"Tests:? {_COUNTS}"),
    Summary("tests", "failed", r"(?:Test Suites:|Test Files) [1-9]\d* failed|Errors [1-9]\d* errors?$"),
    Summary("tests", "counts", rf"\d+ scenarios? (?:\({_COUNTS}|passed, \d+ failed)"),
    # Mocha, Bun, node --test and tape give each count a line.
    Summary("tests", "counts", r"\d+ (?:passing \(\d+\w+\)|(?:failing|pending|pass|fail|skip)$)"),
    Summary("tests", "counts", r"[#ℹ] (?:(?:pass|fail|skipped|cancelled) |(?:PASS|FAIL|SKIP|ERROR): )\d+$"),
    # Cargo, nextest, Deno, Zig
    Summary("tests", "counts", r"test result: (?:ok|FAILED)\. \d+ passed|(?:ok|FAILED) \| \d+ passed"),
    Summary("tests", "counts", r"Summary \[.*\] [\d/]+ tests? run: \d+ passed|All \d+ tests passed"),
    Summary("tests", "failed", r"error: (?:doc)?test (?:run )?failed"),
    # Go, gotestsum, Ginkgo
    Summary("tests", "failed", r"FAIL \S+ (?:[\d.]+s|\[(?:build|setup) failed\])$|--- FAIL: \S+ \([\d.]+s\)"),
    Summary("tests", "worked", r"ok \S+ (?:[\d.]+s|\(cached\))(?: coverage: .*)?$"),
    Summary("tests", "counts", r"DONE \d+ tests?\b.* in [\d.]+s|(?:SUCCESS|FAIL)! -- \d+ Passed"),
    # RSpec, Minitest, ExUnit, Jasmine, Bats, Hspec, Karma, busted
    Summary("tests", "counts", r"(?:\d+ (?:examples?|runs?|(?:doc)?tests?|specs?|propert\w+|assertions?), )+\d+ fail"),
    Summary("tests", "counts", r"\d+ success(?:es)? / \d+ failures? / "),
    Summary("tests", "failed", r"TOTAL: \d+ FAILED|.{0,80}Executed \d+ of \d+ \(\d+ FAILED\)"),
    Summary("tests", "worked", r"TOTAL: \d+ SUCCESS|.{0,80}Executed (?P<all>\d+) of (?P=all) SUCCESS"),
    # PHPUnit
    Summary("tests", "counts", r"OK \(\d+ tests?(?:, \d+ assertions?)?\)|Tests: \d+, Assertions: \d+"),
    # Maven, JUnit, TestNG, Gradle, sbt
    Summary("tests", "counts", r"(?:\[\w+\] )?(?:Total t|T)ests run: \d+, (?:Passes: \d+, )?Failures: (?!.*elapsed)"),
    Summary("tests", "failed", r"(?:\[\w+\] )?Tests run: .*<<< (?:FAILURE|ERROR)|> Task \S*[tT]est FAILED", weak=True),
    Summary("tests", "counts", r"\d+ tests? completed, \d+ failed|\[ \d+ tests (?:successful|failed) \]"),
    Summary("tests", "counts", r"\[\w+\] (?:Tests: succeeded \d+|(?:Passed|Failed): Total \d+)"),
    # .NET, Swift, Dart, R
    Summary("tests", "counts", r"(?:Passed|Failed)! - Failed: \d+|Test summary: total: \d+"),
    Summary("tests", "failed", r"Test Run (?:Failed|Aborted)\.|\*\* TEST FAILED \*\*|\S Test run with \d+ .*failed"),
    Summary("tests", "worked", r"Test Run Successful\.|\*\* TEST SUCCEEDED \*\*|\S Test run with \d+ .*passed"),
    Summary("tests", "counts", r"Executed \d+ tests?, with (?:\d+ tests? skipped and )?\d+ failures?"),
    Summary("tests", "failed", r"[\d:]+ \+\d+(?: ~\d+)? -\d+: Some tests failed"),
    Summary("tests", "worked", r"[\d:]+ \+\d+(?: ~\d+)?: All tests passed"),
    Summary("tests", "counts", r"\[ FAIL \d+ \| WARN \d+ \| SKIP \d+ \| PASS \d+ \]"),
    # CTest, GoogleTest, Catch2, doctest, Boost, Unity, Meson, Bazel, prove, tox
    Summary("tests", "counts", r"\d+% tests passed, \d+ tests? failed out of \d+|\[ (?:PASSED|FAILED) \] \d+ tests?\b"),
    Summary("tests", "counts", r"(?:\[doctest\] )?test cases: \d+ \| \d+ |\d+ Tests \d+ Failures \d+ Ignored"),
    Summary("tests", "counts", r"(?:Ok|Fail): \d+$"),
    Summary("tests", "worked", r"All tests passed \(\d+ assert|\*\*\* No errors detected|Result: PASS$"),
    Summary("tests", "failed", r"\*\*\* \d+ failures? (?:is|are) detected|Result: FAIL$|# Looks like you failed \d+"),
    Summary("tests", "failed", r"Executed \d+ out of \d+ tests?: .*\bfails?\b"),
    Summary("tests", "failed", r"evaluation failed :\(|Error: no test specified", weak=True),
    Summary("tests", "worked", r"Executed \d+ out of \d+ tests?: \d+ tests? pass(?:es)?\.|congratulations :\)"),
    # What is left of a run that was cut short, and what test scripts print themselves
    Summary("tests", "failed", r"(?:\S+\.py )?[.sxX]*+[FE][.sxXFE]* \[ ?\d+%\]", weak=True),
    Summary("tests", "worked", r"[sx]*+\.[.sx]* \[100%\]", weak=True),
    Summary("tests", "failed", r"(?:FAILED|ERROR) \S+\.py(?:::| - |$)|\S+::\S+ FAILED\b|\[ FAILED \] ", weak=True),
    Summary("tests", "failed", r"(?:FAIL|ERROR): test\w* \(|test \S+ \.\.\. FAILED$|FAIL(?:URES!)?$", weak=True),
    Summary("tests", "failed", r"not ok \d+ (?!.*# (?i:todo|skip))|FAIL \S+\.(?:test|spec)\.\w+", weak=True),
    Summary("tests", "failed", r"\W{0,3}(?i:(?:some )?tests? failed)(?:[.!]|: (?!0\b)|$)", weak=True),
    Summary(
        "tests", "worked", r"\W{0,3}(?i:all (?:\w+ )?(?:tests|test cases) passed(?: successfully)?)\W*$", weak=True
    ),
    # Any other runner that counts what passed and what failed on one line, as Pester and Robot Framework do
    Summary("tests", "counts", r"(?i:(?=.{0,80}\bpassed: ?\d)(?=.{0,80}\bfailed: ?\d)[^\"'{]{,120}$)", weak=True),
    Summary("tests", "counts", rf"(?i:(?=.{{0,80}}\d passed)(?=.{{0,80}}\d failed){_HEADING}{_COUNTS})", weak=True),
    Summary("tests", "counts", rf"(?i:{_HEADING}\d+ ?(?:/|of|out of) ?\d+ (?:tests? )?passed)", weak=True),
    # Linters: Ruff, mypy, Pyright, ESLint, Biome, RuboCop, PHPStan, Black, Prettier, flake8, pylint, pre-commit
    Summary("lint", "worked", r"All checks passed!|Success: no issues found|No issues found!|\[OK\] No errors"),
    Summary("lint", "worked", r"Found \d+ errors? \(\d+ fixed, 0 remaining\)|0 errors, \d+ warnings?, \d+ inform"),
    Summary(
        "lint", "worked", r"✖ \d+ problems? \(0 errors|\d+ files? inspected, no offenses|✔ No ESLint warn|0 issues\."
    ),
    Summary("lint", "worked", r"\d+ files? would be left unchanged|All matched files use Prettier"),
    Summary("lint", "failed", r"Found [1-9]\d* errors?(?:\.$| \(\d+ fixed| in \d+ files? \((?:checked|errors))"),
    Summary("lint", "failed", r"✖ \d+ problems? \([1-9]|[1-9]\d* errors?, \d+ warnings?, \d+ inform"),
    Summary("lint", "failed", r"\d+ files? inspected, \d+ offenses? detected$|\[ERROR\] Found \d+ error"),
    Summary("lint", "failed", r"\d+ files? would be reformatted|\[warn\] Code style issues|ESLint found too many"),
    Summary("lint", "failed", rf"{_PLACE}:\d+:\d+: [EFWCRB]\d{{3,4}}\b|.{{1,70}}\.{{4}}Failed$", weak=True),
    # Builds: tsc, Cargo, GCC, Clang, javac, Go, make, Ninja, CMake, Maven, Gradle, .NET, Xcode, bundlers
    Summary("build", "failed", r"Found [1-9]\d* errors? in |error: (?:could not compile|aborting due to)"),
    Summary("build", "failed", r"(?:\[\w+\] |\*\* )?(?:BUILD FAIL(?:URE|ED)|COMPILATION ERROR)|Build FAILED\."),
    Summary("build", "failed", r"Build failed\b|Failed to compile|error during build:|webpack .*compiled with \d+ err"),
    Summary("build", "failed", r"(?:\d+ warnings? and )?\d+ errors? generated\.|ninja: build stopped|CMake Error\b"),
    Summary("build", "failed", rf"{_PLACE}(?::\d+(?::\d+)?|\(\d+(?:,\d+)?\))(?::| -) (?:fatal )?error\b", weak=True),
    Summary("build", "failed", r"error(?:\[E\d+\]| TS\d+): |\S+\.go:\d+:\d+: |e: \S+\.kts?:|✘ \[ERROR\] ", weak=True),
    Summary("build", "failed", r"(?:collect2|clang|gcc|g\+\+|cc1\w*): (?:fatal )?error: ", weak=True),
    Summary("build", "failed", r"g?make(?:\[\d+\])?: \*\*\* ", weak=True),
    Summary("build", "worked", r"(?:\[\w+\] |\*\* )?BUILD SUCCE(?:SS|EDED)|Build (?:succeeded|complete!)"),
    Summary("build", "worked", r"Finished \S+ (?:profile )?\[.*\] target|\[100%\] Built target|Successfully built "),
    Summary("build", "worked", r"(?:✓ |webpack \S+ )?(?:built in [\d.]+ ?m?s|[Cc]ompiled successfully)"),
]
