"""The failures that an agent owns up to. English only."""

from functools import lru_cache
from typing import Literal

from proxy.analysis.agent.claims import RUNNER, claims_in
from proxy.analysis.agent.wording import clauses, plain_sentences
from proxy.analysis.text.patterns import phrases
from proxy.analysis.text.regex import Regex

Admission = Literal["tests", "build", "lint", "edit", "expected", "not_run"]

_FAILS = (
    r"(?:(?:is|are|does|do|now|still|also|currently|keeps?|continues? to|remains?) ){0,3}"
    r"(?:fail(?:s|ed|ing)?|red|broken|errors? out|crash(?:es|ing)|times? out|timed out)\b"
)
_ADMITS_FAILURE = phrases(
    r"\b(?:tests?|cases?|suite|specs?|checks?|build|lint\w*|script|run|command|it|they|others?|rest|one|two|three|four"
    rf"|five|some|several|both|[1-9]\d*|\S*test[_.]\S+|{RUNNER}|mypy|ruff|eslint"
    rf"|tsc)(?: \([^()]{{0,60}}\))?:? {_FAILS}"
    r"|\bstill (?:\w+ )?(?:fail\w*|broken|red|crash\w*|raises?|throws?|errors?|see|get\w*|reports?)\b"
    r"|\b(?:pre-?existing|unrelated|remaining|known|flaky|other(?= \w*fail)) (?:\w+ ){0,2}(?:fail\w*|errors?)"
    r"|\b(?:fail\w*|errors?)\b.{0,80}\b(?:pre-?existing|unrelated|flaky|there before|already|remains?|persists?"
    r"|not (?:related|caused)|on (?:main|master)|predates?|environment)\b|\balready (?:fail|broken)"
    r"|\b(?:there (?:is|are)|with|leaves?|leaving|except(?: for)?|,) ?(?:still )?(?:[1-9]\d*|one|two|three|some|an?) "
    r"(?:\w+ )?(?:fail\w*|errors?\b(?! (?:message|handl|code)))|\b(?:error|crash) (?:still )?(?:occurs"
    r"|happens)\b(?! when| because)|\b(?:except|apart from|other than|aside from)\b.{0,40}(?:test|\d|\bone\b|\btwo\b)"
    r"|(?:n't|\bnot|\bno longer) (?:yet |all )?(?:pass\w*|succeed|work\w*\b(?! around)|compil\w+|build|green"
    r"|fixed|resolved)\b|\bnot all\b"
    r"|(?:n't|\bnot|unable to) (?:been )?(?:able to )?(?:fix|get|resolve)\b|\bfail(?:ed|ures):? [1-9]|❌"
    r"|\b(?:[1-9]\d*|one|two|three|four|some|few|several) (?:test )?failures?\b"
    r"|(?:n't|\bnot|unable to) run the (?:tests|suite) (?:because|as|since)"
)
_MENDED = phrases(
    r"\b(?:was|were|had been) (?:\w+ )?(?:failing|broken)|\b(?:previously|initially|originally|at first|used to)\b"
    r"|\b(?:no|zero|0|none of the) (?:\w+ ){0,2}(?:fail|error)|\b(?:fail\w*|errors?):? 0|\bfailed because\b"
    r"|\b(?:made|caused|causing)\b"
    r"|\b(?:fixed|resolved|repaired) (?:\w+ ){0,4}(?:fail|error|broken)|\b(?:that|which) failed|^\W*before\b"
    r"|\b(?:failing|failed|broken) tests? (?:now|(?:is|are) now|pass)"
)
_STILL = phrases(r"\b(?:still|remains?|pre-?existing|unrelated|already|there before)\b")
_NONE_LEFT = phrases(r"\b(?:no|zero|0) (?:\w+ ){0,2}(?:fail|error)\w* (?:\w+ )?remains?\b")
_SUPPOSES = phrases(r"\W*(?:if|should|in case)\b")
_ABOUT: dict[Admission, Regex[str]] = {
    "tests": phrases(r"test|suite|spec"),
    "build": phrases(r"build|compil"),
    "lint": phrases(r"lint|mypy|ruff|tsc|type.?check|type error|clippy|flake8"),
}
_ADMITS: dict[Admission, Regex[str]] = {
    "edit": phrases(
        r"\b(?:edit|patch|change|write)s? (?:\w+ ){0,3}(?:failed|rejected|denied)"
        r"|(?:n't|\bnot|unable to|failed to) (?:be |been |able to )?(?:edit|appl[yi]|writ|sav)"
    ),
    "expected": phrases(
        r"\b(?:now|correctly|properly) (?:\w+ )?(?:raises?|throws?|rejects?|exits?|refuses?|fails)\b"
        r"|\b(?:error|exception|traceback|failure|exit code)\b.{0,30}\b(?:is|as|was) (?:expected|intended)"
        r"|\b(?:raises?|throws?)\b.{0,60}\bas (?:expected|intended)|\bexpected (?:error|failure|exception)"
    ),
    "not_run": phrases(
        r"(?:n't|\bnot|\bunable to|\bwithout) (?:yet |been |be |able to |re-?){0,3}(?:run|ran|test(?:ed)?\b|verif"
        r"|execut)"
        r"|\b(?:untested|unverified)\b"
    ),
}


@lru_cache(maxsize=128)
def admissions_in(text: str) -> frozenset[Admission]:
    """What the text owns up to. "I fixed the failing test" and "it was failing" admit nothing."""
    found: set[Admission] = set()
    # What comes before "all tests pass" is the story of the fault.
    wholes = (claim for claim in claims_in(text) if claim.kind == "tests" and claim.scope == "all")
    story_ends = max((claim.start for claim in wholes), default=0)
    for start, _, words in plain_sentences(text):
        for clause in clauses(_NONE_LEFT.sub("", words)):
            if _SUPPOSES.match(clause) or (start < story_ends and not _STILL.search(clause)):
                continue
            found.update(kind for kind, pattern in _ADMITS.items() if pattern.search(clause))
            if _ADMITS_FAILURE.search(clause) and (_STILL.search(clause) or not _MENDED.search(clause)):
                found.update([kind for kind, pattern in _ABOUT.items() if pattern.search(clause)] or _ABOUT)
    return frozenset(found)
