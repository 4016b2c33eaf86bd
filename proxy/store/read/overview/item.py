"""One thing that deserves attention."""

from dataclasses import dataclass, field
from textwrap import shorten
from typing import Literal

import orjson
from sqlite_utils import Database

from proxy.analysis.text.wording import cut_to
from proxy.records import Flag

# The most important first.
Topic = Literal["setup", "agent", "time", "answer"]


@dataclass
class Item:
    # The same for as long as the cause is the same.
    key: str
    topic: Topic
    # One sentence.
    text: str
    # What to do about it, unless the flag says so.
    fix: str = ""
    # The line of a prompt that is to blame.
    line: str = ""
    # The latest turn that shows it, its start in Unix milliseconds, and how many show it.
    turn_id: str | None = None
    at: int | None = None
    turns: int = 0
    flag: Flag | None = None
    # The filter that finds others like it.
    filter: dict[str, str] = field(default_factory=dict)


def brief(text: str, most: int) -> str:
    """On one line. Text without spaces, such as Chinese, is cut anywhere."""
    start = " ".join(text[: 4 * most].split())
    whole_words = shorten(start, most, placeholder="…")
    return whole_words if len(start) <= most or len(whole_words) > most // 2 else cut_to(start, most)


def warning_of(db: Database, seq: int, codes: tuple[str, ...]) -> Flag | None:
    """The turn's standing warning with the earliest of these codes."""
    (stored,) = db.execute("SELECT flags FROM details WHERE seq = ?", [seq]).fetchone()
    flags = [Flag(**each) for each in orjson.loads(stored) if each["code"] in codes]
    standing = [flag for flag in flags if flag.severity == "warning" and not flag.dismissed]
    return min(standing, key=lambda flag: codes.index(flag.code), default=None)
