"""What a shell command does, and how far its output and exit code can be believed."""

import re
from dataclasses import dataclass

from proxy.analysis.agent.changes import Change
from proxy.analysis.agent.programs import kind_of, launched
from proxy.analysis.agent.shell_edits import edits_of
from proxy.analysis.agent.shell_syntax import Simple, split_command
from proxy.analysis.agent.tools import Action
from proxy.records import RunKind

_PROGRAMS = {
    "read": "cat head tail less more nl bat sed awk wc stat file od xxd hexdump jq diff cmp sort uniq cut tr column"
    " Get-Content git:diff git:show git:log git:status git:blame docker:logs kubectl:logs journalctl",
    "search": "grep egrep fgrep rg ag ack find fd ls dir tree which locate findstr Select-String Get-ChildItem"
    " git:grep git:ls-files",
    "fetch": "curl wget",
    # They change nothing about what the command is for.
    "aside": "cd pushd popd pwd echo printf export set unset source . true : sleep tee for done fi } exit clear",
    # They act, but nothing that they print comes from the project's code.
    "chore": "git gh mkdir rmdir rm mv cp touch chmod ln tar unzip kill patch apply_patch applypatch test [ [[",
}
_ROLES = {name: role for role, names in _PROGRAMS.items() for name in names.split()} | {"": "aside"}
_SHELLS = ("bash", "sh", "zsh")
_DEEPEST = 3
_REPEATS = re.compile(r"\b(?:do|xargs)\s")


@dataclass(frozen=True, slots=True)
class Command:
    """The defaults suit a run of which nothing is known."""

    action: Action = "run"
    # The file or address, where there is just one.
    target: str = ""
    changes: tuple[Change, ...] = ()
    # Of each program that runs tests, builds or lints, in order.
    kinds: tuple[RunKind, ...] = ()
    # Whether the output comes from running something, and is not the text of a file.
    runs_code: bool = True
    # Whether exit code 0 says that all of it worked, and another code that it failed. After `| tail`, neither does.
    zero_counts: bool = True
    failure_counts: bool = True
    # Whether it is one or more checks alone, with their complaints in plain view.
    silence_counts: bool = False
    is_piped: bool = False
    # What failed if it failed and does not say where. Null if it could be one of several things.
    blamed: RunKind | None = None
    # One run of pytest, whose last summary is its own. Tests of a plugin print others before it.
    sums_up_once: bool = False
    # It puts the agent's changes aside, so its outcome is not theirs.
    stashes: bool = False


def read_command(command: str) -> Command:
    parts = _programs(command, 0)
    if not parts:
        return Command()
    piped = [None, *(part if part.joint == "|" else None for part in parts[:-1])]
    edits = [edits_of(part, source) for part, source in zip(parts, piped, strict=True)]
    roles = [_role(part, bool(changes)) for part, changes in zip(parts, edits, strict=True)]
    changes = tuple(change for some in edits for change in some)
    if "run" not in roles:
        return _without_code(parts, roles, changes)
    runs = [at for at, role in enumerate(roles) if role == "run"]
    kinds = {at: kind for at in runs if (kind := kind_of(parts[at].words))}
    first, last = min(kinds, default=runs[-1]), runs[-1]
    joints = {part.joint for part in parts[first:-1]} - ({"|"} if "pipefail" in command else set())
    in_background = parts[last].joint == "&"
    logs = {part.output for part in parts} | {part.words[-1] for part in parts if part.words[0] == "tee"}
    ends_on_file = roles[-1] in ("read", "search") and not piped[-1] and logs.isdisjoint(parts[-1].words)
    ends_on_file &= parts[-1].words[0] not in ("ls", "find", "tree", "wc", "git")
    after = zip(parts[first:], roles[first:], strict=True)
    return Command(
        changes=changes,
        kinds=tuple(kinds.values()),
        runs_code=bool(kinds) or not ends_on_file,
        zero_counts=joints <= {"&&"} and not in_background,
        failure_counts=all(role == "aside" or part.words[0] in ("tail", "head") for part, role in _after(parts, roles)),
        silence_counts=last in kinds
        and not in_background
        and not any(part.output or role == "search" for part, role in after),
        blamed=kinds.get(last) if len(set(kinds.values())) == 1 else None,
        sums_up_once=[parts[at].words[0] for at in runs] == ["pytest"] and not _REPEATS.search(command),
        is_piped="|" in joints,
        stashes=any(part.words[:2] == ["git", "stash"] and "pop" not in part.words for part in parts[:last]),
    )


def _after(parts: list[Simple], roles: list[str]) -> list[tuple[Simple, str]]:
    """What follows the last program that runs code."""
    start = len(roles) - roles[::-1].index("run")
    return list(zip(parts[start:], roles[start:], strict=True))


def _programs(command: str, depth: int) -> list[Simple]:
    parts = []
    for part in split_command(command):
        words = part.words = launched(part.words)
        runs_text = len(words) > 2 and words[0] in _SHELLS and words[1].startswith("-") and words[1].endswith("c")
        if runs_text and depth < _DEEPEST and (inner := _programs(words[2], depth + 1)):
            inner[-1].joint, inner[-1].output = part.joint or inner[-1].joint, part.output or inner[-1].output
            parts += inner
        else:
            parts.append(part)
    return parts


def _role(part: Simple, edits: bool) -> str:
    program, *arguments = part.words
    if edits:
        return "run" if program.startswith(("python", "node")) else "edit"
    if program == "find" and "-exec" in arguments[:-1]:
        inner = arguments[arguments.index("-exec") + 1 :]
        role = _ROLES.get(inner[0], "run")
        return "chore" if inner[0] == "sed" and "-i" in inner else "search" if role == "read" else role
    if (program == "find" and "-delete" in arguments) or (program == "sed" and "-i" in arguments):
        return "chore"
    before = ["", *arguments]
    verb = next((word for at, word in enumerate(arguments) if word[:1] != "-" and before[at] != "-C"), "")
    return _ROLES.get(f"{program}:{verb}") or _ROLES.get(program, "run")


def _without_code(parts: list[Simple], roles: list[str], changes: tuple[Change, ...]) -> Command:
    if changes:
        editors = [part for part, role in zip(parts, roles, strict=True) if role == "edit"]
        is_whole = all(not part.appends and (part.output or part.words[0] == "tee") for part in editors)
        is_whole &= not any("-a" in part.words for part in editors)
        return Command("write" if is_whole else "edit", changes[0].path, changes, runs_code=False)
    acting = [part for part, role in zip(parts, roles, strict=True) if role != "aside"]
    if "chore" in roles or not acting:
        return Command(runs_code=False)
    if "fetch" in roles:
        address = next((word for part in acting for word in part.words if "://" in word), "")
        return Command("fetch", address, runs_code=False)
    if "search" in roles:
        return Command("search", runs_code=False)
    program, *arguments = acting[0].words
    names = [word for word in arguments if not word.startswith("-") and not word.isdigit()][program == "sed" :]
    is_one_file = program in ("cat", "head", "tail", "nl", "sed") and len(names) == 1
    is_one_file &= all(part.joint == "|" for part in acting[:-1])
    return Command("read", names[0] if is_one_file else "", runs_code=False)
