"""Where a turn's time went, as it looks in a terminal."""

from collections.abc import Iterator

from rich.text import Text

from proxy.analysis.cache.causes import in_words
from proxy.analysis.time_split import PARTS, turn_time
from proxy.records import Round, Turn
from thinktap.output.terminal import one_line

_LEAST_SHOWN_S = 0.05
_LOSSES_SHOWN = 3


def parts_in_words(rounds: list[Round]) -> str:
    time = turn_time(rounds)
    return " · ".join(
        f"{label} {seconds:.1f} s{' (inferred)' * (name in time.inferred)}"
        for name, label in PARTS.items()
        if time and (seconds := getattr(time, name)) >= _LEAST_SHOWN_S
    )


def loss_lines(turn: Turn) -> Iterator[Text]:
    """The costliest first."""
    losses = [(number, round_.cache_loss) for number, round_ in enumerate(turn.rounds, 1) if round_.cache_loss]
    losses.sort(key=lambda each: -each[1].seconds)
    fixes = set()
    for number, loss in losses[:_LOSSES_SHOWN]:
        where = f" in round {number}" if len(turn.rounds) > 1 else ""
        yield Text.assemble((f"Cache lost{where}. ", "yellow"), one_line(in_words(loss), 400))
        for sign, line, style in (("-", loss.was, "red"), ("+", loss.line, "green")):
            if line:
                yield Text(f"  {sign} {one_line(line, 300)}", style)
        if loss.fix and loss.fix not in fixes:
            fixes.add(loss.fix)
            yield Text(f"  Fix: {one_line(loss.fix, 300)}")
    if rest := losses[_LOSSES_SHOWN:]:
        yield Text(f"and {len(rest)} more, which cost {sum(loss.seconds for _, loss in rest):.1f} s", "dim")
