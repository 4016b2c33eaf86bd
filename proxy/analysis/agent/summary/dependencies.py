"""The packages that an agent installed by name, or added to a project's list."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from proxy.analysis.agent.programs import launched
from proxy.analysis.agent.shell_syntax import split_command
from proxy.analysis.agent.summary.files import change_outcome
from proxy.analysis.agent.summary.step_list import Listed
from proxy.records import StepOutcome

_INSTALLS = re.compile(
    r"(?:pip[\d.]*|pipx|pipenv|uv pip|uv tool|conda|mamba|micromamba|gem|brew|apt|apt-get|dnf|yum)(?: -[yq]+)* install"
    r"|(?:uv|poetry|pdm|yarn|cargo|bundle|apk|deno|dart pub|flutter pub) add|(?:npm|pnpm|bun) (?:install|add|i)"
    r"|cargo install|go (?:get|install)|composer require|dotnet add package"
)
_LONGEST_INSTALLER = 4
_TAKES_A_VALUE = re.compile(
    r"-[rcetinfpFvw]|--(?:requirements?|constraint|editable|target|prefix|(?:extra-)?index(?:-url)?|find-links|python"
    r"|name|channel|file|group|optional|features|package|version|path|git|registry|workspace|filter|source"
    r"|trusted-host|timeout|(?:no|only)-binary|omit)"
)
_PACKAGE = re.compile(r"@?[A-Za-z][\w./-]*+(?=$|[\[=<>~!@:^])")
_LOCAL = re.compile(r"\.(?:txt|whl|toml|gz|zip|tgz|deb|rpm|gem)$|/$")

_PYTHON_LIST = re.compile(r"(?:dependencies|_requires?)\s*=\s*\[((?:\"[^\"\n]*+\"|'[^'\n]*+'|[^\]\[])*+)")
_PYTHON_NAME = re.compile(r"[\"']([A-Za-z][\w.-]*+)[^\"'\n]*+[\"']")
_PYTHON_PINNED = re.compile(r"[\"']([A-Za-z][\w.-]*+)(?:\[[\w, -]*+\])? ?[<>=~!]=? ?\d")
_TOML_ENTRY = re.compile(
    r"^(?!(?:[\w-]*[_-])?(?:min)?(?:version|python|edition|resolver)\b)"
    r"([\w-]++) *= *(?:\"[\^~<>=]*+\d|\{ *(?:version|git)\b)",
    re.MULTILINE,
)
_JSON_ENTRY = re.compile(r"\"(?!(?:version|node|npm|php)\")(@?[\w./-]++)\"\s*:\s*\"(?:[\^~<>=]*+\d+[.\"]|latest\")")
_MANIFESTS = {
    r"[\w.-]*requirements[\w.-]*\.(?:txt|in)": [re.compile(r"^([A-Za-z][\w.-]*+)(?![+:])", re.MULTILINE)],
    r"pyproject\.toml": [_PYTHON_PINNED, _TOML_ENTRY],
    r"setup\.py": [_PYTHON_PINNED],
    r"Cargo\.toml|Pipfile": [_TOML_ENTRY],
    r"(?:package|composer)\.json": [_JSON_ENTRY],
    r"go\.mod": [re.compile(r"(?<!\S)([\w-]++\.[\w./-]++) v\d")],
    r"Gemfile": [re.compile(r"\bgem [\"']([\w.-]++)")],
    r"pom\.xml": [re.compile(r"<dependency>\s*+<groupId>[^<]*+</groupId>\s*+<artifactId>([\w.-]++)")],
    r"build\.gradle(?:\.kts)?": [re.compile(r"[\"']([\w.-]++:[\w.-]++):\d")],
    r".*\.csproj": [re.compile(r"<PackageReference Include=\"([\w.-]++)")],
}


@dataclass(slots=True)
class Dependency:
    name: str
    # Such as "pip install", or "in package.json".
    how: str
    step: int
    outcome: StepOutcome


def dependencies_of(steps: Sequence[Listed]) -> list[Dependency]:
    """Each package once for each way in which it was added, with the last try."""
    found: dict[tuple[str, str], Dependency] = {}
    for listed in steps:
        step, number = listed.step, listed.shown.number
        for name, how in _installed(step.target) if step.action == "run" else ():
            found[name, how] = Dependency(
                name, how + ", in a run that failed" * (step.outcome == "failed"), number, step.outcome
            )
        for change in step.changes if (outcome := change_outcome(listed)) != "failed" else ():
            before, after = _listed_in(change.path, change.old), _listed_in(change.path, change.new)
            # What a file held before it was written whole is not in the record.
            how = f"in {change.path}" + ", which was written whole" * (step.action == "write")
            for name in sorted(before - after):
                found.pop((name, change.path), None)
            for name in sorted(after - before):
                found[name, change.path] = Dependency(name, how, number, outcome)
    return list(found.values())


def _installed(command: str) -> Iterator[tuple[str, str]]:
    for part in split_command(command):
        whole = launched(part.words)
        openings = (" ".join(whole[:length]) for length in range(2, _LONGEST_INSTALLER + 1))
        installer = next(filter(_INSTALLS.fullmatch, openings), "")
        words = whole[installer.count(" ") + 1 :] if installer else []
        for before, word in zip(["", *words], words, strict=False):
            is_value = _TAKES_A_VALUE.fullmatch(before) and (before != "-v" or word[:1].isdigit())
            if not is_value and (name := _PACKAGE.match(word)) and "://" not in word and not _LOCAL.search(name[0]):
                yield name[0], installer


def _listed_in(path: str, text: str) -> set[str]:
    name = posixpath.basename(path.replace("\\", "/"))
    patterns = next((each for names, each in _MANIFESTS.items() if re.fullmatch(names, name)), [])
    found = {package for pattern in patterns for package in pattern.findall(text)}
    lists = _PYTHON_LIST.findall(text) if _PYTHON_PINNED in patterns else []
    return found | {package for items in lists for package in _PYTHON_NAME.findall(items)}
