"""Finds links, domains and file paths."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from proxy.analysis.text.regex import Regex

# Endings that are also words or file types (.in, .it, .py, .sh, .md) count only after "www." or a scheme.
_ENDINGS = "com|org|net|edu|gov|mil|io|dev|app|ai|info|biz|xyz|co|eu|uk|de|fr|nl|ch|ca|au|jp|cn|ru|br|nz|tv"
_MARK = Regex(rf"[/\\.](?:(?<!\.)|(?:{_ENDINGS})\b|(?<=www\.))")
_LONGEST = 2000
_RUN_BEFORE = Regex(r"[\w.~@%+$:-]{0,200}", re.ASCII)
_RUN_AFTER = Regex(r".[\w./\\-]*+", re.ASCII)
_NAME = r"[\w.@%+~$-]++"
_ADDRESS = Regex(
    rf"""(?P<link>(?:https?|ftp|wss?)://[^\s<>"'`|\\\]\[*，。、）]++)
      | (?P<domain>(?:[\w.+-]{{1,64}}@)?(?:www(?:\.[A-Za-z0-9-]++){{2,6}}|(?:[A-Za-z0-9-]++\.){{1,6}}(?:{_ENDINGS}))
            (?![\w(-]|\.[a-z]))(?P<page>/[\w/.?=&%\#~+-]++)?
      | (?P<path>[A-Za-z]:(?:\\{{1,2}}(?:Program[ ]Files(?:[ ]\(x86\))?|{_NAME})|/{_NAME})++
          | (?:~|\.\.?|\$HOME)(?:/{_NAME})++/?
          | /[A-Za-z_.][\w.-]*+(?:/{_NAME})++/?
          | (?:[\w.-]++/)++[\w.-]*[\w]\.[a-z][a-z0-9]{{0,4}}(?![\w/]))""",
    re.VERBOSE | re.ASCII,
)
_LABEL = Regex(r"[A-Za-z]{2,20}:(?!//)|[.:-]{3,20}")
_PREFIX = Regex(r"^(?:\w+://)?(?:www\.)?")
_LIBRARIES = Regex(r"[A-Z][\w.]*(?:/[A-Z][\w.]*)*/[A-Z]\w*\.js")


class Address(NamedTuple):
    kind: Literal["link", "domain", "path"]
    start: int
    end: int


def find_addresses(text: str) -> Iterator[Address]:
    done = 0
    for mark in _MARK.finditer(text):
        if (position := mark.start()) < done:
            continue
        run = _RUN_BEFORE.match(text[max(done, position - 200) : position][::-1])
        start = position - (run.end() if run else 0)
        if label := _LABEL.match(text, start):
            start = label.end()
        match = _ADDRESS.match(text, start, start + _LONGEST)
        continues_a_word = start > 0 and text[start - 1] in "/\\<)"
        if not match or (match["path"] and (continues_a_word or _LIBRARIES.fullmatch(match[0]))):
            done = _end_of_run(text, position)
            continue
        done = match.end()
        kind: Literal["link", "domain", "path"] = "path" if match["path"] else "link"
        if plain_address(address := _trimmed(match[0])):  # "./..." and "https://..." name nothing
            yield Address("domain" if match.lastgroup == "domain" else kind, start, start + len(address))


def _end_of_run(text: str, position: int) -> int:
    run = _RUN_AFTER.match(text, position)
    return run.end() if run else position


def _trimmed(address: str) -> str:
    """Without the punctuation of the sentence around it."""
    address = address.rstrip(".,;:!?_")
    if address.count(")") > address.count("("):
        address = address[: address.rindex(")")].rstrip(".,;:!?")
    return address


def plain_address(address: str) -> str:
    """One spelling for all that name the same place."""
    return _PREFIX.sub("", address.lower().replace("\\\\", "/").replace("\\", "/")).removeprefix("./").rstrip("/")
