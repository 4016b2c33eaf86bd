"""The changes to files that one program of a shell command makes."""

import re

from proxy.analysis.agent.changes import Change, changes_in
from proxy.analysis.agent.shell_syntax import Simple
from proxy.analysis.text.regex import Regex

_IN_PLACE = re.compile(r"-[nErszpl0]*i|--in-place")
_SCRIPT_FOLLOWS = re.compile(r"-[a-zA-Z0]*e|--expression")
_SUBSTITUTION = re.compile(r"[\d,$]*+s([/|#@,:])((?:(?!\1)[^\\]|\\.)*+)\1((?:(?!\1)[^\\]|\\.)*+)\1\w*;?", re.DOTALL)
_ESCAPED = re.compile(r"\\([^\w])")
# What is removed or copied is often a cache or a build, which is no change to the project.
_SOURCE = re.compile(r"(?!/tmp/|/dev/)(?:[^*$]*\w\.(?!(?:log|pyc|o|out|tmp|bak|class)$)\w+|(?:.*/)?tests?/?)")
_PRINTERS = ("cat", "echo", "printf", "sed", "awk", "head", "tail", "jq", "")
_NAME = r"""(?:["']([^"'\n]{1,300})["']|(\w{1,60}))"""
_SCRIPT_WRITES = Regex(
    rf"""\bopen\({_NAME}, ?(?:mode=)?["'][wa]|\bPath\({_NAME}\)\.write_text|\bwriteFileSync\({_NAME},"""
    r"|\b()(\w{1,60})\.write_text\("
)
_SCRIPT_NAMES = Regex(r"""\b(\w{1,60}) ?= ?(?:(?:pathlib\.)?Path\()?["']([^"'\n]{1,300})["']""")


def edits_of(part: Simple, piped: Simple | None) -> list[Change]:
    """`piped` is the program whose output it reads."""
    program, *arguments = part.words
    names = [word for word in arguments if word and not word.startswith("-")]
    given = part.document or (_printed(piped) if piped else "")
    if program in ("apply_patch", "applypatch", "patch") or part.words[:2] == ["git", "apply"]:
        if "--check" in arguments or "--dry-run" in arguments:
            return []
        return changes_in(given or "".join(names[:1]), "".join(names[:1]) if program == "patch" and given else "")
    if program in ("sed", "gsed", "perl") and any(map(_IN_PLACE.match, arguments)):
        return _in_place(arguments)
    if program == "tee" and given:
        return [Change(name, new=given) for name in names if not name.startswith("/dev/")]
    if part.output and not part.output.startswith("/dev/") and program in _PRINTERS and (given or not piped):
        return [Change(part.output, new=_printed(part))]
    if program == "rm" or part.words[:2] == ["git", "rm"]:
        return [Change(name, deleted=True) for name in names if _SOURCE.fullmatch(name)]
    if program in ("mv", "cp", "touch") or part.words[:2] in (["git", "mv"], ["git", "restore"], ["git", "checkout"]):
        if program == "git" and "--" not in arguments and arguments[0] == "checkout":
            return []
        return [Change(name) for name in (names[-1:] if program == "cp" else names) if _SOURCE.fullmatch(name)]
    if program.startswith(("python", "node")):
        return _by_script(given or "\n".join(names))
    return []


def _printed(part: Simple) -> str:
    if part.words[0] not in ("echo", "printf"):
        return part.document
    text = " ".join(word for word in part.words[1:] if word not in ("-e", "-n"))
    return text.replace("\\n", "\n") if part.words[0] == "printf" or "-e" in part.words else text


def _in_place(arguments: list[str]) -> list[Change]:
    scripts: list[str] = []
    paths: list[str] = []
    for before, word in zip(["", *arguments], arguments, strict=False):
        if _SCRIPT_FOLLOWS.fullmatch(before):
            scripts.append(word)
        elif word and not word.startswith("-"):
            paths.append(word)
    if not scripts:
        scripts, paths = paths[:1], paths[1:]
    found = [_SUBSTITUTION.fullmatch(script) for script in scripts[:20]]
    pairs = [(_literal(each[2]), _literal(each[3])) if each else ("", "") for each in found]
    return [Change(path, old, new) for path in paths if path != "{}" for old, new in pairs]


def _literal(pattern: str) -> str:
    return _ESCAPED.sub(r"\1", pattern.replace("\\n", "\n"))


def _by_script(script: str) -> list[Change]:
    """Only files that it names outright, or through a variable."""
    if not (writes := list(_SCRIPT_WRITES.finditer(script))):
        return []
    values = {found[1]: found[2] for found in _SCRIPT_NAMES.finditer(script)}
    paths = ("".join(each.groups("")[::2]) or values.get("".join(each.groups("")[1::2]), "") for each in writes)
    return [Change(path) for path in dict.fromkeys(paths) if _SOURCE.fullmatch(path)]
