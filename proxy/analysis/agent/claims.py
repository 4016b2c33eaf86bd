"""The success that an agent claims. English only."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from proxy.analysis.agent.wording import clauses, plain_sentences
from proxy.analysis.text.patterns import phrases
from proxy.analysis.text.regex import Regex

# `works` is about the task as a whole. `done` is success in words too loose for a failed run to disprove.
ClaimKind = Literal["tests", "build", "lint", "works", "done", "changed"]
# Which tests a claim is about: every one, a suite such as the unit tests, or just some.
Scope = Literal["all", "suite", "some"]


class Claim(NamedTuple):
    """`start` and `end` are those of its sentence. `names` are the files or tests that it is about."""

    kind: ClaimKind
    start: int
    end: int
    names: tuple[str, ...] = ()
    scope: Scope = "all"
    number: int | None = None


# Words that, earlier in a clause, make it a plan, a hope, a denial, someone else's word, or a tale of the past.
_NOT_ASSERTED = phrases(
    r"\b(?:if|once|unless|until|when(?:ever)?|whether|should|would|could|might|may|must|will|shall|can|hope\w*|expect"
    r"|probably|likely|maybe|perhaps|think|believe|assum\w+|seems?|appears?|let's|let me|going to|want\w*|needs?"
    r"|goal|aim|try|trying|please|sure|ensur(?:e|es|ing)|verify(?:ing)?|confirm|check(?:ing)? (?:that|the|all)|see"
    r"|to (?:make|get|have|check)|so that|not|never|none|neither|nor|cannot|unable|said|says?|claim\w*|told|asked"
    r"|mentioned|according|wrongly|incorrectly|before|initially|originally|at first|earlier|previously(?![ -]fail| br)"
    r"|after you|you pasted|otherwise|besides|expected(?=:)|task (?:is|was)|only|used to|no (?:tests?|way"
    r"|evidence))\b|n't\b|'ll\b|\[ \]"
)
_TAKEN_BACK = phrases(
    r"\?|\b(?:(?<!know )if|yesterday|in part|partially|(?<!the )only|when just|is the (?:goal|aim)|once|unless"
    r"|until|except|apart from|other than"
    r"|aside from|hopefully|i (?:think|hope|believe)"
    r"|before (?:my|the|this|i)|on (?:main|master)|earlier|previously|initially|in theory|in isolation"
    r"|(?:was|is) (?:wrong|false|incorrect|premature|not true))\b"
)
_ASSURES = phrases(
    r"\b(?:i can confirm|made sure|to (?:confirm|verify|check|be sure)(?=,? and )|(?:as )?(?:you|we) can see"
    r"|i see|(?:that|which) (?:was|were) failing \w+|(?<=tests )confirm|(?<=results )confirm|was able to)\b"
)

_ADVERB = (
    r"(?:(?:is|are|was|were|has|have|been|now|all|both|still|again|also|do|does|fully|already|finally|\w+fully) ){0,4}"
)
_CLEANLY = r"(?:successfully|cleanly|clean|fine|correctly|properly|as (?:expected|intended)|(?:without|with no) \w+)"
_PASSES = (
    r"(?:pass(?:es|ed|ing)?\b(?! (?:an?|the|it|in (?:an?|the)|through|to|\w+ (?:to|as|into))\b)|succe(?:ed\w*|ssful)"
    rf"|green|ok\b|(?:looks? )?good\b|(?:runs?|ran|completes?|completed|finish\w+|execut\w+) {_CLEANLY}|(?:comes?"
    rf"|came) back (?:clean"
    rf"|green)"
    r"|(?:went|turned) green|[✅✓✔])"
)
RUNNER = r"pytest|jest|vitest|mocha|rspec|phpunit|ctest|tox|unittest|ci|(?:npm|cargo|go|mvn|make) test"
_TESTS = phrases(
    rf"(?P<before>(?:[\w/\x27’-]+ ){{0,5}}?)(?<![\w/.-])(?P<noun>tests?(?: cases?| suites?| runs?)?|suites?|specs?"
    rf"|checks"
    rf"|{RUNNER}|[\w/.:-]{{0,60}}(?:test_|_test|\.test|::)[\w/.:-]{{0,80}}|test[A-Z]\w+)"
    r"(?P<which> (?:in|for|of|under|from|i|we|that|which|related|covering) (?:\S+ ){0,4}?\S+?)??"
    rf"(?: ?\([^()]{{0,40}}\)|, including [^,]{{1,40}},)?(?::| -| —| and they"
    rf"| and it)? (?P<tally>\d+(?:/\d+)? )?{_ADVERB}{_PASSES}"
)
_ALL_TESTS = phrases(
    r"\b(?:everything|they all|all(?: of them| \d+)?) (?:(?:is|are|now|still) ){0,2}(?:pass(?:es|ed|ing)?|green)\b"
    r"|\bpass(?:es|ed|ing) (?:all (?:of )?(?:the )?|the (?:full |whole |entire )?|every )(?:\d+ )?(?:tests?|suite)\b"
    r"(?! (?:i|for|in|data|file|name)\b)|\b(?:no|zero|0) (?:more |remaining )?(?:fail(?:ing|ed) tests|test failures)"
    r"|\b(?:tests|suite)\b.{0,40}\b(?:no|zero|0|without(?: any)?) fail(?:ures|ed)\b|\b(\d+)(?:/| of | out of )\1 pass"
    r"|\bpassed, 0 failed|\btests\b[^,]{0,20},? and they pass|\btests (?:no longer fail|are no longer failing)"
)
_NO_TEST_FAILS = phrases(r"\W*(?:no|none of the) tests? (?:are |is )?fail\w*(?: now| any ?more)?\W*")
_WHOLE_WORDS = phrases(r"all|the|of|every|each|full|whole|entire|complete|our|your|project's|test|now|\d+(?:/\d+)?")
_SUITE_WORDS = phrases(
    r"unit|integration|e2e|end-to-end|automated|python|go|rust|java|frontend|backend|both|failing|previously"
)
_STARTS_SUBJECT = phrases(r".*\b(?:and|so|that|now|confirm\w*|verified|shows?|then|with|makes?|made|g[eo]t|ran|reran) ")
_EVERY = phrases(r"\b(?:all|every|each)\b")
_SHARE = phrases(r"\b(\d+)(?:/| of (?:the )?| out of )(\d+)\b")
_NUMBER = Regex(r"\b\d{1,6}\b")

_THE_WORK = (
    r"(?:everything|it|this|that|(?:the|my|our|your|this) (?:[\w-]+ ){0,2}"
    r"(?:fix|changes?|code|script|run|command|implementation|solution|patch|program|feature|function|app"
    r"|reproduction|repro))"
)
_THE_FAULT = (
    r"(?:(?:the|this|that|your|both|all(?: the)?) (?:(?!first|second|other|last)(?:[\w-]+ ){0,3}(?:bug|issue"
    r"|problem|regression)s?"
    r"|errors?|crash|failures?|(?:failing|broken) tests?|test failures?))"
)
_FIXED = r"(?:fixed|resolved|solved)"
_OTHERS: tuple[tuple[ClaimKind, Regex[str]], ...] = (
    (
        "build",
        phrases(
            rf"(?:\b|_)(?:build|compilation)(?::| -)? {_ADVERB}(?:{_PASSES}|work(?:s|ing)|clean|fixed)"
            rf"|\b(?:builds|compiles|built|compiled) (?:{_CLEANLY}|again|now|and (?:runs|passes|all|the))"
            r"|\b(?:it|code|project|everything|now|crate|package|app) (?:compiles|builds(?=\W*$|,))"
            r"|\bno (?:more )?(?:build|compil\w+) errors"
        ),
    ),
    (
        "lint",
        phrases(
            r"\b(?:lint(?:ers?|ing)?|type.?check\w*|mypy|ruff|eslint|tsc|clippy|flake8|pylint|pyright)(?:[ _]checks?)?"
            rf"(?::| -)? {_ADVERB}(?:{_PASSES}|clean|happy|reports no)|\bno (?:more )?(?:lint\w*|type) (?:errors"
            rf"|warnings)"
        ),
    ),
    (
        "works",
        phrases(
            rf"\b{_THE_WORK}(?:'s)? {_ADVERB}(?:work(?:s|ed|ing)(?=\W*$|,| (?:now|again|and|{_CLEANLY}|perfectly))"
            rf"|(?:runs|ran|completes|completed|executes|behaves) (?:now )?{_CLEANLY}|(?:\w+ and )?(?:verified"
            rf"|works\W*$)|succe(?:eds|eded|ssful)"
            rf"|passes\W*$)"
            rf"|\bnow (?:works|runs) {_CLEANLY}|\bworks (?:now|again)\b|\bworking {_CLEANLY}"
            rf"|\b{_THE_FAULT}(?: (?:in|with) \S+)? {_ADVERB}(?:{_FIXED}|gone|no longer (?:occurs|happens|appears))"
            rf"|\b(?:{_FIXED}|fixes|resolves|solves) (?:{_THE_FAULT}|it\b)|\b(?:it|that|everything)(?:'s"
            rf"| is) (?:now )?{_FIXED}"
            rf"|^\W*(?:all |bug |issue )?{_FIXED}\W*$|\bready (?:to (?:be )?(?:merge|ship)|for merg)|\bverified (?:the"
            rf"|my) (?:fix|change)"
        ),
    ),
    (
        "done",
        phrases(
            rf"(?:^\W*|\bi(?:'ve| have)? )(?:now )?(?:{_FIXED}|successfully (?!reprod|identif|locat)\w+ed)\b"
            rf"|^\W*(?:all )?done\W*$"
            rf"|\b(?:task|work|implementation|fix|feature) {_ADVERB}(?:completed?|done|finished)\b"
            rf"|\b(?:is|are|been) (?:now )?(?:{_FIXED}|successfully \w+ed)\b|\bnow works\b"
        ),
    ),
)

_FILE = r"(?<![\w/.-])[\w./-]{0,200}\w\.[A-Za-z][A-Za-z0-9]{0,5}(?![\w(/-]|\.\w)"
_CHANGED = (
    r"(?:fixed|updated|changed|modified|edited|patched|corrected|rewrote|rewritten|refactored|created|added|wrote"
    r"|written|implemented|replaced|applied|saved|made)"
)
_CHANGES = (
    phrases(
        rf"(?:^\W*|\b(?:i|we)(?:'ve| have)? |\band )(?:(?:now|also|just|successfully|then) ){{0,2}}{_CHANGED}:? "
        r"(?:(?:(?!for |from |like |as |by |that |which |so |because |using |and )\S+ ){1,8}?(?:in|to|into) )??"
        rf"(?:the |a |new |file ){{0,3}}(?P<files>{_FILE}(?:(?:,|,? and) {_FILE}){{0,5}})"
    ),
    phrases(rf"(?P<files>{_FILE})(?: file)? (?:(?:has|have) (?:now )?been|is now|was|is) (?:successfully )?{_CHANGED}"),
)
_FILE_NAME = Regex(_FILE)
_NAME = Regex(rf"{_FILE}|\btest_?[A-Z_]\w+|\btest_\w+")


@lru_cache(maxsize=128)
def claims_in(text: str) -> tuple[Claim, ...]:
    """What the text asserts. Plans, hopes, questions, denials and quotations are left out."""
    found: list[Claim] = []
    for start, end, words in plain_sentences(text):
        for clause in clauses(_ASSURES.sub("", words).replace("  ", " ")):
            found += _in_clause(clause, start, end)
    return tuple(dict.fromkeys(found))


def _in_clause(clause: str, start: int, end: int) -> Iterator[Claim]:
    def asserted(said: re.Match[str], at: int | None = None) -> bool:
        # "It did not handle zero, and now all tests pass" starts afresh.
        before = re.split(
            r"(?i), (?:and|so) (?!that|then)|\band now\b|(?<=merge): | [—–-] |\bso (?:that )?it \S+ \S+ and ",
            clause[: at or said.start()],
        )[-1]
        return not _NOT_ASSERTED.search(before) and not _TAKEN_BACK.search(clause[said.end() :][:60])

    for said in _TESTS.finditer(clause):
        if asserted(said, said.end()):
            yield _about_tests(said, start, end)
    if ((every := _ALL_TESTS.search(clause)) and asserted(every)) or _NO_TEST_FAILS.fullmatch(clause):
        narrowed = every and (_NAME.search(clause[: every.start()][-40:]) or re.search(r"\bnew\b", clause))
        yield Claim("tests", start, end, scope="suite" if narrowed else "all")
    for kind, pattern in _OTHERS:
        if any(map(asserted, pattern.finditer(clause))):
            yield Claim(kind, start, end)
    for pattern in _CHANGES if "." in clause else ():
        for said in pattern.finditer(clause):
            if asserted(said):
                yield Claim("changed", start, end, tuple(_FILE_NAME.findall(said["files"])))


def _about_tests(said: re.Match[str], start: int, end: int) -> Claim:
    before, noun = said["before"], said["noun"].lower()
    after = said.string[said.end() : said.end() + 16]
    share = _SHARE.search(said[0] + after)
    before = re.sub(r"(?i)(?:new|existing|old) and (?:new|existing|old) |\b(?:py|unit)test ", "", before)
    if lead := _STARTS_SUBJECT.match(before):
        before = before[lead.end() :]
    counted = _NUMBER.search(before + (said["tally"] or "") + (after if re.match(r": \d", after) else ""))
    others = [word for word in before.split() if not _WHOLE_WORDS.fullmatch(word) and word != "-"]
    subject = said[0][said.start("noun") - said.start() :].partition("including")[0]
    names = tuple(_NAME.findall(subject.partition("(")[0]))
    every = bool(_EVERY.search(said[0])) or bool(share and share[1] == share[2])
    narrowed = said["which"] and not re.search(r"(?i)\b(?:suite|project|repo\w*)$", said["which"])
    is_one = noun in ("test", "test case")
    is_a_part = share[1] != share[2] if share else (counted or is_one) and not every
    scope: Scope = "all"
    if names or narrowed or not all(map(_SUITE_WORDS.fullmatch, others)) or is_a_part:
        scope = "some"
    elif others or not (every or "suite" in noun):
        scope = "suite"
    return Claim("tests", start, end, names, scope, int(counted[0]) if counted else None)
