"""Text from users and models, made safe and short for a terminal."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from proxy.analysis.text.wording import cut_to

# Control characters could move the cursor or retitle the window, and bidi overrides could reorder a line.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    return _UNSAFE.sub("\ufffd", text.replace("\r\n", "\n"))


def one_line(text: str, width: int) -> str:
    return cut_to(printable(" ".join(text.split())), width)


def share_with_interval(share: float | None, interval: Sequence[float] | None) -> str:
    return "-" if share is None or not interval else f"{share:.1%} ({interval[0]:.1%} to {interval[1]:.1%})"


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    """Gives a function to call with how many are done, and of how many. The bar goes to standard error."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True)) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
