"""Decides, for each specific of an answer, whether the model had it in front of it."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from proxy.analysis.hedging import HEDGE
from proxy.analysis.prose import Prose
from proxy.analysis.specifics import Specific, scan
from proxy.records import Severity, SourceKind, Verdict


class Source(NamedTuple):
    kind: Literal["system", "user", "tool"]
    text: str


class Grounded(NamedTuple):
    """`severity` is None where there is nothing to flag."""

    specific: Specific
    verdict: Verdict
    source: SourceKind | None
    severity: Severity | None


def ground(
    answers: Sequence[Prose],
    specifics: Sequence[Sequence[Specific]],
    sources: Sequence[Source],
    sure: Callable[[int, Specific], bool | None],
    thinking: Sequence[Prose] = (),
) -> list[list[Grounded]]:
    if not any(specifics):
        return [[] for _ in answers]
    known = {found.key: source.kind for source in sources for found in scan(source.text, everything=True)}
    material = any(source.kind == "tool" or len(source.text) > 600 for source in sources)

    def judge(index: int, specific: Specific) -> Grounded:
        if specific.key in known:
            return Grounded(specific, "backed", known[specific.key], None)
        if HEDGE.search(answers[index].text, *answers[index].sentence_at(specific.start)):
            return Grounded(specific, "hedged", None, None)
        recalled = not specific.strong or specific.kind in ("measurement", "percentage")
        if recalled and not material and sure(index, specific) is not False:
            return Grounded(specific, "from_memory", None, "note" if specific.strong else None)
        return Grounded(specific, "unsourced", None, "warning")

    return [[judge(index, specific) for specific in found] for index, found in enumerate(specifics)]
