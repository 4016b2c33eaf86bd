"""Small parts of the sentences that thinktap writes."""

from collections.abc import Sequence


def cut_to(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def clipped(text: str, width: int) -> str:
    """On one line. Only as many words are read as could fit, since the text may be a whole file."""
    return cut_to(" ".join(text.split(maxsplit=width)[:width]), width)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def listed(parts: Sequence[str]) -> str:
    """As in "a, b and c"."""
    return " and ".join(filter(None, (", ".join(parts[:-1]), *parts[-1:])))
