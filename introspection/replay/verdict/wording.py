"""The verdict and its notes, in words."""

from collections.abc import Iterator, Sequence

from introspection.replay.result import Agreement, Difference, Noise, Outcome
from introspection.replay.verdict.measures import MEASURES
from introspection.replay.verdict.paired import FEWEST_TURNS
from introspection.replay.verdict.totals import Figures, Totals
from proxy.analysis.text.wording import counted, listed

# For a measure that fell, and for one that rose.
_PHRASES = {
    "warnings": ("fewer warnings", "more warnings"),
    "risk": ("a lower risk", "a higher risk"),
    "valid_calls": ("fewer valid tool calls", "more valid tool calls"),
    "cut_off": ("fewer replies that are cut off or fail", "more replies that are cut off or fail"),
    "reference": ("fewer departures from your good answers", "more departures from your good answers"),
}
_OPENINGS = {"better": "B is better", "worse": "B is worse", "mixed": "B is better in some ways and worse in others"}
MACHINE = "Nothing was changed, so the difference comes from the machine or its server."


def verdict(outcome: Outcome, rows: Sequence[Difference], totals: Totals, turns: int, noise: Noise | None) -> str:
    if not turns:
        return "No turn has been replayed."
    found, on = [row for row in rows if row.finding], f"on {counted(turns, 'turn')}"
    if outcome in _OPENINGS:
        opening = f"{_OPENINGS[outcome]} {on}: it has {listed(list(_reasons(found)))}."
    elif outcome == "no_difference":
        measured = "warnings" if any(row.name == "warnings" for row in rows) else "cut-offs"
        measured += " or risk" * any(row.name == "risk" for row in rows)
        opening = f"No difference in {measured} can be shown {on}."
    elif turns < FEWEST_TURNS:
        opening = f"Nothing can be shown {on}: it takes at least {FEWEST_TURNS}."
    else:
        opening = f"Whether B is better cannot be told from these {turns} turns, which were picked by how they went."
    costs = listed(list(_costs(found)))
    sentences = [opening, costs and f"B {costs}.", _agreement(totals)]
    if noise:
        sentences.append(noise.words)
    if good := totals.reference.total:
        rated = f"{counted(good, 'round' if totals.loop_rounds else 'answer')} that you rated good"
        sentences.append(
            f"Of {rated}, B agrees with {totals.reference.same} and departs from {totals.reference.different}."
        )
    if totals.failed:
        sentences.append(f"{counted(totals.failed, 'request')} to B failed.")
    return " ".join(filter(None, sentences))


def noise_words(agreement: Agreement) -> str:
    return f"Replayed with no change, A answers {agreement.different} of {agreement.total} differently."


def picked(*, is_unchanged: bool) -> str:
    why = "These turns were picked by how they went, so even the same model does differently on a second try."
    if is_unchanged:
        return f"{why} A replay of them with a change will be set against this one."
    return f"{why} For a fair test, replay them with no change too, and then open this result again."


def notes(totals: Totals, figures: Figures, rows: Sequence[Difference], *, is_unchanged: bool) -> Iterator[str]:
    names = {row.name for row in rows}
    if figures is totals.against_replay:
        yield "These turns were picked by how they went, so A's figures are from its replay with no change."
    if is_unchanged and totals.is_other_model:
        yield "No change was asked for, but another model answered. So this does not show how A differs from itself."
    if figures.uneven_evidence:
        yield (
            f"In {counted(figures.uneven_evidence, 'pair')}, only one side had token probabilities or was asked again."
            " Risk, and the warnings that rest on probabilities, are left out there."
        )
    if "risk" in names and totals.is_other_model and totals.has_uncalibrated_risk:
        yield "Risk comes from each model's own probabilities, so one that is sure of wrong answers scores too well."
    if totals.loop_rounds:
        yield "A tool loop counts as one turn. Its rounds are compared only on the checks that need no other round."
    if "speed" in names and "other_day" in figures.marks and "speed" not in figures.retimed and not is_unchanged:
        yield "For fair times, replay the same turns with no change on the same day."
    elif any(row.finding and MEASURES[row.name].is_time for row in rows):
        yield "A and B were timed at different moments, so trust the times only if the machine was otherwise idle."


def _reasons(found: Sequence[Difference]) -> Iterator[str]:
    overall = next((row.finding for row in found if row.name == "warnings"), None)
    for row in found:
        rose, figures = row.change > 0, f"({row.b_text} against {row.a_text})"
        if row.name in _PHRASES:
            yield f"{_PHRASES[row.name][rose]} {figures}"
        elif row.name.startswith("warning:") and row.finding != overall:
            yield f"{'more' if rose else 'fewer'} “{row.label}” warnings {figures}"


def _costs(found: Sequence[Difference]) -> Iterator[str]:
    for row in found:
        if row.name == "thinking":
            yield f"thinks {'more' if row.change > 0 else 'less'} ({row.b_text} tokens against {row.a_text})"
        elif MEASURES[row.name].is_time:
            times = max(row.change, 1 / row.change)
            figure = f"{times:.0f}" if times >= 10 else f"{times:.1f}".removesuffix(".0")
            often = "twice" if figure == "2" else f"{figure} times"
            if row.name == "speed":
                yield f"is {often} as {'fast' if row.change > 1 else 'slow'}"
            else:
                yield f"takes {often} as long to start" if row.change > 1 else f"starts {often} as quickly"


def _agreement(totals: Totals) -> str:
    counts = totals.agreement
    if totals.loop_rounds:
        words = (
            f"B takes another step or gives another answer in {counts.different} of {counted(counts.total, 'round')}"
        )
    else:
        words = f"B answers {counts.different or 'none'} differently"
    return words + (
        f", and {counts.unclear} {'is' if counts.unclear == 1 else 'are'} unclear." if counts.unclear else "."
    )
