"""Each measure's change, and whether it is a finding."""

import math
from collections.abc import Sequence

from introspection.replay.result import Difference, Finding, Unit
from introspection.replay.verdict.measures import MEASURES, SPOILED_BY, Measure
from introspection.replay.verdict.paired import FEWEST_TURNS, Paired, beyond_chance
from introspection.replay.verdict.totals import Figures

_MARKS = {"other_day": "on another day", "other_cache": "with another state of the prompt cache"}
_FORMATS: dict[Unit, tuple[float, str, str]] = {
    "share": (100, "%", " points"),
    "risk": (100, "%", " points"),
    "tokens": (1, "", ""),
    "seconds": (1, " s", ""),
    "tokens_per_s": (1, " tokens/s", ""),
}


def differences(figures: Figures, noise: Sequence[Difference] = (), *, testable: bool = True) -> list[Difference]:
    """`testable` is whether the answers may have findings. `noise` is from a replay with no change."""
    passed, rows = beyond_chance(figures.measures), []
    own_noise = {each.name: each for each in noise}
    for name, measure in MEASURES.items():
        values, caveat, is_fair = figures.measures[name], "", testable or measure.is_time
        if measure.is_time:
            values, caveat, is_fair = _times(figures, name)
        if not values.turns or (not any(values.means) and (name.startswith("warning:") or name == "thinking")):
            continue
        interval, least = values.interval(of_shares=measure.unit == "share"), measure.least
        row = _row(name, measure, values, interval)
        row.caveat, row.is_fair = caveat, is_fair
        if name == "reference":
            row.caveat = "A's figure is from its replay with no change."
        if own := own_noise.get(name):
            row.noise_text = own.change_text
            least = max(least, abs(math.log(own.change))) if measure.is_time else least
        if is_fair and name in passed and interval:
            row.finding = _finding(measure, values, interval, least)
        rows.append(row)
    return rows


def _times(figures: Figures, name: str) -> tuple[Paired, str, bool]:
    """The values to show, their caveat, and whether they are fair."""
    fair, every = figures.measures[name], figures.all_times[name]
    how = " or ".join(words for mark, words in _MARKS.items() if mark in figures.marks & SPOILED_BY[name])
    if fair.turns < min(every.turns, FEWEST_TURNS):
        return every, f"Not a fair test: A was timed {how}.", False
    caveats = ["A's times are from its replay with no change, where the recorded ones would be unfair."]
    caveats = caveats if name in figures.retimed else []
    if (left_out := every.turns - fair.turns) > 0:
        caveats.append(f"Leaves out {left_out} {'turn' if left_out == 1 else 'turns'} timed {how}.")
    return fair, " ".join(caveats), True


def _finding(measure: Measure, values: Paired, interval: tuple[float, float], least: float) -> Finding | None:
    """The average must have moved the way that most turns did."""
    rose = values.ups > values.downs
    if not (interval[0] > least if rose else interval[1] < -least):
        return None
    if measure.wanted is None:
        return "more" if rose else "fewer"
    return "better" if rose == (measure.wanted == "more") else "worse"


def _row(name: str, measure: Measure, values: Paired, interval: tuple[float, float] | None) -> Difference:
    a, b, change, *ends = (
        float(f"{math.exp(value) if measure.is_time else value:.4g}")
        for value in (*values.means, values.change, *(interval or ()))
    )
    row = Difference(
        name, measure.label, measure.unit, values.turns, a, b, change, (ends[0], ends[1]) if ends else None
    )
    scale, unit, unit_of_change = _FORMATS[measure.unit]
    if measure.is_time:
        row.a_text, row.b_text = (f"{_short(value)}{unit}" for value in (a, b))
        row.change_text, row.interval_text = f"{_short(change)}\N{MULTIPLICATION SIGN}", " to ".join(map(_short, ends))
    else:
        row.a_text, row.b_text = (f"{value * scale:,.0f}{unit}" for value in (a, b))
        row.change_text = _signed(change * scale) + unit_of_change
        row.interval_text = " to ".join(_signed(end * scale) for end in ends)
    return row


def _short(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2f}" if 0.1 <= value < 2 else f"{value:.2g}"


def _signed(value: float) -> str:
    return f"{round(value):+,}" if round(value) else "0"
