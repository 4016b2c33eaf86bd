"""Splits a shell command into the programs that it starts. `shlex` knows neither here-documents nor redirections."""

import re
from dataclasses import dataclass, field

_MOST_TOKENS = 4000
_QUOTED = r"""'[^']*+'|"(?:[^"\\]++|\\.)*+"|\\."""
_TOKEN = re.compile(
    r"(?P<skipped>[ \t\r]++|\\\r?\n|#[^\n]*+|\d?[<>]&[\d-])|(?P<redirect>[\d&]?>>?|<<[<-]?|<)"
    r"|(?P<joint>&&|\|\||\|&?|[;&\n()])"
    rf"""|(?P<word>(?:\$\([^()]*+\)|[^\s'"\\;&|<>()]|{_QUOTED})++)|.""",
    re.DOTALL,
)
_QUOTES = re.compile(_QUOTED, re.DOTALL)
_ESCAPED = re.compile(r"""\\(["\\$`])""")


@dataclass(slots=True)
class Simple:
    """One program with its arguments."""

    words: list[str] = field(default_factory=list)
    # The operator that follows it, such as `&&` or `|`. A new line is `;`.
    joint: str = ""
    # The file that its output goes to, and the here-document that it reads.
    output: str = ""
    appends: bool = False
    document: str = ""


def split_command(command: str) -> list[Simple]:
    parts, redirect, at = [Simple()], "", 0
    awaited: list[tuple[Simple, str]] = []
    for _ in range(_MOST_TOKENS):
        if not (token := _TOKEN.match(command, at)):
            break
        part, text, at = parts[-1], token[0], token.end()
        if token.lastgroup == "redirect":
            redirect = text
        elif token.lastgroup == "word":
            word = _QUOTES.sub(_unquoted, text)
            if redirect in ("<<", "<<-"):
                awaited.append((part, word))
            elif redirect.lstrip("1&") in (">", ">>"):
                part.output, part.appends = word, redirect.endswith(">>")
            elif not redirect:
                part.words.append(word)
            redirect = ""
        elif token.lastgroup == "joint":
            while text == "\n" and awaited:
                reader, mark = awaited.pop(0)
                end = re.compile(rf"^[ \t]*+{re.escape(mark[:200])}\r?$", re.MULTILINE).search(command, at)
                reader.document, at = (command[at : end.start()], end.end()) if end else (command[at:], len(command))
            joint = {"\n": ";", "|&": "|", "(": "", ")": ""}.get(text, text)
            if part.words or part.output:
                part.joint = joint
                parts.append(Simple())
            elif len(parts) > 1 and not parts[-2].joint:
                parts[-2].joint = joint
    return [part for part in parts if part.words or part.output]


def _unquoted(found: re.Match[str]) -> str:
    text = found[0]
    if text[0] == "\\":
        return text[1].strip("\n")
    return _ESCAPED.sub(r"\1", text[1:-1]) if text[0] == '"' else text[1:-1]
