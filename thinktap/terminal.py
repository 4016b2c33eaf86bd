"""Text from users and models, made safe and short for a terminal."""

import re

# Control characters could move the cursor or retitle the window, and bidi overrides could reorder a line.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    return _UNSAFE.sub("\ufffd", text.replace("\r\n", "\n"))


def one_line(text: str, width: int) -> str:
    line = printable(" ".join(text.split()))
    return line if len(line) <= width else line[: width - 1] + "…"


def sureness(confidence: float | None) -> str:
    return "" if confidence is None else f"{confidence:.0%} sure"
