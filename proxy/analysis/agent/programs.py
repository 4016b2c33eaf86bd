"""Which programs run tests, build or lint, whatever starts them."""

import re

from proxy.analysis.text.regex import Regex
from proxy.records import RunKind

_LAUNCHER = Regex(
    r"(?:\w+=\S*|sudo|env|time|nice|nohup|exec|do|then|else|if|!|\{|xvfb-run|stdbuf|npx|bunx|pnpx|uvx|winpty|xargs"
    r"|timeout(?: -\S+)*(?: \d\S*)+|(?:uv|poetry|pipenv|pdm|hatch|rye|pixi|conda|mamba|coverage) run"
    r"|(?:bundle|pnpm|npm|yarn|composer) (?:exec|dlx)|docker(?:[ -]compose)? (?:exec|run)(?: -\S+)* [^-\s]\S*"
    r"|(?:\S*/)?(?:python[\d.]*|py)(?: -[WX] ?\S+| -[a-ln-zA-Z]+)* -m"
    r"|(?:--with|--extra|--group|--python|--project|-n) \S+|-\S+) "
)
_SCRIPTS = r"(?:npm|pnpm|yarn|bun|deno|composer|turbo|nx|just|task|rake|g?make|mix|ng) (?:\S+ ){0,4}?"
_JVM = r"(?:mvnw?|gradlew?|sbt|ant|lein) (?:\S+ )*?(?:\S*:)?"
_INTERPRETER = r"(?:python[\d.]*|py|node|tsx|ruby|perl|php|(?:ba|z)?sh) (?:-\S+ )*(?:\S*/)?"
_NO_RUN = Regex(
    r"(?:npm|pnpm|yarn|bun|composer) (?:i|install|add|remove|uninstall|ls|view|require) "
    r"|.* --?(?:version|help|collect-only|co|list|listTests|dry-run) "
)
# Matched against a program's name and arguments, each followed by a space. The first that fits counts.
_KINDS: list[tuple[RunKind, Regex[str]]] = [
    ("build", Regex(r"cargo test .*--no-run |(?:mvnw?|gradlew?) .*(?:-DskipTests|-x test )")),
    (
        "tests",
        Regex(
            r"(?:py\.?test|unittest|nose(?:tests|2)|tox|nox|trial|behave|doctest|jest|vitest|mocha|ava|tap|jasmine"
            r"|karma|rspec|cucumber|phpunit|pest|prove|ctest|bats|busted|gotestsum|ginkgo|cypress run|cargo nextest"
            r"|(?:go|cargo(?: \+\S+)?|dotnet|swift|dart|flutter|zig(?: build)?|bazel|meson|stack|cabal|dune|rails"
            r"|playwright|django(?:-admin)?|hatch|forge|php artisan|react-scripts) (?:run)?test|npm t|g?make check"
            rf"|(?:node|tsx) (?:\S+ )*--test|xcodebuild (?:\S+ )*test|{_SCRIPTS}(?:tests?|spec|e2e)(?:[:_-]\S+)?"
            rf"|{_JVM}(?:test|verify|check)|(?:{_INTERPRETER})?(?:(?:manage|setup)\.py test|run[_-]?tests?(?:\.\w+)?"
            r"|(?:tests?(?:[_-][\w-]+)?|[\w.-]+[_.-](?:tests?|spec))\.(?:py|[cm]?[jt]s|rb|sh|php|pl)|phpunit)"
            rf"|{_INTERPRETER}(?:doc)?test) "
        ),
    ),
    (
        "lint",
        Regex(
            r"(?:ruff|flake8|pylint|pyflakes|pycodestyle|mypy|(?:based)?pyright|ty check|eslint|biome|oxlint|stylelint"
            r"|rubocop|phpstan|psalm|phpcs|shellcheck|golangci-lint|staticcheck|go vet|cargo (?:clippy|fmt)|clang-tidy"
            r"|swiftlint|ktlint|pre-commit run|(?:dart|flutter) analyze|(?:black|isort|prettier) (?:\S+ )*--check"
            rf"|{_SCRIPTS}(?:lint|eslint|type-?check)(?:[:_-]\S+)?) "
        ),
    ),
    (
        "build",
        Regex(
            r"(?:(?:vue-)?tsc|gcc|g\+\+|cc|c\+\+|clang(?:\+\+)?|rustc|javac|kotlinc|swiftc|ghc|gfortran|nvcc|ninja"
            r"|cmake|msbuild|xcodebuild|webpack|esbuild|rollup|py_compile|compileall|cargo check|g?make(?! clean)"
            r"|(?:go|cargo|dotnet|swift|zig|bazel|stack|cabal|dune|vite|next|flutter|docker) build"
            rf"|{_SCRIPTS}(?:build|compile|tsc)(?:[:_-]\S+)?|{_JVM}(?:build|compile\w*|package|install|assemble\w*)) "
        ),
    ),
]
_SPACE = re.compile(r"\s")
_MOST_WORDS, _LONGEST_WORD = 30, 200


def launched(words: list[str]) -> list[str]:
    """The program, by its bare name, and its arguments, without what only starts it, such as `env` or `uv run`."""
    line, at = _joined(words), 0
    while found := _LAUNCHER.match(line, at):
        at = found.end()
    program, *arguments = words[line.count(" ", 0, at) :] or [""]
    name = program if program.endswith("/test") else program.rpartition("/")[2]
    return [re.sub(r"\.(?:exe|cmd|bat)$", "", name), *arguments]


def kind_of(words: list[str]) -> RunKind | None:
    """`words` are as `launched` gives them."""
    if words[0].endswith("/test"):
        return "tests"
    line = _joined(words)
    return None if _NO_RUN.match(line) else next((kind for kind, pattern in _KINDS if pattern.match(line)), None)


def _joined(words: list[str]) -> str:
    return "".join(_SPACE.sub("_", word[:_LONGEST_WORD]) + " " for word in words[:_MOST_WORDS])
